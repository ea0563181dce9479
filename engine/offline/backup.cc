#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/admin/backups.h"
#include "engine/offline/capture.h"
#include "engine/rules/validate.h"
#include "engine/storage/backup_engine.h"
#include "engine/store/directory.h"

namespace dormouse::offline {
namespace {

// Else a remote one would still hold what it held then, and could save over a state it never
// loaded.
absl::Status DropOwners(const Files& files, const std::string& path, const Capture& capture) {
  format::CatalogT catalog = capture.catalog();
  BuryOwners(catalog, capture.info().settings, Whose::kAll);
  DM_ASSIGN_OR_RETURN(const auto database,
                      storage::Database::Open(files, engine::DatabasePath(path), /*cache_bytes=*/0,
                                              storage::Use::kRead));
  database->Put(format::Family::kCatalog, format::kCatalogKey,
                format::EncodeCatalog(catalog).view());
  return database->Flush(database->position());
}

}  // namespace

absl::StatusOr<BackupInfo> Backup(const Files& files, const std::string& path,
                                  const std::string& directory, const BackupOptions& options) {
  DM_RETURN_IF_ERROR(
      rules::Validate(command::Backup{directory, options}, StoreSettings::Defaults()));
  DM_RETURN_IF_ERROR(engine::CheckStore(*files, path));
  DM_ASSIGN_OR_RETURN(auto backups, admin::Backups::OpenToAdd(files, directory));
  DM_ASSIGN_OR_RETURN(const auto capture, Capture::Take(files, path, *Clock::System()));
  DM_RETURN_IF_ERROR(capture->Flush());
  return backups.Add(capture->database(), capture->catalog().identity, options,
                     [] { return absl::OkStatus(); });
}

absl::StatusOr<BackupInfo> Restore(const Files& files, const std::string& directory,
                                   const std::string& path, std::optional<uint64_t> number,
                                   const Progress& progress) {
  DM_ASSIGN_OR_RETURN(const auto backups, admin::Backups::OpenToRestore(files, directory));
  DM_ASSIGN_OR_RETURN(const format::ListedBackup backup, backups.Find(number));
  DM_ASSIGN_OR_RETURN(const auto store, engine::NewStore::Begin(files, path, backup.position()));
  DM_RETURN_IF_ERROR(
      storage::RestoreBackup(files, directory, backup.number(), engine::DatabasePath(path)));

  const auto capture = Capture::Take(files, path, *Clock::System());
  const absl::StatusOr<Verification> verified =
      capture.ok() ? Verify(**capture, progress) : capture.status();
  if (ErrorOf(verified.status()) == Error::kCorrupt ||
      (verified.ok() && verified->fault_count > 0)) {
    return MakeError(
        Error::kCorrupt,
        absl::StrFormat(
            "backup %d in %s is of a damaged store: %s", backup.number(), directory,
            verified.ok() ? verified->faults.front() : std::string(verified.status().message())));
  }
  DM_RETURN_IF_ERROR(verified.status());
  DM_RETURN_IF_ERROR(DropOwners(files, path, **capture));
  DM_RETURN_IF_ERROR(store->Finish());
  return admin::Backups::Describe(backup);
}

}  // namespace dormouse::offline
