// RocksDB's backup engine, on our file system.

#ifndef DORMOUSE_ENGINE_STORAGE_BACKUP_ENGINE_H_
#define DORMOUSE_ENGINE_STORAGE_BACKUP_ENGINE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/backup.h"
#include "engine/io/file_system.h"
#include "engine/storage/database.h"

namespace dormouse::storage {

// Copies what `database` has flushed, durably. Gives up with whatever `interruption` returns,
// unless that is OK.
absl::StatusOr<BackupInfo> AddBackup(const std::shared_ptr<io::FileSystem>& files,
                                     const std::string& directory, const Database& database,
                                     const std::function<absl::Status()>& interruption);

// Removes all other backups, whole or not, and the files that only they need.
absl::Status KeepBackups(const std::shared_ptr<io::FileSystem>& files, const std::string& directory,
                         std::span<const uint64_t> numbers);

// Checks each file as it copies it into the empty directory `to`, and syncs it.
absl::Status RestoreBackup(const std::shared_ptr<io::FileSystem>& files,
                           const std::string& directory, uint64_t number, const std::string& to);

}  // namespace dormouse::storage

#endif  // DORMOUSE_ENGINE_STORAGE_BACKUP_ENGINE_H_
