#include "engine/journal/journal.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "format/framing.h"

namespace dormouse::journal {
namespace {

constexpr uint64_t kBlockSize = 4 << 10;
constexpr uint64_t kLargestFrame = 256 << 10;
constexpr uint64_t kAnySize = std::numeric_limits<uint64_t>::max();

// The most that `size` bytes of stream can take from the segments. They are written in at most two
// batches, the one under way and the next, each with its frame headers and its padding.
uint64_t Footprint(uint64_t size) { return size + size / 1024 + 4 * kBlockSize; }

// Runs `io` with `lock` released.
absl::Status Unlocked(std::unique_lock<std::mutex>& lock, const auto& io) {
  lock.unlock();
  absl::Status status = io();
  lock.lock();
  return status;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Journal>> Journal::Resume(Segments segments, const Tail& tail,
                                                         uint64_t largest_segment) {
  DM_RETURN_IF_ERROR(segments.RemoveStrays());
  std::unique_ptr<Journal> journal(new Journal(std::move(segments), tail.start, largest_segment));

  format::JournalIndexT index = journal->segments_.index();
  index.segments.resize(tail.segments_needed);
  for (format::Segment& segment : index.segments) {
    segment.mutate_limit(std::min(segment.limit(), tail.start));
    journal->filled_.push_back(segment.limit());
    journal->consumed_ += segment.size();
  }
  journal->consumed_at_rest_ = journal->consumed_;

  journal->buffered_.Append(tail.bytes);
  journal->appended_ += tail.bytes.size();
  while (!journal->Fits(0)) {
    DM_ASSIGN_OR_RETURN(OpenSegment made, journal->segments_.Make(std::clamp<uint64_t>(
                                              std::bit_floor(tail.bytes.size() / 2),
                                              kSmallestSegment, largest_segment)));
    index.segments.push_back(made.entry);
    journal->Adopt(std::move(made));
  }
  DM_RETURN_IF_ERROR(journal->Await(journal->appended(), Stage::kSynced));

  // Until this succeeds, the old index still leads to the old tail.
  index.durable = journal->appended();
  DM_RETURN_IF_ERROR(journal->segments_.Publish(std::move(index)));
  DM_RETURN_IF_ERROR(journal->segments_.RemoveSpares(kAnySize));
  return journal;
}

Journal::Journal(Segments segments, Position start, uint64_t largest_segment)
    : largest_segment_(largest_segment),
      segments_(std::move(segments)),
      trimmed_(segments_.index().trimmed),
      appended_(start),
      written_(start),
      synced_(start) {}

uint64_t Journal::Room() const { return usable_bytes_ - offset_; }

bool Journal::Fits(size_t size, uint64_t headroom) const {
  return Footprint(appended() - reached(Stage::kWritten) + size) + headroom <= Room();
}

uint64_t Journal::NextSegmentSize() const {
  return std::clamp(std::bit_floor(consumed() - consumed_at_rest_), kSmallestSegment,
                    largest_segment_);
}

void Journal::NoteRoom() {
  low_on_room_.store(!Fits(NextSegmentSize() / 2), std::memory_order_relaxed);
}

std::optional<Position> Journal::Append(const format::Change& change, size_t size, bool force) {
  const std::lock_guard lock(mutex_);
  const bool fits = overflow_.size() == 0 && Fits(size, force ? 0 : kHeadroom);
  if (!fits && !force) return std::nullopt;
  format::EncodeChange(change, size, fits ? buffered_ : overflow_);
  const Position end = appended() + size;
  appended_.store(end, std::memory_order_release);
  return end;
}

absl::Status Journal::Await(Position position, Stage stage) {
  if (reached(stage) >= position) return absl::OkStatus();
  std::unique_lock lock(mutex_);
  while (reached(stage) < position) {
    if (!failure_.ok()) return failure_;
    if (reached(stage) == appended() - overflow_.size()) {
      DM_RETURN_IF_ERROR(PlaceOverflow(lock));
      continue;
    }
    if (writing_ || (stage == Stage::kSynced && syncing_)) {
      progress_.wait(lock);
      continue;
    }
    const absl::Status status = stage == Stage::kSynced ? WriteAndSync(lock) : WriteBuffered(lock);
    if (!status.ok() && failure_.ok()) {
      failure_ = MakeError(Error::kOutcomeUnknown,
                           absl::StrFormat("the journal failed, so the store will recover from "
                                           "disk with or without this change: %s",
                                           status.message()));
    }
    progress_.notify_all();
  }
  return absl::OkStatus();
}

absl::Status Journal::PlaceOverflow(std::unique_lock<std::mutex>& lock) {
  const absl::Status status = Unlocked(lock, [this] {
    const std::lock_guard segments_lock(segments_mutex_);
    return AddSegment(kSmallestSegment);
  });
  return status.ok() ? status : MakeError(Error::kNoSpace, std::string(status.message()));
}

absl::Status Journal::WriteAndSync(std::unique_lock<std::mutex>& lock) {
  syncing_ = true;
  absl::Status status = WriteBuffered(lock);
  if (status.ok()) {
    // A later write must not touch a block that holds what this sync acknowledges.
    const uint64_t padding = -offset_ % kBlockSize;
    offset_ += padding;
    consumed_ += padding;
    NoteRoom();
    const Position end = reached(Stage::kWritten);
    const auto files = std::exchange(unsynced_files_, {});
    progress_.notify_all();  // Others may write meanwhile.
    status = Unlocked(lock, [&] {
      for (const auto& file : files) DM_RETURN_IF_ERROR(file->Sync());
      return absl::OkStatus();
    });
    if (status.ok()) synced_.store(end, std::memory_order_release);
  }
  syncing_ = false;
  return status;
}

absl::Status Journal::WriteBuffered(std::unique_lock<std::mutex>& lock) {
  writing_ = true;
  std::swap(buffered_, draining_);
  Position next = reached(Stage::kWritten);
  absl::Status status;
  while (status.ok() && draining_.size() > 0) status = WriteFrame(lock, next);
  // Only now, so that written_ and synced_ always fall between two changes.
  if (status.ok()) written_.store(next, std::memory_order_release);
  NoteRoom();
  writing_ = false;
  return status;
}

absl::Status Journal::WriteFrame(std::unique_lock<std::mutex>& lock, Position& start) {
  const OpenSegment segment = usable_.front();
  const uint64_t size = std::min(
      {format::kFrameHeaderSize + draining_.size(), segment.entry.size() - offset_, kLargestFrame});
  if (size <= format::kFrameHeaderSize) {
    LeaveSegment(start);
    return absl::OkStatus();
  }
  const uint64_t offset = offset_;
  const Position durable = reached(Stage::kSynced);
  DM_RETURN_IF_ERROR(Unlocked(lock, [&] {
    if (frame_.size() < size) frame_.resize(size);
    const std::span<char> frame(frame_.data(), size);
    draining_.Drain(frame.subspan(format::kFrameHeaderSize));
    format::SealFrame(frame, segment.entry.salt(), start, durable);
    return segment.file->Write(offset, {frame.data(), frame.size()});
  }));
  if (unsynced_files_.empty() || unsynced_files_.back() != segment.file) {
    unsynced_files_.push_back(segment.file);
  }
  offset_ += size;
  consumed_ += size;
  start += size - format::kFrameHeaderSize;
  return absl::OkStatus();
}

void Journal::LeaveSegment(Position end) {
  filled_.push_back(end);
  usable_bytes_ -= usable_.front().entry.size();
  usable_.pop_front();
  offset_ = 0;
}

void Journal::Adopt(OpenSegment segment) {
  const std::lock_guard lock(mutex_);
  usable_bytes_ += segment.entry.size();
  usable_.push_back(std::move(segment));
  if (overflow_.size() > 0 && Fits(0, /*headroom=*/0)) {
    std::string bytes(overflow_.size(), '\0');
    overflow_.Drain(bytes);
    buffered_.Append(bytes);
  }
  NoteRoom();
}

format::JournalIndexT Journal::CurrentIndex() const {
  format::JournalIndexT index = segments_.index();
  index.durable = reached(Stage::kSynced);
  return index;
}

absl::Status Journal::AddSegment(uint64_t size) {
  DM_ASSIGN_OR_RETURN(OpenSegment made, segments_.Make(size));
  format::JournalIndexT index = CurrentIndex();
  index.segments.push_back(made.entry);
  DM_RETURN_IF_ERROR(segments_.Publish(std::move(index), &made));
  Adopt(std::move(made));
  return absl::OkStatus();
}

absl::Status Journal::Grow(size_t size, uint64_t allowance) {
  const std::lock_guard segments_lock(segments_mutex_);
  while (true) {
    std::unique_lock lock(mutex_);
    const bool fits = overflow_.size() == 0 && Fits(size);
    if (fits && !low_on_room()) return absl::OkStatus();
    const uint64_t wanted =
        std::clamp<uint64_t>(std::bit_floor(size), NextSegmentSize(), largest_segment_);
    const bool hopeless = Footprint(size) > Room() + std::min(allowance, kAnySize / 2);
    lock.unlock();
    const uint64_t new_size = std::min(wanted, std::bit_floor(allowance));
    if (!segments_.has_spare()) {
      if (hopeless || new_size < kSmallestSegment) {
        if (fits) return absl::OkStatus();
        return MakeError(Error::kNoSpace,
                         absl::StrFormat("the disk has no room to journal %d more bytes", size));
      }
      allowance -= new_size;
    }
    DM_RETURN_IF_ERROR(AddSegment(new_size));
  }
}

absl::Status Journal::Trim(Position position) {
  const std::lock_guard segments_lock(segments_mutex_);
  trimmed_ = std::max(trimmed_, position);
  DM_RETURN_IF_ERROR(DropTrimmedSegments());
  return segments_.RemoveSpares(largest_segment_);
}

absl::Status Journal::DropTrimmedSegments() {
  std::unique_lock lock(mutex_);
  const auto count = std::ranges::upper_bound(filled_, trimmed_) - filled_.begin();
  lock.unlock();
  format::JournalIndexT index = CurrentIndex();
  if (count == 0 && index.trimmed == trimmed_) return absl::OkStatus();
  index.trimmed = trimmed_;
  index.segments.erase(index.segments.begin(), index.segments.begin() + count);
  DM_RETURN_IF_ERROR(segments_.Publish(std::move(index)));
  lock.lock();
  filled_.erase(filled_.begin(), filled_.begin() + count);
  return absl::OkStatus();
}

absl::Status Journal::Shrink() {
  const std::lock_guard segments_lock(segments_mutex_);
  DM_RETURN_IF_ERROR(segments_.RemoveSpares(kAnySize));
  const auto at_rest = [this] {
    return appended() == trimmed_ && reached(Stage::kWritten) == trimmed_ && !writing_;
  };
  std::unique_lock lock(mutex_);
  if (!at_rest() || usable_bytes_ <= 2 * kSmallestSegment) return absl::OkStatus();
  DM_RETURN_IF_ERROR(Unlocked(lock, [this] { return AddSegment(kSmallestSegment); }));
  if (!at_rest()) return absl::OkStatus();
  while (usable_.size() > 1) LeaveSegment(trimmed_);
  consumed_at_rest_ = consumed();
  NoteRoom();
  lock.unlock();
  DM_RETURN_IF_ERROR(DropTrimmedSegments());
  return segments_.RemoveSpares(kAnySize);
}

absl::Status Journal::Close() {
  const std::lock_guard segments_lock(segments_mutex_);
  format::JournalIndexT index = CurrentIndex();
  index.trimmed = trimmed_;
  if (trimmed_ == appended()) index.segments.clear();
  DM_RETURN_IF_ERROR(segments_.Publish(std::move(index)));
  return segments_.RemoveSpares(kAnySize);
}

}  // namespace dormouse::journal
