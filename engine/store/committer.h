#ifndef DORMOUSE_ENGINE_STORE_COMMITTER_H_
#define DORMOUSE_ENGINE_STORE_COMMITTER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "dormouse/options.h"
#include "engine/rules/decision.h"
#include "engine/store/disk_space.h"
#include "engine/store/flusher.h"
#include "engine/store/health.h"
#include "engine/store/recovery.h"
#include "engine/store/worker.h"

namespace dormouse::engine {

// Admits a change, journals it and applies it. Every call but the last two REQUIRES the mutex that
// guards the image.
class Committer {
 public:
  enum class Verdict : uint8_t {
    kCommitted,
    kOverloaded,  // Write-back or syncing is behind.
    kNoRoom,      // Call MakeRoom(size), and decide again.
    kRefused,
  };
  struct Result {
    Verdict verdict;
    format::Position position = 0;
    size_t size = 0;
    double pressure = 0;
    absl::Status refusal{};  // For kOverloaded too, in case the caller does not wait.
  };

  Committer(const Budget& budget, Data& data, Flusher& flusher, DiskSpace& disk, Health& health);

  // The first change of an opening: it reserves numbers, and keeps the settings that were given.
  void Begin(const StoreSettings& given, format::Micros now);

  uint64_t next_number() const { return next_number_; }
  // `next_number` is the rule's. A change of Effect::kRelease is always committed.
  // The locks of a `remote` caller outlive a crash, and so count as data.
  Result Commit(format::Change& change, rules::Effect effect, uint64_t next_number,
                bool remote = false);
  // The latest change that ended a remote owner.
  format::Position last_remote_end() const { return last_remote_end_; }

  // These wait for the disk.
  absl::Status MakeRoom(size_t size) { return data_.journal->Grow(size, disk_.Review()); }
  absl::Duration KeepRoom();
  Signal& room_signal() { return room_signal_; }

 private:
  absl::Status Refusal(rules::Effect effect, size_t size) const;

  Data& data_;
  Flusher& flusher_;
  DiskSpace& disk_;
  Health& health_;
  Signal room_signal_;
  const uint64_t number_block_;
  uint64_t next_number_;
  format::Position last_remote_end_ = 0;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_COMMITTER_H_
