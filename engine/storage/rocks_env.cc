#include "engine/storage/rocks_env.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "rocksdb/env.h"
#include "rocksdb/file_system.h"
#include "rocksdb/version.h"

namespace dormouse::storage {
namespace {

using io::OpenMode;
using rocksdb::FileOptions;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using rocksdb::Slice;
using Debug = rocksdb::IODebugContext;

IOStatus ToRocks(const absl::Status& status) {
  if (status.ok()) return IOStatus::OK();
  const Slice message(status.message().data(), status.message().size());
  const auto error = ErrorOf(status);
  if (error == Error::kNotFound) return IOStatus::PathNotFound(message);
  if (error != Error::kNoSpace) return IOStatus::IOError(message);
  IOStatus full = IOStatus::NoSpace(message);
  full.SetRetryable(true);  // As RocksDB's own file system marks it.
  return full;
}

// FileExists and GetChildren report a missing path as NotFound, and all else as PathNotFound.
IOStatus ToRocksLookup(const absl::Status& status) {
  if (ErrorOf(status) != Error::kNotFound) return ToRocks(status);
  return IOStatus::NotFound(std::string(status.message()));
}

IOStatus ReadAt(io::File& file, uint64_t offset, std::span<char> scratch, Slice* result) {
  const auto count = file.Read(offset, scratch);
  *result = Slice(scratch.data(), count.value_or(0));
  return ToRocks(count.status());
}

class SequentialFile final : public rocksdb::FSSequentialFile {
 public:
  explicit SequentialFile(std::unique_ptr<io::File> file) : file_(std::move(file)) {}

  IOStatus Read(size_t size, const IOOptions&, Slice* result, char* scratch, Debug*) override {
    IOStatus status = ReadAt(*file_, offset_, {scratch, size}, result);
    offset_ += result->size();
    return status;
  }

  IOStatus Skip(uint64_t size) override {
    offset_ += size;
    return IOStatus::OK();
  }

 private:
  const std::unique_ptr<io::File> file_;
  uint64_t offset_ = 0;
};

class RandomAccessFile final : public rocksdb::FSRandomAccessFile {
 public:
  explicit RandomAccessFile(std::unique_ptr<io::File> file) : file_(std::move(file)) {}

  IOStatus Read(uint64_t offset, size_t size, const IOOptions&, Slice* result, char* scratch,
                Debug*) const override {
    return ReadAt(*file_, offset, {scratch, size}, result);
  }

 private:
  const std::unique_ptr<io::File> file_;
};

// Unbuffered, since RocksDB buffers above it.
class WritableFile final : public rocksdb::FSWritableFile {
 public:
  WritableFile(std::unique_ptr<io::File> file, std::function<bool()> wait_for_space)
      : file_(std::move(file)), wait_for_space_(std::move(wait_for_space)) {}

  using FSWritableFile::Append;
  IOStatus Append(const Slice& bytes, const IOOptions&, Debug*) override {
    // A compaction can fail without harm, and gives back its space when it does.
    const bool compacting = GetIOPriority() == rocksdb::Env::IO_LOW;
    absl::Status status;
    do {
      status = file_->Write(size_, {bytes.data(), bytes.size()});
    } while (!compacting && ErrorOf(status) == Error::kNoSpace && wait_for_space_());
    if (status.ok()) size_ += bytes.size();
    return ToRocks(status);
  }

  IOStatus Truncate(uint64_t size, const IOOptions&, Debug*) override {
    const absl::Status status = file_->Truncate(size);
    if (status.ok()) size_ = size;
    return ToRocks(status);
  }

  IOStatus Sync(const IOOptions&, Debug*) override { return ToRocks(file_->Sync()); }
  IOStatus Flush(const IOOptions&, Debug*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, Debug*) override { return IOStatus::OK(); }
  uint64_t GetFileSize(const IOOptions&, Debug*) override { return size_; }

 private:
  const std::unique_ptr<io::File> file_;
  const std::function<bool()> wait_for_space_;
  uint64_t size_ = 0;
};

class Directory final : public rocksdb::FSDirectory {
 public:
  Directory(std::shared_ptr<io::FileSystem> files, std::string path)
      : files_(std::move(files)), path_(std::move(path)) {}

  IOStatus Fsync(const IOOptions&, Debug*) override {
    return ToRocks(files_->SyncDirectory(path_));
  }
  IOStatus Close(const IOOptions&, Debug*) override { return IOStatus::OK(); }

 private:
  const std::shared_ptr<io::FileSystem> files_;
  const std::string path_;
};

struct HeldLock final : rocksdb::FileLock {
  explicit HeldLock(std::unique_ptr<io::FileLock> held) : lock(std::move(held)) {}
  std::unique_ptr<io::FileLock> lock;
};

// Not a FileSystemWrapper: whatever is not overridden here is built on these calls or answers
// NotSupported, and so cannot reach the real disk.
class RocksFileSystem final : public rocksdb::FileSystem {
 public:
  RocksFileSystem(std::shared_ptr<io::FileSystem> files, std::function<bool()> wait_for_space)
      : files_(std::move(files)), wait_for_space_(std::move(wait_for_space)) {}

  const char* Name() const override { return "DormouseFileSystem"; }

  IOStatus NewSequentialFile(const std::string& path, const FileOptions&,
                             std::unique_ptr<rocksdb::FSSequentialFile>* result, Debug*) override {
    return ToRocks(Open<SequentialFile>(path, OpenMode::kRead, result));
  }

  IOStatus NewRandomAccessFile(const std::string& path, const FileOptions&,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* result,
                               Debug*) override {
    return ToRocks(Open<RandomAccessFile>(path, OpenMode::kRead, result));
  }

  IOStatus NewWritableFile(const std::string& path, const FileOptions&,
                           std::unique_ptr<rocksdb::FSWritableFile>* result, Debug*) override {
#if ROCKSDB_MAJOR < 10
    // Nothing reads this file, and writing it is half the time of opening. Later versions insist.
    if (path.substr(path.rfind('/') + 1).starts_with("OPTIONS-")) return IOStatus::NotSupported();
#endif
    auto file = files_->Open(path, OpenMode::kCreate);
    while (ErrorOf(file.status()) == Error::kNoSpace && wait_for_space_())
      file = files_->Open(path, OpenMode::kCreate);
    if (!file.ok()) return ToRocks(file.status());
    *result = std::make_unique<WritableFile>(*std::move(file), wait_for_space_);
    return IOStatus::OK();
  }

  IOStatus NewDirectory(const std::string& path, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* result, Debug*) override {
    const auto info = files_->Stat(path);
    if (info.ok()) *result = std::make_unique<Directory>(files_, path);
    return ToRocks(info.status());
  }

  IOStatus FileExists(const std::string& path, const IOOptions&, Debug*) override {
    return ToRocksLookup(files_->Stat(path).status());
  }

  IOStatus GetChildren(const std::string& directory, const IOOptions&,
                       std::vector<std::string>* result, Debug*) override {
    const auto names = files_->List(directory);
    *result = names.value_or(std::vector<std::string>());
    return ToRocksLookup(names.status());
  }

  IOStatus GetFileSize(const std::string& path, const IOOptions&, uint64_t* size, Debug*) override {
    const auto info = files_->Stat(path);
    *size = info.ok() ? info->size : 0;
    return ToRocks(info.status());
  }

  IOStatus IsDirectory(const std::string& path, const IOOptions&, bool* result, Debug*) override {
    const auto info = files_->Stat(path);
    if (result != nullptr) *result = info.ok() && info->is_directory;
    return ToRocks(info.status());
  }

  IOStatus GetFreeSpace(const std::string& path, const IOOptions&, uint64_t* size,
                        Debug*) override {
    const auto bytes = files_->FreeBytes(path);
    *size = bytes.value_or(0);
    return ToRocks(bytes.status());
  }

  IOStatus CreateDir(const std::string& path, const IOOptions&, Debug*) override {
    if (files_->Stat(path).ok()) return IOStatus::IOError(path, "exists already");
    return ToRocks(files_->MakeDirectory(path));
  }

  IOStatus CreateDirIfMissing(const std::string& path, const IOOptions&, Debug*) override {
    return ToRocks(files_->MakeDirectory(path));
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions&, Debug*) override {
    // If it cannot read a table that it is about to list, RocksDB 7.8 takes the MANIFEST that it
    // had yet to write for the live one, and goes on to delete the only one there is.
    const std::filesystem::path file(path);
    const std::string name = file.filename();
    // A backup's copy, in a directory named by its number, must go with that backup.
    const bool of_backup =
        std::ranges::all_of(file.parent_path().filename().string(), absl::ascii_isdigit);
    if (name.starts_with("MANIFEST-") && !of_backup) {
      const auto current = io::ReadWholeFile(*files_, file.parent_path() / "CURRENT");
      if (!current.ok() && ErrorOf(current.status()) != Error::kNotFound)
        return ToRocks(current.status());
      if (current.ok() && *current == name + "\n") return IOStatus::IOError(path + " is in use");
    }
    return ToRocks(files_->Remove(path));
  }

  IOStatus DeleteDir(const std::string& path, const IOOptions&, Debug*) override {
    return ToRocks(files_->Remove(path));
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions&,
                      Debug*) override {
    return ToRocks(files_->Rename(from, to));
  }

  IOStatus LockFile(const std::string& path, const IOOptions&, rocksdb::FileLock** result,
                    Debug*) override {
    *result = nullptr;
    if (const auto file = files_->Open(path, OpenMode::kCreate); !file.ok()) {
      return ToRocks(file.status());
    }
    auto lock = files_->Lock(path);
    if (!lock.ok()) return ToRocks(lock.status());
    *result = new HeldLock(*std::move(lock));
    return IOStatus::OK();
  }

  IOStatus UnlockFile(rocksdb::FileLock* lock, const IOOptions&, Debug*) override {
    delete lock;
    return IOStatus::OK();
  }

  // RocksDB uses the answer only to name its info log.
  IOStatus GetAbsolutePath(const std::string& path, const IOOptions&, std::string* result,
                           Debug*) override {
    *result = path;
    return IOStatus::OK();
  }

  IOStatus GetFileModificationTime(const std::string& path, const IOOptions&, uint64_t*,
                                   Debug*) override {
    return IOStatus::NotSupported("GetFileModificationTime", path);
  }

  IOStatus GetTestDirectory(const IOOptions&, std::string*, Debug*) override {
    return IOStatus::NotSupported("GetTestDirectory");
  }

 private:
  template <class Adapter, class Interface>
  absl::Status Open(const std::string& path, OpenMode mode, std::unique_ptr<Interface>* result) {
    result->reset();
    DM_ASSIGN_OR_RETURN(auto file, files_->Open(path, mode));
    *result = std::make_unique<Adapter>(std::move(file));
    return absl::OkStatus();
  }

  const std::shared_ptr<io::FileSystem> files_;
  const std::function<bool()> wait_for_space_;
};

}  // namespace

std::unique_ptr<rocksdb::Env> NewRocksEnv(std::shared_ptr<io::FileSystem> files,
                                          std::function<bool()> wait_for_space) {
  return rocksdb::NewCompositeEnv(
      std::make_shared<RocksFileSystem>(std::move(files), std::move(wait_for_space)));
}

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  Error error = Error::kIoError;
  if (status.IsCorruption()) error = Error::kCorrupt;
  if (status.IsNoSpace()) error = Error::kNoSpace;
  return MakeError(error, status.ToString());
}

}  // namespace dormouse::storage
