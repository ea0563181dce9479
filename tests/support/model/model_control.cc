// What an operator does.

#include <algorithm>

#include "tests/support/model/checks.h"
#include "tests/support/model/model.h"

namespace dormouse::test {
namespace {

bool Purges(const PurgeFilter& filter, const Record& record, absl::Time now) {
  const Instance& data = record.data;
  if (now - data.updated < filter.older_than) return false;
  if (filter.type && filter.type != data.type) return false;
  if (IsCompleted(data.status)) return filter.completed;
  return filter.uninitialized && !data.initialized && !record.lock;
}

// Keeps `max` of `matches`: for choice, those that the store has not `spared`.
template <class T>
void Limit(std::vector<T>& matches, uint64_t max, const auto& spared) {
  std::ranges::partition(matches, [&](const T& match) { return !spared(match); });
  matches.resize(std::min<uint64_t>(matches.size(), max));
}

}  // namespace

Outcome Model::Do(const command::Control& command) {
  if (!records_.contains(command.id)) return Refuse(Error::kNotFound);
  Record& record = records_.at(command.id);
  Instance& data = record.data;
  const Action action = command.action;
  if (IsCompleted(data.status) && action != Action::kDelete) return Refuse(Error::kCompleted);
  const bool ends = action == Action::kTerminate || action == Action::kDelete;
  if (record.lock && ends && !command.options.force) return Refuse(Error::kLocked);
  if (record.lock && (ends || action == Action::kUnlock)) EndLock(record, Ending::kLost);

  switch (action) {
    case Action::kSuspend:
      data.suspension_reason = Cut(command.options.reason);
      break;
    case Action::kResume:
      data.suspension_reason.reset();
      data.attempts = 0;
      break;
    case Action::kCancel:
      if (!record.canceled) record.canceled = now_.wall;
      break;
    case Action::kTerminate:
      data.status = ExecutionStatus::kFaulted;
      data.updated = now_.wall;
      if (!command.options.reason.empty()) data.last_error = Cut(command.options.reason);
      Complete(record);
      break;
    case Action::kDelete:
      Delete(command.id);
      break;
    case Action::kUnlock:
      break;
    case Action::kUnpin:
      data.affinity.reset();
      break;
  }
  return std::monostate();
}

Outcome Model::Do(const command::Purge& command) {
  const PurgeFilter& filter = command.filter;
  std::vector<InstanceId> ids;
  for (const auto& [id, record] : records_) {
    if (Purges(filter, record, now_.wall)) ids.push_back(id);
  }
  std::vector<uint64_t> serials;
  for (const auto& [serial, letter] : dead_letters_) {
    if (filter.dead_letters && !filter.type && now_.wall - letter.died >= filter.older_than) {
      serials.push_back(serial);
    }
  }
  const bool more = ids.size() + serials.size() > filter.max;
  Limit(ids, filter.max, [this](InstanceId id) { return choices_.spared_instances.contains(id); });
  Limit(serials, filter.max - ids.size(), [this](uint64_t serial) {
    const std::optional<uint64_t> number = numbering_.NumberOf(serial);
    return number && choices_.spared_letters.contains(*number);
  });
  for (const InstanceId id : ids) Delete(id);
  for (const uint64_t serial : serials) dead_letters_.erase(serial);
  return Purged{ids.size(), serials.size(), more};
}

void Model::Delete(InstanceId id) {
  BuryInbox(records_.at(id), Undeliverable::kDeleted);
  records_.erase(id);
}

}  // namespace dormouse::test
