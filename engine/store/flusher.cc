#include "engine/store/flusher.h"

#include <algorithm>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/cache/write_back.h"

namespace dormouse::engine {
namespace {

using journal::Stage;

// A store that has been quiet this long gives its journal's space back, if that is worth a flush.
constexpr absl::Duration kIdleTime = absl::Seconds(5);
constexpr uint64_t kIdleJournalBytes = 8 << 20;
// On a full disk, where trimming the journal and applying deletes is how room comes back.
constexpr uint64_t kFullDiskJournalBytes = journal::Journal::kSmallestSegment / 2;

double Ratio(uint64_t amount, uint64_t bound) {
  return static_cast<double>(amount) / static_cast<double>(bound);
}

}  // namespace

double Flusher::pressure() const {
  const journal::Journal& journal = *data_.journal;
  const format::Position synced = journal.reached(Stage::kSynced);
  return std::max({Ratio(data_.image->dirty_bytes() + frozen_bytes_, budget_.unwritten),
                   Ratio(journal.consumed() - journal_flushed_, 2 * budget_.journal),
                   Ratio(journal.appended() - synced, budget_.unsynced)});
}

bool Flusher::Due() const {
  return data_.image->dirty_bytes() >= budget_.unwritten / 2 ||
         data_.journal->consumed() - journal_frozen_ >=
             (disk_.full() ? kFullDiskJournalBytes : budget_.journal);
}

void Flusher::NoteCommit() {
  disk_.set_owed(data_.image->dirty_bytes() + frozen_bytes_);
  if (asked_ || !Due()) return;
  asked_ = true;
  signal_.Raise();
}

bool Flusher::Idle() {
  if (const format::Position appended = data_.journal->appended(); appended != last_seen_) {
    last_seen_ = appended;
    quiet_since_ = RealNow();
  }
  return RealNow() - quiet_since_ >= kIdleTime &&
         data_.journal->consumed() - journal_shrunk_ >= kIdleJournalBytes;
}

// The further compaction is behind, the longer between write-backs, and so the higher the pressure.
// It is never for ever, as compaction may be waiting for the very space that a write-back frees.
absl::Duration Flusher::WaitForCompaction() const {
  constexpr int64_t kHarmless = 16;
  constexpr absl::Duration kWaitForEach = absl::Milliseconds(250);
  const int64_t excess = static_cast<int64_t>(data_.database->UncompactedFlushes()) - kHarmless;
  if (excess <= 0 || disk_.full()) return absl::ZeroDuration();
  return std::min(last_flush_ + excess * kWaitForEach - RealNow(), absl::Milliseconds(5));
}

absl::Duration Flusher::Step() {
  if (health_.failed()) return absl::InfiniteDuration();
  const bool idle = Idle();
  std::unique_lock lock(mutex_);
  const bool due = Due();
  asked_ = due;
  lock.unlock();
  if (const absl::Duration wait = due ? WaitForCompaction() : absl::ZeroDuration();
      wait > absl::ZeroDuration())
    return wait;
  const bool flushed = (due || idle) && Flush().ok();
  if ((flushed && idle) || disk_.full()) {
    journal_shrunk_ = data_.journal->consumed();
    data_.journal->Shrink().IgnoreError();  // The journal is as good as before, only larger.
  }
  return flushed ? absl::ZeroDuration() : absl::Milliseconds(250);
}

absl::Status Flusher::Flush() {
  DM_RETURN_IF_ERROR(disk_.CheckOwed());
  journal::Journal& journal = *data_.journal;
  std::unique_lock lock(mutex_);
  const format::Position position = journal.appended();
  frozen_bytes_ = data_.image->dirty_bytes();
  journal_frozen_ = journal.consumed();
  frozen_ = data_.image->Freeze();
  lock.unlock();

  // A clean entry can be evicted, and its stamp with it, so it must be durable first.
  // If the journal has no room, only releases are left unwritten.
  absl::Status status = journal.Await(position, Stage::kSynced);
  if (ErrorOf(status) == Error::kNoSpace) status = absl::OkStatus();
  if (status.ok())
    status = cache::WriteBack(frozen_, position, mutex_, *data_.image, *data_.database);
  if (!status.ok()) {
    health_.Report(status);
    return status;
  }
  last_flush_ = RealNow();
  journal.Trim(position).IgnoreError();  // The next one will do it.
  lock.lock();
  frozen_bytes_ = 0;
  journal_flushed_ = journal_frozen_;
  disk_.set_owed(data_.image->dirty_bytes());
  return absl::OkStatus();
}

}  // namespace dormouse::engine
