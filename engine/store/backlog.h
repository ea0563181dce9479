#ifndef DORMOUSE_ENGINE_STORE_BACKLOG_H_
#define DORMOUSE_ENGINE_STORE_BACKLOG_H_

#include <cstddef>
#include <deque>
#include <optional>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "engine/store/call.h"
#include "engine/store/worker.h"

namespace dormouse::engine {

// The calls that the store's own thread must run: those that need the disk and whose caller may not
// wait for it, those that have been woken, and any that would otherwise overtake one of these.
// Not thread-safe.
class Backlog {
 public:
  // What a call counts for while it is here or being run.
  struct Weight {
    InstanceId subject;
    size_t bytes;
    // An Unregister concerns all its owner's locks, so nothing passes it either way but the
    // renewals of others, which cannot afford to wait.
    std::optional<OwnerId> barrier;
  };

  explicit Backlog(size_t max_bytes) : max_bytes_(max_bytes) {}

  Signal& signal() { return signal_; }
  bool empty() const { return calls_.empty(); }

  // Whether a new call must go behind those here.
  bool Holds(const Call& call) const {
    return bytes_ > 0 && call.command != nullptr && HoldsUp(call);
  }
  bool Concerns(InstanceId id) const { return bytes_ > 0 && subjects_.contains(id); }
  // Whether a new call must be refused. One that gives a lock up never is.
  bool Refuses(const Call& call) const;

  void PushBack(Call call);
  void PushFront(Call call);
  // The call still holds others back until Done.
  std::pair<Call, Weight> Pop();
  void Done(const Weight& weight);

 private:
  bool HoldsUp(const Call& call) const;
  std::pair<Call, Weight> Admit(Call call);

  const size_t max_bytes_;
  Signal signal_;
  std::deque<std::pair<Call, Weight>> calls_;
  absl::flat_hash_map<InstanceId, size_t> subjects_;
  size_t bytes_ = 0;
  absl::btree_multiset<OwnerId> barriers_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_BACKLOG_H_
