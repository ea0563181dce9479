// The files under the journal and under RocksDB. Tests put a faulty one here.

#ifndef DORMOUSE_ENGINE_IO_FILE_SYSTEM_H_
#define DORMOUSE_ENGINE_IO_FILE_SYSTEM_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace dormouse::io {

// Every error names its path, and is `not_found` (no such path), `no_space` (disk or quota),
// `in_use` (from Lock) or `io_error`. Everything is thread-safe.

// An open file. It outlives the removal or renaming of its path.
class File {
 public:
  virtual ~File() = default;

  // Fills `buffer`, or as much of it as the file has. Returns the count.
  virtual absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> buffer) = 0;
  // Hands all of `bytes` to the kernel. After an error, any part of them may have been written.
  virtual absl::Status Write(uint64_t offset, std::string_view bytes) = 0;
  // Makes the contents and the size durable, but not the name.
  virtual absl::Status Sync() = 0;
  virtual absl::StatusOr<uint64_t> Size() = 0;
  virtual absl::Status Truncate(uint64_t size) = 0;
  // Grows the file with zeros to at least `size`, and sets its space aside on the disk.
  virtual absl::Status Allocate(uint64_t size) = 0;

  // A pin tells other openings of the file, in any process, that it is being read. It changes and
  // prevents nothing, and lasts until this File is destroyed.
  virtual absl::Status Pin() = 0;
  virtual absl::StatusOr<bool> IsPinnedElsewhere() = 0;
};

// Held until destroyed, or until the process ends.
class FileLock {
 public:
  virtual ~FileLock() = default;
};

enum class OpenMode : uint8_t {
  kRead,
  kWrite,   // Read and write a file that exists.
  kCreate,  // Read and write an empty file, replacing the contents of any that exists.
};

struct PathInfo {
  bool is_directory = false;
  uint64_t size = 0;
};

// New files and directories are private to their user.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) = 0;
  virtual absl::StatusOr<PathInfo> Stat(const std::string& path) = 0;
  // The names in a directory, without "." and "..", in any order.
  virtual absl::StatusOr<std::vector<std::string>> List(const std::string& directory) = 0;
  // OK if it exists. Its parent must.
  virtual absl::Status MakeDirectory(const std::string& path) = 0;
  // Atomically replaces the file `to`.
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  // A file, or an empty directory.
  virtual absl::Status Remove(const std::string& path) = 0;
  // Makes the creations, renamings and removals in `directory` durable.
  virtual absl::Status SyncDirectory(const std::string& directory) = 0;
  // Locks a file or directory that exists, and changes nothing in it. `in_use` at once if it is
  // locked already, by this process or another.
  virtual absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& path) = 0;
  // The process that has `path` locked, by its id in its own namespace. Takes no lock.
  virtual absl::StatusOr<std::optional<int64_t>> LockHolder(const std::string& path) = 0;
  // What this user may still write to the disk that holds `path`.
  virtual absl::StatusOr<uint64_t> FreeBytes(const std::string& path) = 0;
};

std::shared_ptr<FileSystem> PosixFileSystem();

absl::StatusOr<std::string> ReadWholeFile(FileSystem& files, const std::string& path);

// The sizes of the files directly in `directory`. One that cannot be found counts for nothing.
uint64_t BytesIn(FileSystem& files, const std::string& directory);

// Gives `directory`/`name` these contents durably, by way of `name`.tmp. After a crash it has the
// old ones or the new.
absl::Status ReplaceFile(FileSystem& files, const std::string& directory, std::string_view name,
                         std::string_view contents);

}  // namespace dormouse::io

#endif  // DORMOUSE_ENGINE_IO_FILE_SYSTEM_H_
