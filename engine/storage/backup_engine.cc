#include "engine/storage/backup_engine.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/storage/rocks_env.h"
#include "rocksdb/db.h"
#include "rocksdb/utilities/backup_engine.h"

namespace dormouse::storage {
namespace {

struct OpenEngine {
  std::unique_ptr<rocksdb::Env> env;
  std::unique_ptr<rocksdb::BackupEngine> engine;
};

// `source` holds the database that is backed up.
absl::StatusOr<OpenEngine> OpenBackupEngine(const std::shared_ptr<io::FileSystem>& files,
                                            const std::string& directory,
                                            rocksdb::Env* source = nullptr) {
  OpenEngine open{NewRocksEnv(files), nullptr};
  rocksdb::BackupEngineOptions options(directory, open.env.get());
  options.backup_log_files = false;  // They are empty.
  rocksdb::BackupEngine* engine = nullptr;
  DM_RETURN_IF_ERROR(FromRocks(
      rocksdb::BackupEngine::Open(options, source != nullptr ? source : open.env.get(), &engine)));
  open.engine.reset(engine);
  return open;
}

absl::Status FromBackupEngine(const rocksdb::Status& status, uint64_t number,
                              const std::string& directory) {
  if (status.ok() || (status.IsIOError() && !status.IsPathNotFound())) return FromRocks(status);
  return MakeError(Error::kCorrupt,
                   absl::StrFormat("backup %d in %s, listed in its meta/%d, is damaged: %s", number,
                                   directory, number, status.ToString()));
}

}  // namespace

absl::StatusOr<BackupInfo> AddBackup(const std::shared_ptr<io::FileSystem>& files,
                                     const std::string& directory, const Database& database,
                                     const std::function<absl::Status()>& interruption) {
  DM_ASSIGN_OR_RETURN(const OpenEngine open,
                      OpenBackupEngine(files, directory, database.rocks().GetEnv()));
  rocksdb::CreateBackupOptions options;
  options.progress_callback = [&] {
    if (!interruption().ok()) open.engine->StopBackup();
  };
  rocksdb::BackupID number = 0;
  const rocksdb::Status status = open.engine->CreateNewBackup(options, &database.rocks(), &number);
  if (!status.ok()) DM_RETURN_IF_ERROR(interruption());
  DM_RETURN_IF_ERROR(FromRocks(status));
  // The engine syncs neither all of these nor, in every version, any with a care for the result.
  for (const std::string& part :
       {absl::StrFormat("/private/%d", number), std::string("/private"),
        std::string("/shared_checksum"), std::string("/meta"), std::string()}) {
    DM_RETURN_IF_ERROR(files->SyncDirectory(directory + part));
  }
  // It shares files with earlier ones, which may have been damaged since.
  DM_RETURN_IF_ERROR(FromBackupEngine(
      open.engine->VerifyBackup(number, /*verify_with_checksum=*/true), number, directory));
  rocksdb::BackupInfo info;
  DM_RETURN_IF_ERROR(FromRocks(open.engine->GetBackupInfo(number, &info)));
  return BackupInfo{number, absl::FromUnixSeconds(info.timestamp), info.size};
}

absl::Status KeepBackups(const std::shared_ptr<io::FileSystem>& files, const std::string& directory,
                         std::span<const uint64_t> numbers) {
  DM_ASSIGN_OR_RETURN(const OpenEngine open, OpenBackupEngine(files, directory));
  std::vector<rocksdb::BackupID> present;
  open.engine->GetCorruptedBackups(&present);
  std::vector<rocksdb::BackupInfo> whole;
  open.engine->GetBackupInfo(&whole);
  for (const rocksdb::BackupInfo& info : whole) present.push_back(info.backup_id);
  for (const rocksdb::BackupID number : present) {
    if (std::ranges::count(numbers, number) == 0)
      DM_RETURN_IF_ERROR(FromRocks(open.engine->DeleteBackup(number)));
  }
  return absl::OkStatus();
}

absl::Status RestoreBackup(const std::shared_ptr<io::FileSystem>& files,
                           const std::string& directory, uint64_t number, const std::string& to) {
  const std::unique_ptr<rocksdb::Env> env = NewRocksEnv(files);
  rocksdb::BackupEngineReadOnly* opened = nullptr;
  rocksdb::Status status = rocksdb::BackupEngineReadOnly::Open(
      rocksdb::BackupEngineOptions(directory), env.get(), &opened);
  const std::unique_ptr<rocksdb::BackupEngineReadOnly> engine(opened);
  const auto id = static_cast<rocksdb::BackupID>(number);
  if (status.ok()) status = engine->RestoreDBFromBackup(id, to, to);
  if (engine != nullptr && status.IsCorruption()) {
    // A failed restore does not say which file it was reading.
    rocksdb::Status verdict = engine->VerifyBackup(id, /*verify_with_checksum=*/true);
    if (!verdict.ok()) status = std::move(verdict);
  }
  return FromBackupEngine(status, number, directory);
}

}  // namespace dormouse::storage
