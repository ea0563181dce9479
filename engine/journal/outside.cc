// The parts of Segments that read a journal from outside its store.

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <ranges>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/io/memory_file_system.h"
#include "engine/journal/segments.h"
#include "format/framing.h"

namespace dormouse::journal {

absl::StatusOr<Segments> Segments::Pin(const std::shared_ptr<io::FileSystem>& files,
                                       const std::string& directory) {
  DM_ASSIGN_OR_RETURN(Segments listed, Load(files, directory));
  while (true) {
    const auto pinned = std::make_shared<io::MemoryFileSystem>();
    for (const format::Segment& segment : listed.index_.segments) {
      auto file = files->Open(listed.PathOf(segment), io::OpenMode::kRead);
      if (ErrorOf(file.status()) == Error::kNotFound) continue;  // Trimmed, or else Read will say.
      DM_RETURN_IF_ERROR(file.status());
      DM_RETURN_IF_ERROR((*file)->Pin());
      pinned->Adopt(listed.PathOf(segment), *std::move(file));
    }
    // The writer unlists a segment before it looks for a pin. So any that is still listed is safe.
    DM_ASSIGN_OR_RETURN(Segments after, Load(files, directory));
    const auto salt = &format::Segment::salt;
    const auto still_listed = [&](uint64_t it) {
      return std::ranges::count(after.index_.segments, it, salt) > 0;
    };
    if (std::ranges::all_of(listed.index_.segments, still_listed, salt)) {
      return Segments(pinned, directory, std::move(listed.index_));
    }
    listed = std::move(after);
  }
}

absl::Status Segments::EndHere() {
  // Frames are written in order, so all before the last one found are there to be read.
  Position end = 0;
  for (const format::Segment& segment : index_.segments | std::views::reverse) {
    DM_ASSIGN_OR_RETURN(const std::string bytes, Read(segment));
    std::string_view rest = bytes;
    while (const std::optional<format::Frame> frame = format::NextFrame(rest, segment.salt())) {
      end = std::max(end, std::min(frame->start + frame->slice.size(), segment.limit()));
    }
    if (end > 0) break;
  }
  for (format::Segment& segment : index_.segments) {
    segment.mutate_limit(std::min(segment.limit(), end));
    // A read-only disk may refuse, and has nothing to lose.
    if (const auto file = files_->Open(PathOf(segment), io::OpenMode::kRead); file.ok())
      (*file)->Sync().IgnoreError();
  }
  return absl::OkStatus();
}

absl::StatusOr<Segments> Segments::Salvage(const std::shared_ptr<io::FileSystem>& files,
                                           const std::string& directory,
                                           absl::FunctionRef<void(std::string)> note) {
  absl::StatusOr<Segments> loaded = Load(files, directory);
  if (ErrorOf(loaded.status()) == Error::kCorrupt) {
    note(std::string(loaded.status().message()));
    Segments guessed(files, directory, {});
    DM_RETURN_IF_ERROR(guessed.GuessIndex());
    return guessed;
  }
  DM_RETURN_IF_ERROR(loaded.status());
  for (format::Segment segment : std::exchange(loaded->index_.segments, {})) {
    const std::string path = loaded->PathOf(segment);
    const uint64_t size = files->Stat(path).value_or(io::PathInfo()).size;
    if (size < segment.size()) note(path + " is missing or cut short");
    segment.mutate_size(size);
    if (size > 0) loaded->index_.segments.push_back(segment);
  }
  return loaded;
}

// A file's first frame gives the salt of its latest use, and its place in the stream.
absl::Status Segments::GuessIndex() {
  std::multimap<Position, format::Segment> by_start;
  for (const std::string& name : files_->List(directory_).value_or(std::vector<std::string>())) {
    uint64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number);
    format::Segment segment(number, 0, 0, format::kNoLimit);
    if (PathOf(segment) != absl::StrFormat("%s/%s", directory_, name)) continue;
    DM_ASSIGN_OR_RETURN(const std::string bytes, io::ReadWholeFile(*files_, PathOf(segment)));
    uint64_t salt = 0;
    std::memcpy(&salt, bytes.data(), std::min(sizeof salt, bytes.size()));
    std::string_view rest = bytes;
    if (const auto frame = salt == 0 ? std::nullopt : format::NextFrame(rest, salt)) {
      by_start.emplace(frame->start, format::Segment(number, bytes.size(), salt, format::kNoLimit));
    }
  }
  for (const auto& [start, segment] : by_start) {
    if (!index_.segments.empty()) index_.segments.back().mutate_limit(start);
    index_.segments.push_back(segment);
  }
  return absl::OkStatus();
}

}  // namespace dormouse::journal
