// The write-ahead log: one stream of changes, cut into frames, in segment files made in advance.

#ifndef DORMOUSE_ENGINE_JOURNAL_JOURNAL_H_
#define DORMOUSE_ENGINE_JOURNAL_JOURNAL_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/journal/replay.h"
#include "engine/journal/segments.h"
#include "format/change.h"
#include "format/spool.h"

namespace dormouse::journal {

// How far a change has got.
enum class Stage : uint8_t {
  kWritten,  // The kernel has it.
  kSynced,
};

// Thread-safe. It has no thread of its own: whoever waits does the writing, for everyone.
class Journal {
 public:
  static constexpr uint64_t kSmallestSegment = 256 << 10;

  // Carries on after `tail`, which it first copies to new segments and syncs. Copying, unlike
  // rewriting in place, cannot hurt those of its bytes that were acknowledged.
  static absl::StatusOr<std::unique_ptr<Journal>> Resume(Segments segments, const Tail& tail,
                                                         uint64_t largest_segment);

  // Buffers `change`, whose EncodedSize is `size`, and returns the position of its end. Gives none
  // if the segments might not hold it, unless `force`: then it stays in memory until they do. Never
  // waits for the disk.
  std::optional<Position> Append(const format::Change& change, size_t size, bool force);

  // Returns once the stream up to `position` has reached `stage`. A failure to write or sync is
  // final: every wait for a later position then gives `outcome_unknown`. A wait for a forced change
  // that the disk has no room for gives `no_space`, once all before it has reached `stage`.
  absl::Status Await(Position position, Stage stage);

  Position appended() const { return appended_.load(std::memory_order_acquire); }
  Position reached(Stage stage) const {
    return (stage == Stage::kSynced ? synced_ : written_).load(std::memory_order_acquire);
  }

  // The bytes of segment used so far, padding and those found at opening included.
  uint64_t consumed() const { return consumed_.load(std::memory_order_relaxed); }
  // Whether it is time to call Grow.
  bool low_on_room() const { return low_on_room_.load(std::memory_order_relaxed); }

  // Adds segments until a change of `size` fits, and some more after it. New files take no more
  // than `allowance`; if that is not enough for the change, gives `no_space`.
  absl::Status Grow(size_t size, uint64_t allowance);

  // The database now holds the stream up to `position`, so the segments before it can be reused.
  absl::Status Trim(Position position);
  // Deletes the spare segments. If all of the stream has been trimmed, also replaces the rest by a
  // small one.
  absl::Status Shrink();

  // Records that all that was synced is durable, so that damage to it cannot pass for a torn write.
  // If all has been trimmed, deletes the segments. Must be the last call.
  absl::Status Close();

 private:
  // Kept free for forced changes.
  static constexpr uint64_t kHeadroom = 64 << 10;

  Journal(Segments segments, Position start, uint64_t largest_segment);

  bool Fits(size_t size, uint64_t headroom = kHeadroom) const;
  uint64_t Room() const;
  uint64_t NextSegmentSize() const;
  void NoteRoom();
  format::JournalIndexT CurrentIndex() const;
  absl::Status AddSegment(uint64_t size);
  void Adopt(OpenSegment segment);
  void LeaveSegment(Position end);
  absl::Status DropTrimmedSegments();
  absl::Status PlaceOverflow(std::unique_lock<std::mutex>& lock);
  absl::Status WriteBuffered(std::unique_lock<std::mutex>& lock);
  absl::Status WriteFrame(std::unique_lock<std::mutex>& lock, Position& start);
  absl::Status WriteAndSync(std::unique_lock<std::mutex>& lock);

  const uint64_t largest_segment_;

  std::mutex segments_mutex_;  // Taken before mutex_, and held during I/O.
  Segments segments_;
  Position trimmed_;

  std::mutex mutex_;  // Never held during I/O.
  std::condition_variable progress_;
  format::Spool buffered_;
  format::Spool overflow_;          // Follows buffered_, and has no room yet.
  std::deque<Position> filled_;     // Where each full segment ends. The index lists these,
  std::deque<OpenSegment> usable_;  // and then these. The first is being written.
  uint64_t offset_ = 0;             // Of the next frame, in that one.
  uint64_t usable_bytes_ = 0;
  uint64_t consumed_at_rest_ = 0;  // Segments grow with what has been consumed since.
  std::vector<std::shared_ptr<io::File>> unsynced_files_;
  bool writing_ = false;
  bool syncing_ = false;
  absl::Status failure_;

  // These belong to whoever has set writing_.
  format::Spool draining_;
  std::string frame_;

  // Changed under mutex_.
  std::atomic<Position> appended_;
  std::atomic<Position> written_;
  std::atomic<Position> synced_;
  std::atomic<uint64_t> consumed_ = 0;
  std::atomic<bool> low_on_room_ = false;
};

}  // namespace dormouse::journal

#endif  // DORMOUSE_ENGINE_JOURNAL_JOURNAL_H_
