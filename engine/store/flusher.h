#ifndef DORMOUSE_ENGINE_STORE_FLUSHER_H_
#define DORMOUSE_ENGINE_STORE_FLUSHER_H_

#include <cstdint>
#include <mutex>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "engine/store/budget.h"
#include "engine/store/disk_space.h"
#include "engine/store/health.h"
#include "engine/store/recovery.h"
#include "engine/store/worker.h"

namespace dormouse::engine {

// Decides when to write back, does it, trims the journal, and says how far behind all that is.
class Flusher {
 public:
  // `mutex` guards the image.
  Flusher(const Budget& budget, std::mutex& mutex, Data& data, DiskSpace& disk, Health& health)
      : budget_(budget), mutex_(mutex), data_(data), disk_(disk), health_(health) {}

  // These REQUIRE the mutex.
  // How full the fullest of the bounds on unfinished work is. At 1, commits must stop.
  double pressure() const;
  void NoteCommit();

  // These are for one thread at a time.
  Signal& signal() { return signal_; }
  absl::Duration Step();
  // `no_space` if it could not start, which does no harm. Any other failure goes to Health.
  absl::Status Flush();

 private:
  bool Due() const;
  bool Idle();
  absl::Duration WaitForCompaction() const;

  const Budget& budget_;
  std::mutex& mutex_;
  Data& data_;
  DiskSpace& disk_;
  Health& health_;
  Signal signal_;

  // Guarded by the mutex.
  bool asked_ = false;
  uint64_t frozen_bytes_ = 0;
  uint64_t journal_frozen_ = 0;   // Journal::consumed() when the last write-back started,
  uint64_t journal_flushed_ = 0;  // and the same for the last one that finished.

  cache::Frozen frozen_;  // Entries point into it, so it outlives a write-back that fails.
  format::Position last_seen_ = 0;
  absl::Duration quiet_since_;
  absl::Duration last_flush_;
  uint64_t journal_shrunk_ = 0;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_FLUSHER_H_
