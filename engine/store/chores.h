#ifndef DORMOUSE_ENGINE_STORE_CHORES_H_
#define DORMOUSE_ENGINE_STORE_CHORES_H_

#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/admin/snapshot.h"
#include "engine/store/executor.h"
#include "engine/store/flusher.h"

namespace dormouse::engine {

// Work that finds its subjects in a snapshot, and then has rules deal with them a few at a time.
// The rules check each again, so a snapshot that has gone out of date does no harm. Thread-safe.
class Chores {
 public:
  Chores(const Options& options, const Executor::Parts& parts, Executor& executor,
         Flusher& flusher);

  absl::StatusOr<std::shared_ptr<const admin::Snapshot>> TakeSnapshot();
  absl::Status Rejoin(OwnerId owner, std::vector<Fence> held);
  absl::StatusOr<Purged> Purge(const PurgeFilter& filter);
  // Makes dead letters of the early messages whose time is up, and forgets old message ids.
  absl::Status Expire(uint64_t most = UINT64_MAX);

  // Acts on a new time at once.
  void NoteClockJump();
  // Each for one thread. Retention is apart since it can take long.
  absl::Duration Step();
  absl::Duration RetentionStep();

 private:
  format::Micros Now();
  absl::Status PurgeInstances(const admin::Snapshot& snapshot, const PurgeFilter& filter,
                              format::Micros latest, Purged& purged);
  absl::Status PurgeDeadLetters(const admin::Snapshot& snapshot, const PurgeFilter& filter,
                                format::Micros latest, Purged& purged);
  void Retain();
  void CheckClock(bool settle_doubts);
  absl::Status LimitBackOffs();
  void Detect();

  const Options& options_;
  const Executor::Parts parts_;
  Executor& executor_;
  Flusher& flusher_;
  const absl::Duration retention_;
  std::mutex expiry_mutex_;
  std::mutex clock_mutex_;
  absl::Time clock_origin_;  // The wall time at which the monotonic clock read zero.
  // At first too, since the clock may have been put back while the store was closed.
  bool back_offs_in_doubt_ = true;
  absl::Duration next_detection_;
  absl::Duration next_retention_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_CHORES_H_
