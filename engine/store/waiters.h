#ifndef DORMOUSE_ENGINE_STORE_WAITERS_H_
#define DORMOUSE_ENGINE_STORE_WAITERS_H_

#include <cstdint>
#include <random>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "engine/store/backlog.h"
#include "engine/store/call.h"

namespace dormouse::engine {

// Calls that are waiting for a lock or for work. Each is an entry, not a thread. Waking one moves
// it to the backlog, where it is decided afresh. Not thread-safe.
class Waiters {
 public:
  explicit Waiters(Backlog& backlog) : backlog_(backlog) {}

  // Each parks `call` until `call.give_up` at the latest.
  // For the lock on `call.subject`. REQUIRES: `action` is not kNone.
  void AwaitLock(Call call, OwnerId owner, LockedAction action);
  void AwaitWork(Call call, OwnerId owner);

  // Has the store's thread work out afresh when it must next wake.
  void Replan() { backlog_.signal().Raise(); }

  bool any_await_work() const { return !for_work_.empty(); }
  absl::Duration next_alarm() const {
    return alarms_.empty() ? absl::InfiniteDuration() : alarms_.begin()->first;
  }

  // Whether a call that came before `call` is in the queue for this instance's lock.
  bool AnyAhead(InstanceId id, const Call& call) const {
    if (for_lock_.empty()) return false;
    const Ticket first = FirstInQueue(id);
    return first != 0 && (call.ticket == 0 || first < call.ticket);
  }
  // Puts the first in that queue at the front of the backlog.
  void WakeFirstFor(InstanceId id) {
    if (for_lock_.empty()) return;
    if (const Ticket first = FirstInQueue(id)) backlog_.PushFront(Take(first));
  }
  void WakeAlarms(absl::Duration now);
  void WakeOwner(OwnerId owner);
  // For each owner that `has_work`, wakes the claim that has waited longest and every WaitRunnable.
  void WakeForWork(absl::FunctionRef<bool(OwnerId)> has_work);

 private:
  using Ticket = uint64_t;
  struct Parked {
    Call call;
    OwnerId owner;
    absl::Duration alarm;
  };

  Ticket Park(Call call, OwnerId owner, absl::Duration delay);
  Call Take(Ticket ticket);
  Ticket FirstInQueue(InstanceId id) const;  // 0 if it is empty.

  Backlog& backlog_;
  Ticket next_ticket_ = 1;
  absl::btree_map<Ticket, Parked> parked_;
  absl::btree_set<std::pair<absl::Duration, Ticket>> alarms_;
  absl::btree_set<std::pair<InstanceId, Ticket>> for_lock_;
  absl::btree_set<Ticket> for_work_;
  std::minstd_rand jitter_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_WAITERS_H_
