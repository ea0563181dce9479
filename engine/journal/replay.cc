#include "engine/journal/replay.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "format/framing.h"

namespace dormouse::journal {
namespace {

using Apply = absl::FunctionRef<absl::Status(format::Change&, Position)>;

// Joins frames into the stream. It keeps only what is not yet both applied and known to be durable.
class Stream {
 public:
  Stream(Position from, Position durable) : base_(from), applied_(from), durable_(durable) {}

  Position reached() const { return base_ + bytes_.size(); }
  Position applied() const { return applied_; }
  Position durable() const { return durable_; }

  // A frame beyond a hole adds no bytes, but still bears witness to what was synced.
  void Add(const format::Frame& frame, Position limit) {
    // A reader's limit may be within a change, which a writer has finished and synced since.
    if (frame.durable <= limit) durable_ = std::max(durable_, frame.durable);
    const Position end = std::min(frame.start + frame.slice.size(), limit);
    if (frame.start <= reached() && reached() < end) {
      bytes_ += frame.slice.substr(reached() - frame.start, end - reached());
    }
  }

  absl::Status ApplyWholeChanges(Apply apply, const std::string& path) {
    while (const std::optional<size_t> size = format::WholeChangeSize(From(applied_))) {
      std::optional<format::Change> change = format::DecodeChange(From(applied_).substr(0, *size));
      if (!change) {
        return MakeError(
            Error::kCorrupt,
            absl::StrFormat("%s has a malformed change at position %d", path, applied_));
      }
      applied_ += *size;
      DM_RETURN_IF_ERROR(apply(*change, applied_));
    }
    // Waiting until half can go keeps the copying linear.
    const Position settled = std::min(applied_, durable_);
    if (settled - base_ > bytes_.size() / 2) {
      bytes_.erase(0, settled - base_);
      base_ = settled;
    }
    return absl::OkStatus();
  }

  // REQUIRES: durable() <= applied().
  std::string_view Unwitnessed() const { return From(durable_).substr(0, applied_ - durable_); }

 private:
  std::string_view From(Position position) const {
    return std::string_view(bytes_).substr(position - base_);
  }

  Position base_;
  Position applied_;
  Position durable_;
  std::string bytes_;
};

}  // namespace

absl::StatusOr<Tail> Replay(const Segments& segments, Position from, Apply apply) {
  const format::JournalIndexT& index = segments.index();
  if (from < index.trimmed) {
    return MakeError(Error::kCorrupt,
                     absl::StrFormat("the database ends at position %d, but %s says that it had "
                                     "reached %d: its MANIFEST is damaged, or from an older copy",
                                     from, segments.IndexPath(), index.trimmed));
  }
  Stream stream(from, std::max(from, index.durable));
  std::vector<Position> reached_before;  // For each segment.
  // The hole is in the last segment that added to the stream, or else at the start of the next.
  std::string suspects = segments.IndexPath();
  bool previous_added = true;
  for (const format::Segment& segment : index.segments) {
    const std::string path = segments.PathOf(segment);
    reached_before.push_back(stream.reached());
    DM_ASSIGN_OR_RETURN(const std::string bytes, segments.Read(segment));
    std::string_view rest = bytes;
    while (const std::optional<format::Frame> frame = format::NextFrame(rest, segment.salt())) {
      stream.Add(*frame, segment.limit());
      DM_RETURN_IF_ERROR(stream.ApplyWholeChanges(apply, path));
    }
    const bool added = stream.reached() > reached_before.back();
    if (added || reached_before.size() == 1) {
      suspects = path;
    } else if (previous_added) {
      suspects += " or " + path;
    }
    previous_added = added || reached_before.size() == 1;
  }
  if (stream.applied() < stream.durable()) {
    return MakeError(Error::kCorrupt,
                     absl::StrFormat("%s is damaged: the journal breaks off at position %d, but "
                                     "had been synced up to %d",
                                     suspects, stream.reached(), stream.durable()));
  }
  const auto needed = std::ranges::lower_bound(reached_before, stream.durable());
  return Tail{.start = stream.durable(),
              .bytes = std::string(stream.Unwitnessed()),
              .segments_needed = static_cast<size_t>(needed - reached_before.begin())};
}

absl::StatusOr<std::optional<Position>> NextBoundary(const Segments& segments, Position hole) {
  for (const format::Segment& segment : segments.index().segments) {
    DM_ASSIGN_OR_RETURN(const std::string bytes, segments.Read(segment));
    std::string_view rest = bytes;
    while (const std::optional<format::Frame> frame = format::NextFrame(rest, segment.salt())) {
      // A sync ends between two changes.
      if (frame->durable > hole && frame->durable < segment.limit()) return frame->durable;
    }
  }
  return std::nullopt;
}

}  // namespace dormouse::journal
