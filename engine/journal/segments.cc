#include "engine/journal/segments.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/id.h"
#include "dormouse/status_macros.h"
#include "format/framing.h"

namespace dormouse::journal {
namespace {

constexpr const char* kSegmentSuffix = ".log";

uint64_t FreshSalt() {
  const InstanceId random = InstanceId::Random();
  return random.high ^ random.low;
}

bool Lists(const format::JournalIndexT& index, uint64_t file) {
  return std::ranges::find(index.segments, file, &format::Segment::file) != index.segments.end();
}

absl::StatusOr<std::string> ReadListedFile(io::FileSystem& files, const std::string& path) {
  absl::StatusOr<std::string> contents = io::ReadWholeFile(files, path);
  if (ErrorOf(contents.status()) != Error::kNotFound) return contents;
  return MakeError(Error::kCorrupt, path + " is missing");
}

absl::Status FillWithZeros(io::File& file, uint64_t size) {
  // Synced piece by piece, so that no commit's sync queues behind a whole segment.
  constexpr uint64_t kSyncEvery = 2 << 20;
  const std::string zeros(64 << 10, '\0');
  DM_RETURN_IF_ERROR(file.Allocate(size));
  for (uint64_t offset = 0; offset < size; offset += zeros.size()) {
    if (offset != 0 && offset % kSyncEvery == 0) DM_RETURN_IF_ERROR(file.Sync());
    DM_RETURN_IF_ERROR(file.Write(offset, std::string_view(zeros).substr(0, size - offset)));
  }
  return file.Sync();
}

}  // namespace

absl::Status Segments::Create(io::FileSystem& files, const std::string& directory, Position start) {
  DM_RETURN_IF_ERROR(files.MakeDirectory(directory));
  format::JournalIndexT index;
  index.trimmed = start;
  return io::ReplaceFile(files, directory, kIndexName, format::EncodeJournalIndex(index));
}

absl::StatusOr<Segments> Segments::Load(std::shared_ptr<io::FileSystem> files,
                                        const std::string& directory) {
  const std::string path = directory + "/" + kIndexName;
  DM_ASSIGN_OR_RETURN(const std::string bytes, ReadListedFile(*files, path));
  std::optional<format::JournalIndexT> index = format::DecodeJournalIndex(bytes);
  if (!index) return MakeError(Error::kCorrupt, path + " is damaged");
  return Segments(std::move(files), directory, *std::move(index));
}

Segments::Segments(std::shared_ptr<io::FileSystem> files, std::string directory,
                   format::JournalIndexT index)
    : files_(std::move(files)), directory_(std::move(directory)), index_(std::move(index)) {
  for (const format::Segment& segment : index_.segments) {
    next_file_ = std::max(next_file_, segment.file() + 1);
  }
}

std::string Segments::IndexPath() const { return directory_ + "/" + kIndexName; }

std::string Segments::PathOf(const format::Segment& segment) const {
  return absl::StrFormat("%s/%06d%s", directory_, segment.file(), kSegmentSuffix);
}

absl::StatusOr<std::string> Segments::Read(const format::Segment& segment) const {
  DM_ASSIGN_OR_RETURN(std::string bytes, ReadListedFile(*files_, PathOf(segment)));
  if (bytes.size() == segment.size()) return bytes;
  return MakeError(Error::kCorrupt, absl::StrFormat("%s has %d bytes, and should have %d",
                                                    PathOf(segment), bytes.size(), segment.size()));
}

absl::StatusOr<OpenSegment> Segments::Make(uint64_t size) {
  OpenSegment made;
  while (!spares_.empty()) {
    made.entry = {spares_.back().file(), spares_.back().size(), FreshSalt(), format::kNoLimit};
    DM_ASSIGN_OR_RETURN(made.file, files_->Open(PathOf(made.entry), io::OpenMode::kWrite));
    DM_ASSIGN_OR_RETURN(const bool pinned, made.file->IsPinnedElsewhere());
    if (!pinned) {
      spares_.pop_back();
      return made;
    }
    DM_RETURN_IF_ERROR(RemoveLastSpare());
  }
  made.entry = {next_file_++, size, FreshSalt(), format::kNoLimit};
  DM_ASSIGN_OR_RETURN(made.file, WriteNew(made.entry));
  return made;
}

absl::StatusOr<std::unique_ptr<io::File>> Segments::WriteNew(const format::Segment& segment) {
  DM_ASSIGN_OR_RETURN(auto file, files_->Open(PathOf(segment), io::OpenMode::kCreate));
  absl::Status status = FillWithZeros(*file, segment.size());
  // The name must be durable before an index that lists it can be.
  if (status.ok()) status = files_->SyncDirectory(directory_);
  if (status.ok()) return file;
  files_->Remove(PathOf(segment)).IgnoreError();  // Else the next opening does.
  return status;
}

absl::Status Segments::Publish(format::JournalIndexT index, const OpenSegment* made) {
  absl::Status status =
      io::ReplaceFile(*files_, directory_, kIndexName, format::EncodeJournalIndex(index));
  index_in_doubt_ = !status.ok();
  if (!status.ok()) {
    if (made != nullptr) spares_.push_back(made->entry);
    return status;
  }
  for (const format::Segment& segment : index_.segments) {
    if (!Lists(index, segment.file())) spares_.push_back(segment);
  }
  index_ = std::move(index);
  return absl::OkStatus();
}

absl::Status Segments::RemoveSpares(uint64_t size) {
  std::ranges::sort(spares_, std::ranges::greater(), &format::Segment::size);
  while (!spares_.empty() && spares_.back().size() < size) DM_RETURN_IF_ERROR(RemoveLastSpare());
  return absl::OkStatus();
}

absl::Status Segments::RemoveLastSpare() {
  if (index_in_doubt_) DM_RETURN_IF_ERROR(Publish(index_));
  DM_RETURN_IF_ERROR(files_->Remove(PathOf(spares_.back())));
  spares_.pop_back();
  return absl::OkStatus();
}

absl::Status Segments::RemoveStrays() {
  // After this, a power cut cannot bring back an older index that lists them.
  DM_RETURN_IF_ERROR(files_->SyncDirectory(directory_));
  DM_ASSIGN_OR_RETURN(const std::vector<std::string> names, files_->List(directory_));
  for (const std::string& name : names) {
    const std::string path = directory_ + "/" + name;
    const auto is_it = [&](const format::Segment& segment) { return PathOf(segment) == path; };
    if (name.ends_with(kSegmentSuffix) && std::ranges::none_of(index_.segments, is_it)) {
      DM_RETURN_IF_ERROR(files_->Remove(path));
    }
  }
  return absl::OkStatus();
}

}  // namespace dormouse::journal
