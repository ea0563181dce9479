#include "engine/admin/backups.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/admin/version.h"
#include "engine/storage/backup_engine.h"
#include "format/framing.h"

namespace dormouse::admin {
namespace {

constexpr const char* kListName = "BACKUPS";

}  // namespace

absl::StatusOr<Backups> Backups::Open(std::shared_ptr<io::FileSystem> files,
                                      std::string directory) {
  Backups backups(std::move(files), std::move(directory));
  DM_RETURN_IF_ERROR(backups.ReadList());
  return backups;
}

absl::StatusOr<Backups> Backups::OpenToRestore(std::shared_ptr<io::FileSystem> files,
                                               std::string directory) {
  DM_ASSIGN_OR_RETURN(Backups backups, Open(std::move(files), std::move(directory)));
  DM_ASSIGN_OR_RETURN(backups.lock_, backups.files_->Lock(backups.directory_));
  DM_RETURN_IF_ERROR(backups.ReadList());
  return backups;
}

absl::StatusOr<Backups> Backups::OpenToAdd(std::shared_ptr<io::FileSystem> files,
                                           std::string directory) {
  Backups backups(std::move(files), std::move(directory));
  // First without the lock, so that the directory of an open store is not said to be in use.
  const absl::Status found = backups.ReadList();
  if (ErrorOf(found) != Error::kNotFound) DM_RETURN_IF_ERROR(found);
  DM_RETURN_IF_ERROR(backups.files_->MakeDirectory(backups.directory_));
  DM_ASSIGN_OR_RETURN(backups.lock_, backups.files_->Lock(backups.directory_));
  const absl::Status status = backups.ReadList();
  DM_RETURN_IF_ERROR(ErrorOf(status) == Error::kNotFound ? backups.WriteList() : status);
  DM_RETURN_IF_ERROR(backups.files_->SyncDirectory(backups.directory_ + "/.."));
  return backups;
}

absl::Status Backups::ReadList() {
  const std::string path = directory_ + "/" + kListName;
  const absl::StatusOr<std::string> bytes = ReadVersioned(*files_, path);
  if (ErrorOf(bytes.status()) == Error::kNotFound) {
    std::vector<std::string> names = files_->List(directory_).value_or(std::vector<std::string>());
    std::erase(names, "lost+found");
    std::erase(names, std::string(kListName) + ".tmp");
    if (names.empty()) return MakeError(Error::kNotFound, "there are no backups in " + directory_);
    if (std::ranges::count(names, "shared_checksum") > 0)
      return MakeError(Error::kCorrupt, path + " is missing");
    return MakeError(Error::kInvalid,
                     directory_ + " is not a directory of backups, and is not empty");
  }
  DM_RETURN_IF_ERROR(bytes.status());
  std::optional<format::BackupListT> list = format::DecodeBackupList(*bytes);
  if (!list) return MakeError(Error::kCorrupt, path + " is damaged");
  list_ = *std::move(list);
  return absl::OkStatus();
}

absl::Status Backups::WriteList() {
  return io::ReplaceFile(*files_, directory_, kListName, format::EncodeBackupList(list_));
}

absl::Status Backups::RemoveUnlisted() {
  std::vector<uint64_t> numbers;
  numbers.reserve(list_.backups.size());
  for (const format::ListedBackup& backup : list_.backups) numbers.push_back(backup.number());
  return storage::KeepBackups(files_, directory_, numbers);
}

BackupInfo Backups::Describe(const format::ListedBackup& backup) {
  return {backup.number(), absl::FromUnixMicros(backup.taken()), backup.bytes()};
}

std::vector<BackupInfo> Backups::List() const {
  std::vector<BackupInfo> infos(list_.backups.size());
  std::ranges::transform(list_.backups, infos.begin(), Describe);
  return infos;
}

absl::StatusOr<format::ListedBackup> Backups::Find(std::optional<uint64_t> number) const {
  if (list_.backups.empty())
    return MakeError(Error::kNotFound, "there are no backups in " + directory_);
  if (!number) return list_.backups.back();
  const auto found = std::ranges::find(list_.backups, *number, &format::ListedBackup::number);
  if (found != list_.backups.end()) return *found;
  return MakeError(Error::kNotFound,
                   absl::StrFormat("there is no backup %d in %s", *number, directory_));
}

absl::StatusOr<BackupInfo> Backups::Add(const storage::Database& database, uint64_t identity,
                                        const BackupOptions& options,
                                        const std::function<absl::Status()>& interruption) {
  if (!list_.backups.empty() && list_.identity != identity) {
    return MakeError(Error::kInvalid,
                     directory_ + " has the backups of another store: give each its own directory");
  }
  list_.identity = identity;
  // Or a backup that cannot be restored might displace the last that can.
  DM_RETURN_IF_ERROR(database.VerifyChecksums());
  // What a crash or a failure left may not be durable, so the new backup must share none of it.
  DM_RETURN_IF_ERROR(files_->SyncDirectory(directory_));
  DM_RETURN_IF_ERROR(RemoveUnlisted());
  DM_ASSIGN_OR_RETURN(const BackupInfo info,
                      storage::AddBackup(files_, directory_, database, interruption));
  auto& backups = list_.backups;
  // The engine gives a number again if that backup's own list of files has gone.
  std::erase_if(backups,
                [&](const format::ListedBackup& old) { return old.number() == info.number; });
  backups.emplace_back(info.number, absl::ToUnixMicros(info.taken), info.bytes,
                       database.position());
  const size_t dropped =
      backups.size() - std::min(backups.size(), options.keep.value_or(backups.size()));
  backups.erase(backups.begin(), backups.begin() + static_cast<ptrdiff_t>(dropped));
  DM_RETURN_IF_ERROR(WriteList());
  if (dropped > 0) RemoveUnlisted().IgnoreError();  // The next backup will do it.
  return info;
}

}  // namespace dormouse::admin
