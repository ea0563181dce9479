#include "dormouse/admin.h"

#include "dormouse/status_macros.h"
#include "engine/admin/backups.h"
#include "engine/offline/offline.h"
#include "engine/rules/validate.h"
#include "engine/store/directory.h"

namespace dormouse {

using io::PosixFileSystem;

absl::StatusOr<std::unique_ptr<Reader>> Reader::Open(const std::string& path, Clock& clock) {
  DM_ASSIGN_OR_RETURN(auto capture, offline::CaptureStore(PosixFileSystem(), path, clock));
  return offline::ReaderOf(std::move(capture));
}

absl::StatusOr<std::optional<int64_t>> OpenInProcess(const std::string& path) {
  DM_RETURN_IF_ERROR(engine::CheckStore(*PosixFileSystem(), path));
  return PosixFileSystem()->LockHolder(path);
}

absl::StatusOr<std::unique_ptr<Loader>> Loader::Create(const std::string& path,
                                                       const StoreSettings& settings) {
  return offline::CreateLoader(PosixFileSystem(), path, settings);
}

absl::Status Loader::Check(const Entry& entry) { return rules::Validate(entry); }

absl::StatusOr<Verification> Verify(const std::string& path, const Progress& progress) {
  return offline::Verify(PosixFileSystem(), path, *Clock::System(), progress);
}

absl::StatusOr<Salvage> Repair(const std::string& path, const std::string& to,
                               const std::function<void(const Loss&)>& on_loss,
                               const Progress& progress) {
  return offline::Repair(PosixFileSystem(), path, to, *Clock::System(), on_loss, progress);
}

absl::StatusOr<BackupInfo> Backup(const std::string& path, const std::string& directory,
                                  const BackupOptions& options) {
  return offline::Backup(PosixFileSystem(), path, directory, options);
}

absl::StatusOr<std::vector<BackupInfo>> ListBackups(const std::string& directory) {
  DM_ASSIGN_OR_RETURN(const auto backups, admin::Backups::Open(PosixFileSystem(), directory));
  return backups.List();
}

absl::StatusOr<BackupInfo> Restore(const std::string& directory, const std::string& path,
                                   std::optional<uint64_t> number, const Progress& progress) {
  return offline::Restore(PosixFileSystem(), directory, path, number, progress);
}

absl::Status Compact(const std::string& path) { return offline::Compact(PosixFileSystem(), path); }

absl::StatusOr<std::vector<std::string>> Destroy(const std::string& path) {
  return engine::DestroyStore(*PosixFileSystem(), path);
}

}  // namespace dormouse
