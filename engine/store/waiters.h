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
#include "engine/store/health.h"
#include "engine/store/leases.h"

namespace dormouse::engine {

// Calls that are waiting for a lock, for work or for news. Each is an entry, not a thread. Waking
// one moves it to the backlog, where it is decided afresh. Not thread-safe.
class Waiters {
 public:
  Waiters(const Options& options, Backlog& backlog, const Leases& leases, const Latch& closing)
      : options_(options), backlog_(backlog), leases_(leases), closing_(closing) {}

  // Takes `call` if, with this answer, it would rather wait and has time left. If only the store's
  // closing or the caller's impatience stops it, sets `status` to say so.
  bool Park(Call& call, absl::Status& status, bool nothing_yet);

  // Has the store's thread work out afresh when it must next wake.
  void Replan() { backlog_.signal().Raise(); }
  // When that thread will next look for work for claims, by the wall clock.
  void set_next_look(format::Micros time) { next_look_ = time; }
  // Says that something may be claimable from `time` on.
  void NoteDue(format::Micros time) {
    if (time < next_look_ && any_await_work()) Replan();
  }

  bool any_await_work() const { return !for_work_.empty(); }
  absl::Duration next_alarm() const {
    return alarms_.empty() ? absl::InfiniteDuration() : alarms_.begin()->first;
  }

  // Whether a call that came before `call` is in the queue for this instance's lock.
  bool AnyAhead(InstanceId id, const Call& call) const {
    const Ticket first = FirstFor(for_lock_, id);
    return first != 0 && (call.ticket == 0 || first < call.ticket);
  }
  // Puts the first in that queue at the front of the backlog.
  void WakeFirstFor(InstanceId id) {
    if (const Ticket first = FirstFor(for_lock_, id)) backlog_.PushFront(Take(first));
  }
  void WakeForNews(InstanceId id) {
    while (const Ticket first = FirstFor(for_news_, id)) backlog_.PushBack(Take(first));
  }
  void WakeAlarms(absl::Duration now);
  void WakeOwner(OwnerId owner);
  void WakeImpatient();
  // For each owner that `has_work`, wakes the claim that has waited longest and every WaitRunnable.
  void WakeForWork(absl::FunctionRef<bool(OwnerId)> has_work);

 private:
  using Ticket = uint64_t;
  using ByInstance = absl::btree_set<std::pair<InstanceId, Ticket>>;
  struct Patience;
  struct Parked {
    Call call;
    OwnerId owner;
    absl::Duration alarm;
  };

  // 0 if there is none.
  static Ticket FirstFor(const ByInstance& waiting, InstanceId id) {
    if (waiting.empty()) return 0;
    const auto first = waiting.lower_bound({id, 0});
    return first != waiting.end() && first->first == id ? first->second : 0;
  }
  Patience PatienceOf(Call& call, const absl::Status& status, bool nothing_yet);
  absl::Duration GrowingDelay(Call& call);
  Call Take(Ticket ticket);
  void WakeIf(absl::FunctionRef<bool(const Parked&)> chosen);

  const Options& options_;
  Backlog& backlog_;
  const Leases& leases_;
  const Latch& closing_;
  format::Micros next_look_ = format::kNever;
  Ticket next_ticket_ = 1;
  absl::btree_map<Ticket, Parked> parked_;
  absl::btree_set<std::pair<absl::Duration, Ticket>> alarms_;
  ByInstance for_lock_;
  ByInstance for_news_;
  absl::btree_set<Ticket> for_work_;
  std::minstd_rand jitter_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_WAITERS_H_
