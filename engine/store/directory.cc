#include "engine/store/directory.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/admin/version.h"
#include "engine/journal/segments.h"
#include "engine/storage/database.h"
#include "engine/store/worker.h"
#include "format/version.h"

namespace dormouse::engine {
namespace {

constexpr const char* kFormatName = "FORMAT";
// Written first, and renamed last. While it is there, the directory holds no store.
constexpr const char* kUnfinishedName = "FORMAT.new";

std::string PathIn(const std::string& directory, std::string_view name) {
  return absl::StrFormat("%s/%s", directory, name);
}

absl::Status NoStore(const std::string& path) {
  return MakeError(Error::kNotFound, "there is no store at " + path);
}

absl::Status CheckIsDirectory(io::FileSystem& files, const std::string& path) {
  if (path.empty()) return MakeError(Error::kInvalid, "the store's path is empty");
  const auto info = files.Stat(path);
  if (!info.ok()) return ErrorOf(info.status()) == Error::kNotFound ? NoStore(path) : info.status();
  return info->is_directory ? absl::OkStatus()
                            : MakeError(Error::kInvalid, path + " is not a directory");
}

// Of the files in the database's directory and the journal's.
bool IsOurs(std::string name) {
  constexpr std::array kShapes{"CURRENT", "CURRENT.tmp", "IDENTITY", "INDEX",          "INDEX.tmp",
                               "LOCK",    "MANIFEST-",   "OPTIONS-", "OPTIONS-.dbtmp", ".dbtmp",
                               ".log",    ".scratch",    ".sst"};
  std::erase_if(name, absl::ascii_isdigit);
  return std::ranges::count(kShapes, name) > 0;
}

absl::Status UnlessAbsent(const absl::Status& status) {
  return ErrorOf(status) == Error::kNotFound ? absl::OkStatus() : status;
}

// All but the file that marks it unfinished. Adds to `left` what is not ours in its subdirectories.
absl::Status RemoveContents(io::FileSystem& files, const std::string& path,
                            std::vector<std::string>& left) {
  for (const std::string& directory : {DatabasePath(path), JournalPath(path)}) {
    const auto names = files.List(directory);
    DM_RETURN_IF_ERROR(UnlessAbsent(names.status()));
    if (!names.ok()) continue;
    const size_t left_before = left.size();
    for (const std::string& name : *names) {
      if (IsOurs(name)) {
        DM_RETURN_IF_ERROR(files.Remove(PathIn(directory, name)));
      } else {
        left.push_back(PathIn(directory, name));
      }
    }
    if (left.size() == left_before) DM_RETURN_IF_ERROR(files.Remove(directory));
  }
  return UnlessAbsent(files.Remove(ReservePath(path)));
}

absl::Status RemoveUnfinished(io::FileSystem& files, const std::string& path,
                              std::vector<std::string>& left) {
  DM_RETURN_IF_ERROR(
      UnlessAbsent(files.Rename(PathIn(path, kFormatName), PathIn(path, kUnfinishedName))));
  DM_RETURN_IF_ERROR(files.SyncDirectory(path));
  DM_RETURN_IF_ERROR(RemoveContents(files, path, left));
  return UnlessAbsent(files.Remove(PathIn(path, kUnfinishedName)));
}

absl::Status BeginStore(io::FileSystem& files, const std::string& path, format::Position position) {
  DM_ASSIGN_OR_RETURN(const auto file,
                      files.Open(PathIn(path, kUnfinishedName), io::OpenMode::kCreate));
  DM_RETURN_IF_ERROR(file->Write(0, format::EncodeVersion()));
  DM_RETURN_IF_ERROR(file->Sync());
  DM_RETURN_IF_ERROR(files.SyncDirectory(path));
  std::vector<std::string> left;
  DM_RETURN_IF_ERROR(RemoveContents(files, path, left));  // Of an earlier try.
  DM_RETURN_IF_ERROR(files.MakeDirectory(DatabasePath(path)));
  return journal::Segments::Create(files, JournalPath(path), position);
}

absl::Status FinishStore(io::FileSystem& files, const std::string& path) {
  for (const std::string& directory : {DatabasePath(path), path, path + "/.."}) {
    DM_RETURN_IF_ERROR(files.SyncDirectory(directory));
  }
  DM_RETURN_IF_ERROR(files.Rename(PathIn(path, kUnfinishedName), PathIn(path, kFormatName)));
  return files.SyncDirectory(path);
}

absl::StatusOr<std::unique_ptr<io::FileLock>> LockAfterGuest(io::FileSystem& files,
                                                             const std::string& path,
                                                             absl::Duration patience) {
  const absl::Duration give_up = RealNow() + patience;
  auto lock = files.Lock(path);
  // The last try follows the last look, since the guest may have left in between.
  for (bool waits = true; waits && ErrorOf(lock.status()) == Error::kInUse;) {
    waits = RealNow() < give_up && files.LockHolder(JournalPath(path)).value_or(std::nullopt);
    if (waits) absl::SleepFor(absl::Milliseconds(5));
    lock = files.Lock(path);
  }
  return lock;
}

struct GuestLock final : io::FileLock {
  std::unique_ptr<io::FileLock> journal;
  std::unique_ptr<io::FileLock> store;
};

}  // namespace

absl::Status CheckStore(io::FileSystem& files, const std::string& path) {
  DM_RETURN_IF_ERROR(CheckIsDirectory(files, path));
  DM_ASSIGN_OR_RETURN(std::vector<std::string> names, files.List(path));
  std::erase(names, "lost+found");  // The store may have a file system to itself.
  const auto has = [&](const char* name) { return std::ranges::count(names, name) > 0; };
  const std::string file = PathIn(path, kFormatName);
  if (has(kFormatName)) return admin::ReadVersioned(files, file).status();
  if (names.empty() || has(kUnfinishedName)) return NoStore(path);
  if (has("db") && has("journal")) return MakeError(Error::kCorrupt, file + " is missing");
  return MakeError(Error::kInvalid, path + " is not a store, and is not empty");
}

absl::Status CheckDamagedStore(io::FileSystem& files, const std::string& path) {
  const absl::Status status = CheckStore(files, path);
  const bool has_index = files.Stat(PathIn(JournalPath(path), journal::kIndexName)).ok();
  return ErrorOf(status) == Error::kCorrupt && has_index ? absl::OkStatus() : status;
}

absl::StatusOr<std::unique_ptr<io::FileLock>> OpenDirectory(
    const std::shared_ptr<io::FileSystem>& files, const std::string& path, bool create,
    absl::Duration patience) {
  absl::Status status = CheckIsDirectory(*files, path);
  DM_RETURN_IF_ERROR(create && ErrorOf(status) == Error::kNotFound ? files->MakeDirectory(path)
                                                                   : status);
  DM_ASSIGN_OR_RETURN(auto lock, LockAfterGuest(*files, path, patience));
  status = CheckStore(*files, path);
  if (create && ErrorOf(status) == Error::kNotFound) {
    DM_RETURN_IF_ERROR(BeginStore(*files, path, /*position=*/0));
    DM_RETURN_IF_ERROR(storage::Database::Create(files, DatabasePath(path)));
    DM_RETURN_IF_ERROR(FinishStore(*files, path));
    return lock;
  }
  DM_RETURN_IF_ERROR(status);
  DM_RETURN_IF_ERROR(files->SyncDirectory(path));  // Whoever finished it may have died before this.
  return lock;
}

absl::StatusOr<std::unique_ptr<io::FileLock>> OpenDirectoryAsGuest(
    const std::shared_ptr<io::FileSystem>& files, const std::string& path) {
  DM_RETURN_IF_ERROR(CheckStore(*files, path));
  auto lock = std::make_unique<GuestLock>();
  DM_ASSIGN_OR_RETURN(lock->journal, files->Lock(JournalPath(path)));
  DM_ASSIGN_OR_RETURN(lock->store, OpenDirectory(files, path, /*create=*/false));
  return lock;
}

absl::StatusOr<std::unique_ptr<NewStore>> NewStore::Begin(std::shared_ptr<io::FileSystem> files,
                                                          std::string path,
                                                          format::Position position) {
  std::unique_ptr<NewStore> store(new NewStore(std::move(files), std::move(path)));
  io::FileSystem& disk = *store->files_;
  const absl::Status status = CheckIsDirectory(disk, store->path_);
  store->made_directory_ = ErrorOf(status) == Error::kNotFound;
  DM_RETURN_IF_ERROR(store->made_directory_ ? disk.MakeDirectory(store->path_) : status);
  DM_ASSIGN_OR_RETURN(store->lock_, disk.Lock(store->path_));
  absl::Status found = CheckStore(disk, store->path_);
  if (ErrorOf(found) == Error::kIoError) return found;
  if (ErrorOf(found) != Error::kNotFound) {
    return MakeError(Error::kAlreadyExists,
                     store->path_ + (found.ok() ? " holds a store already" : " is not empty"));
  }
  store->unfinished_ = true;
  DM_RETURN_IF_ERROR(BeginStore(disk, store->path_, position));
  return store;
}

NewStore::~NewStore() {
  if (!unfinished_) return;
  std::vector<std::string> left;
  RemoveUnfinished(*files_, path_, left).IgnoreError();  // What stays is no store.
  if (made_directory_) files_->Remove(path_).IgnoreError();
}

absl::Status NewStore::Finish() {
  DM_RETURN_IF_ERROR(FinishStore(*files_, path_));
  unfinished_ = false;
  lock_.reset();
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> DestroyStore(io::FileSystem& files,
                                                      const std::string& path) {
  DM_RETURN_IF_ERROR(CheckIsDirectory(files, path));
  DM_ASSIGN_OR_RETURN(const auto lock, files.Lock(path));
  if (!files.Stat(PathIn(path, kUnfinishedName)).ok())
    DM_RETURN_IF_ERROR(CheckDamagedStore(files, path));
  std::vector<std::string> left;
  DM_RETURN_IF_ERROR(UnlessAbsent(files.Remove(PathIn(path, "socket"))));  // A killed server's.
  DM_RETURN_IF_ERROR(RemoveUnfinished(files, path, left));
  DM_ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(path));
  for (const std::string& name : names) {
    if (name != "db" && name != "journal") left.push_back(PathIn(path, name));
  }
  if (names.empty() && !files.Remove(path).ok()) left.push_back(path);  // A mount point, perhaps.
  std::ranges::sort(left);
  return left;
}

DiskUse MeasureStore(io::FileSystem& files, const std::string& path) {
  const uint64_t journal = io::BytesIn(files, JournalPath(path));
  return {journal + io::BytesIn(files, DatabasePath(path)) + io::BytesIn(files, path), journal};
}

}  // namespace dormouse::engine
