#include "engine/store/flusher.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/admin/reindex.h"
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
  return std::max({Ratio(unwritten_bytes(), budget_.unwritten),
                   Ratio(journal.consumed() - journal_flushed_, 2 * budget_.journal),
                   Ratio(journal.appended() - synced, budget_.unsynced)});
}

bool Flusher::Due() const {
  if (flushing_) return false;
  // A write-back costs by what is dirty, and recovery by the journal's length. This keeps the first
  // a small part of the cost of saving, and the second in step with how much is in use.
  constexpr uint64_t kJournalPerDirtyByte = 8;
  const uint64_t journal_bytes = disk_.full() ? kFullDiskJournalBytes
                                              : std::clamp(kJournalPerDirtyByte * unwritten_bytes(),
                                                           budget_.journal / 8, budget_.journal);
  return unwritten_bytes() >= budget_.write_back ||
         data_.journal->consumed() - journal_frozen_ >= journal_bytes;
}

void Flusher::NoteCommit() {
  if (!dirty_since_) dirty_since_ = RealNow();
  disk_.set_owed(owed_bytes());
  if (asked_ || !Due()) return;
  asked_ = true;
  signal_.Raise();
}

void Flusher::Report(Stats& stats) const {
  if (const auto since = flushing_since_ ? flushing_since_ : dirty_since_)
    stats.write_back_lag = RealNow() - *since;
  stats.unwritten_bytes = unwritten_bytes();
  stats.pressure = pressure();
  stats.disk_full = disk_.full();
  stats.memory_bytes = data_.image->bytes() + data_.database->cache_bytes();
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
  if (flushed) last_flush_ = RealNow();
  if ((flushed && idle) || disk_.full()) {
    journal_shrunk_ = data_.journal->consumed();
    data_.journal->Shrink().IgnoreError();  // The journal is as good as before, only larger.
  }
  return flushed ? absl::ZeroDuration() : absl::Milliseconds(250);
}

absl::StatusOr<format::Position> Flusher::WriteBack(bool to_flush) {
  if (health_.failed())
    return MakeError(Error::kBusy, "the store is about to recover from a failure of its disk");
  std::unique_lock lock(mutex_);
  const format::Position position = data_.journal->appended();
  unflushed_bytes_ = unwritten_bytes();
  unflushed_owed_ = owed_bytes();
  frozen_ = data_.image->Freeze();
  if (to_flush) {
    flushing_ = true;
    journal_frozen_ = data_.journal->consumed();
    flushing_since_ = std::exchange(dirty_since_, std::nullopt);
  }
  lock.unlock();

  // A clean entry can be evicted, and its stamp with it, so it must be durable first. If the
  // journal has no room, only releases are left, and they may go ahead of it.
  absl::Status status = data_.journal->Await(position, Stage::kSynced);
  if (status.ok() || ErrorOf(status) == Error::kNoSpace)
    status = cache::WriteBack(frozen_, mutex_, *data_.image, *data_.database);
  health_.Report(status);
  DM_RETURN_IF_ERROR(status);
  lock.lock();
  unflushed_bytes_ = unflushed_owed_ = data_.image->lent_bytes();
  return position;
}

absl::Status Flusher::Flush() {
  const std::lock_guard writing(write_mutex_);
  return FlushLocked();
}

absl::Status Flusher::FlushLocked() {
  DM_RETURN_IF_ERROR(disk_.CheckOwed());
  DM_ASSIGN_OR_RETURN(const format::Position position, WriteBack(/*to_flush=*/true));
  const absl::Status status =
      cache::Flush(frozen_.catalog, position, mutex_, *data_.image, *data_.database);
  health_.Report(status);
  DM_RETURN_IF_ERROR(status);
  data_.journal->Trim(position).IgnoreError();  // The next one will do it.
  const std::lock_guard lock(mutex_);
  flushing_ = false;
  flushing_since_.reset();
  unflushed_bytes_ = unflushed_owed_ = 0;
  journal_flushed_ = journal_frozen_;
  disk_.set_owed(owed_bytes());
  return absl::OkStatus();
}

absl::Status Flusher::Reclaim(bool after_deleting) {
  // With this much room, or as much as it has now, RocksDB can compact by itself.
  constexpr uint64_t kAmple = 256 << 20;
  const bool cramped = disk_.Review() < std::min(kAmple, data_.database->table_bytes());
  if (!disk_.full() && !(after_deleting && cramped)) return absl::OkStatus();
  // A manual compaction flushes first, so no snapshot may write back in between.
  const std::lock_guard writing(write_mutex_);
  DM_RETURN_IF_ERROR(FlushLocked());
  return data_.database->Squeeze(std::min(kAmple, disk_.Review()));
}

absl::StatusOr<std::shared_ptr<const admin::Snapshot>> Flusher::TakeSnapshot(format::Micros now) {
  if (data_.database->waiting_for_space()) return disk_.NoSpace();
  const std::lock_guard writing(write_mutex_);
  DM_RETURN_IF_ERROR(WriteBack(/*to_flush=*/false).status());
  return std::make_shared<admin::Snapshot>(*data_.database, frozen_.catalog, now,
                                           [this] { return health_.closing().status(); });
}

absl::Status Flusher::Reindex() {
  cache::Image& image = *data_.image;
  std::vector<std::string> wanted = rules::IndexedProperties(image.catalog().settings());
  if (wanted == image.indexed()) return absl::OkStatus();
  if (!disk_.CheckOwed().ok())
    return absl::OkStatus();  // Queries do without, until the next opening.
  // First it is recorded that there is no index, so that a crash leaves none rather than half.
  image.set_indexed({});
  DM_RETURN_IF_ERROR(Flush());
  DM_RETURN_IF_ERROR(
      admin::Reindex(*data_.database, data_.journal->appended(), wanted, budget_.write_back));
  image.set_indexed(std::move(wanted));
  return Flush();
}

}  // namespace dormouse::engine
