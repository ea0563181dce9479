#ifndef DORMOUSE_ENGINE_ADMIN_BACKUPS_H_
#define DORMOUSE_ENGINE_ADMIN_BACKUPS_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "dormouse/backup.h"
#include "engine/io/file_system.h"
#include "engine/storage/database.h"

namespace dormouse::admin {

// A directory of backups. Its file BACKUPS lists those that count. Without that, the latest backup
// being damaged could not be told from its never having been finished.
class Backups {
 public:
  // Takes no lock, and so is good only for List.
  static absl::StatusOr<Backups> Open(std::shared_ptr<io::FileSystem> files, std::string directory);
  static absl::StatusOr<Backups> OpenToRestore(std::shared_ptr<io::FileSystem> files,
                                               std::string directory);
  // Makes it if it is absent or empty.
  static absl::StatusOr<Backups> OpenToAdd(std::shared_ptr<io::FileSystem> files,
                                           std::string directory);

  std::vector<BackupInfo> List() const;
  // The latest, if `number` is none.
  absl::StatusOr<format::ListedBackup> Find(std::optional<uint64_t> number) const;
  static BackupInfo Describe(const format::ListedBackup& backup);

  // All of `database` has been flushed. `identity` is its catalog's, and `interruption` is as for
  // storage::AddBackup.
  absl::StatusOr<BackupInfo> Add(const storage::Database& database, uint64_t identity,
                                 const BackupOptions& options,
                                 const std::function<absl::Status()>& interruption);

 private:
  Backups(std::shared_ptr<io::FileSystem> files, std::string directory)
      : files_(std::move(files)), directory_(std::move(directory)) {}

  absl::Status ReadList();
  absl::Status WriteList();
  absl::Status RemoveUnlisted();

  std::shared_ptr<io::FileSystem> files_;
  std::string directory_;
  std::unique_ptr<io::FileLock> lock_;
  format::BackupListT list_;
};

}  // namespace dormouse::admin

#endif  // DORMOUSE_ENGINE_ADMIN_BACKUPS_H_
