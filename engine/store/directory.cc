#include "engine/store/directory.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/journal/segments.h"
#include "engine/storage/database.h"
#include "format/version.h"

namespace dormouse::engine {
namespace {

constexpr const char* kFormatName = "FORMAT";
// Written first, and renamed last. While it is there, the store has never been opened.
constexpr const char* kUnfinishedName = "FORMAT.new";

absl::Status CheckFormat(io::FileSystem& files, const std::string& file) {
  DM_ASSIGN_OR_RETURN(const std::string text, io::ReadWholeFile(files, file));
  const std::optional<uint32_t> version = format::DecodeVersion(text);
  if (!version) return MakeError(Error::kCorrupt, file + " is damaged, or is not a store's");
  if (*version <= format::kVersion) return absl::OkStatus();
  return MakeError(Error::kNewerFormat,
                   absl::StrFormat("%s says format %d, and this release reads up to format %d",
                                   file, *version, format::kVersion));
}

absl::Status MakeEmptyDirectory(io::FileSystem& files, const std::string& path) {
  DM_RETURN_IF_ERROR(files.MakeDirectory(path));
  DM_ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(path));
  for (const std::string& name : names)
    DM_RETURN_IF_ERROR(files.Remove(absl::StrFormat("%s/%s", path, name)));
  return absl::OkStatus();
}

absl::Status Create(const std::shared_ptr<io::FileSystem>& files, const std::string& path) {
  const std::string unfinished = path + "/" + kUnfinishedName;
  DM_ASSIGN_OR_RETURN(const auto file, files->Open(unfinished, io::OpenMode::kCreate));
  DM_RETURN_IF_ERROR(file->Write(0, format::EncodeVersion()));
  DM_RETURN_IF_ERROR(file->Sync());
  DM_RETURN_IF_ERROR(files->SyncDirectory(path));

  DM_RETURN_IF_ERROR(MakeEmptyDirectory(*files, DatabasePath(path)));
  DM_RETURN_IF_ERROR(storage::Database::Create(files, DatabasePath(path)));
  DM_RETURN_IF_ERROR(journal::Segments::Create(*files, JournalPath(path)));
  DM_RETURN_IF_ERROR(files->SyncDirectory(path));
  DM_RETURN_IF_ERROR(files->SyncDirectory(path + "/.."));
  return files->Rename(unfinished, path + "/" + kFormatName);
}

absl::Status NoStore(const std::string& path) {
  return MakeError(Error::kNotFound, "there is no store at " + path);
}

}  // namespace

absl::StatusOr<std::unique_ptr<io::FileLock>> OpenDirectory(
    const std::shared_ptr<io::FileSystem>& files, const std::string& path, bool create) {
  if (path.empty()) return MakeError(Error::kInvalid, "the store's path is empty");
  if (const auto info = files->Stat(path); info.ok()) {
    if (!info->is_directory) return MakeError(Error::kInvalid, path + " is not a directory");
  } else if (ErrorOf(info.status()) != Error::kNotFound) {
    return info.status();
  } else {
    DM_RETURN_IF_ERROR(create ? files->MakeDirectory(path) : NoStore(path));
  }
  DM_ASSIGN_OR_RETURN(auto lock, files->Lock(path));

  DM_ASSIGN_OR_RETURN(std::vector<std::string> names, files->List(path));
  std::erase(names, "lost+found");  // The store may have a file system to itself.
  const auto has = [&](const char* name) { return std::ranges::count(names, name) > 0; };
  if (has(kFormatName)) {
    DM_RETURN_IF_ERROR(CheckFormat(*files, path + "/" + kFormatName));
  } else if (names.empty() || has(kUnfinishedName)) {
    DM_RETURN_IF_ERROR(create ? Create(files, path) : NoStore(path));
  } else if (has("db") && has("journal")) {
    return MakeError(Error::kCorrupt, absl::StrFormat("%s/%s is missing", path, kFormatName));
  } else {
    return MakeError(Error::kInvalid, path + " is not a store, and is not empty");
  }
  // Also when it was there already: whoever renamed it may have died before this.
  DM_RETURN_IF_ERROR(files->SyncDirectory(path));
  return lock;
}

}  // namespace dormouse::engine
