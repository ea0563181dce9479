#ifndef DORMOUSE_ENGINE_IO_MEMORY_FILE_SYSTEM_H_
#define DORMOUSE_ENGINE_IO_MEMORY_FILE_SYSTEM_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/io/file_system.h"

namespace dormouse::io {

// Files in memory, among which can be files that are open elsewhere. Those keep their contents and
// cannot be written, but here they can be renamed, replaced and removed. It has one user, so its
// locks and pins mean nothing, and any path's parents count as there.
class MemoryFileSystem final : public FileSystem {
 public:
  // `file` is open for reading.
  void Adopt(const std::string& path, std::unique_ptr<File> file);

  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override;
  absl::StatusOr<PathInfo> Stat(const std::string& path) override;
  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override;
  absl::Status MakeDirectory(const std::string& path) override;
  absl::Status Rename(const std::string& from, const std::string& to) override;
  absl::Status Remove(const std::string& path) override;
  absl::Status SyncDirectory(const std::string& directory) override;
  absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& path) override;
  absl::StatusOr<std::optional<int64_t>> LockHolder(const std::string& path) override;
  absl::StatusOr<uint64_t> FreeBytes(const std::string& path) override;

 private:
  absl::StatusOr<std::shared_ptr<File>> Find(const std::string& path);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<File>> entries_;  // Null for a directory.
};

}  // namespace dormouse::io

#endif  // DORMOUSE_ENGINE_IO_MEMORY_FILE_SYSTEM_H_
