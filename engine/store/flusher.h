#ifndef DORMOUSE_ENGINE_STORE_FLUSHER_H_
#define DORMOUSE_ENGINE_STORE_FLUSHER_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/stats.h"
#include "engine/admin/snapshot.h"
#include "engine/store/budget.h"
#include "engine/store/disk_space.h"
#include "engine/store/health.h"
#include "engine/store/recovery.h"
#include "engine/store/worker.h"

namespace dormouse::engine {

// The database's one writer. It decides when to write back, trims the journal afterwards, and says
// how far behind all that is. Thread-safe.
class Flusher {
 public:
  // `mutex` guards the image.
  Flusher(const Budget& budget, std::mutex& mutex, Data& data, DiskSpace& disk, Health& health)
      : budget_(budget), mutex_(mutex), data_(data), disk_(disk), health_(health) {}

  // These REQUIRE the mutex.
  // How full the fullest of the bounds on unfinished work is. At 1, commits must stop.
  double pressure() const;
  void NoteCommit();
  void Report(Stats& stats) const;

  // For one thread.
  Signal& signal() { return signal_; }
  absl::Duration Step();

  // `no_space` if it could not start, which does no harm. Any other failure goes to Health.
  absl::Status Flush();
  // If the disk is full or nearly so, gives it back what space it can of all that has been deleted.
  absl::Status Reclaim(bool after_deleting);
  // Writes back without flushing, so that the database alone holds the store as it is now.
  absl::StatusOr<std::shared_ptr<const admin::Snapshot>> TakeSnapshot(format::Micros now);
  // Brings the index of properties into line with the settings. REQUIRES: no call has been served.
  absl::Status Reindex();

 private:
  uint64_t unwritten_bytes() const { return data_.image->dirty_bytes() + unflushed_bytes_; }
  uint64_t owed_bytes() const { return data_.image->changed_bytes() + unflushed_owed_; }
  bool Due() const;
  bool Idle();
  absl::Duration WaitForCompaction() const;
  // These REQUIRE write_mutex_.
  absl::Status FlushLocked();
  absl::StatusOr<format::Position> WriteBack(bool to_flush);

  const Budget& budget_;
  std::mutex& mutex_;
  Data& data_;
  DiskSpace& disk_;
  Health& health_;
  Signal signal_;

  std::mutex write_mutex_;  // Taken first.
  cache::Frozen frozen_;    // Entries point into it, so it outlives a write-back that fails.

  // Guarded by the mutex.
  bool asked_ = false;
  bool flushing_ = false;
  uint64_t unflushed_bytes_ = 0;  // The memory of what has been frozen since the last flush.
  uint64_t unflushed_owed_ = 0;   // What that will take on the disk, at most.
  uint64_t journal_frozen_ = 0;   // Journal::consumed() when the last flush started,
  uint64_t journal_flushed_ = 0;  // and the same for the last one that finished.
  std::optional<absl::Duration> dirty_since_;     // The first commit since that start,
  std::optional<absl::Duration> flushing_since_;  // and the first that the flush under way has.

  // For Step.
  format::Position last_seen_ = 0;
  absl::Duration quiet_since_;
  absl::Duration last_flush_;
  uint64_t journal_shrunk_ = 0;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_FLUSHER_H_
