#include "api/host/batch.h"

#include <utility>
#include <vector>

namespace dormouse::host {
namespace {

// Each returns whether there was anything to move.
template <class T>
bool MoveInto(std::vector<T>& to, std::vector<T>& from) {
  const bool any = !from.empty();
  for (T& item : from) to.push_back(std::move(item));
  from.clear();
  return any;
}

template <class T>
bool MoveInto(Named<T>& to, Named<T>& from) {
  if (from.empty()) return false;
  from.merge(to);  // Which keeps the later value of a name that both have.
  to.swap(from);
  from.clear();
  return true;
}

}  // namespace

void Batch::Add(Changes& step) {
  dirty = true;
  ++steps;
  changes.state = std::move(step.state);
  for (const std::string& name : step.clear_timers) changes.set_timers.erase(name);
  MoveInto(changes.clear_timers, step.clear_timers);
  urgent |= MoveInto(changes.set_timers, step.set_timers);
  urgent |= MoveInto(changes.properties, step.properties);
  urgent |= MoveInto(changes.send, step.send);
  if (step.affinity) {
    changes.affinity = std::exchange(step.affinity, std::nullopt);
    urgent = true;
  }
  sealed |= MoveInto(changes.add_keys, step.add_keys);
  sealed |= MoveInto(changes.complete_keys, step.complete_keys);
  sealed |= MoveInto(changes.free_keys, step.free_keys);
  sealed |= MoveInto(changes.spawn, step.spawn);
  urgent |= sealed;
}

}  // namespace dormouse::host
