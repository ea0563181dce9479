#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "engine/io/errno_status.h"
#include "engine/io/file_system.h"

namespace dormouse::io {
namespace {

static_assert(sizeof(off_t) == sizeof(uint64_t), "build with -D_FILE_OFFSET_BITS=64");

// Repeats a system call for as long as signals interrupt it.
template <class Call>
auto Retry(Call call) {
  while (true) {
    const auto result = call();
    if (result >= 0 || errno != EINTR) return result;
  }
}

// Makes a system call that only succeeds or fails.
template <class Call>
absl::Status Run(std::string_view action, std::string_view path, Call call) {
  return Retry(call) < 0 ? ErrnoStatus(action, path, errno) : absl::OkStatus();
}

class PosixFile final : public File {
 public:
  static absl::StatusOr<std::unique_ptr<PosixFile>> Open(const std::string& path, int flags) {
    const int fd = Retry([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0600); });
    if (fd < 0) return ErrnoStatus("open", path, errno);
    return std::make_unique<PosixFile>(fd, path);
  }

  PosixFile(int fd, std::string path) : fd_(fd), path_(std::move(path)) {}
  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() override { ::close(fd_); }

  int fd() const { return fd_; }

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> buffer) override {
    size_t done = 0;
    while (done < buffer.size()) {
      const ssize_t count = Retry([&] {
        return ::pread(fd_, &buffer[done], buffer.size() - done, static_cast<off_t>(offset + done));
      });
      if (count < 0) return ErrnoStatus("read", path_, errno);
      if (count == 0) break;
      done += count;
    }
    return done;
  }

  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = Retry(
          [&] { return ::pwrite(fd_, bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
      if (count < 0) return ErrnoStatus("write", path_, errno);
      bytes.remove_prefix(count);
      offset += count;
    }
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    return Run("sync", path_, [&] { return ::fdatasync(fd_); });
  }

  absl::StatusOr<uint64_t> Size() override {
    struct stat info{};
    DM_RETURN_IF_ERROR(Run("stat", path_, [&] { return ::fstat(fd_, &info); }));
    return static_cast<uint64_t>(info.st_size);
  }

  absl::Status Truncate(uint64_t size) override {
    return Run("truncate", path_, [&] { return ::ftruncate(fd_, static_cast<off_t>(size)); });
  }

  absl::Status Allocate(uint64_t size) override {
    if (size == 0) return absl::OkStatus();  // The system rejects an empty range.
    // This is fallocate where the file system has it. It returns its error and leaves errno alone.
    int number = EINTR;
    while (number == EINTR) number = ::posix_fallocate(fd_, 0, static_cast<off_t>(size));
    return number == 0 ? absl::OkStatus() : ErrnoStatus("allocate", path_, number);
  }

  absl::Status Pin() override { return Mark(F_RDLCK, 0); }
  absl::StatusOr<bool> IsPinnedElsewhere() override {
    DM_ASSIGN_OR_RETURN(const std::optional<int64_t> mark, FindMark());
    return mark.has_value();
  }

  // A mark is a shared lock on the byte at `number`. It belongs to this opening, excludes nobody,
  // and can be read by anyone who can read the file.
  absl::Status Mark(int16_t type, int64_t number) {
    struct flock range = Range(type, number, 1);
    return Run("mark", path_, [&] { return ::fcntl(fd_, F_OFD_SETLK, &range); });
  }
  absl::StatusOr<std::optional<int64_t>> FindMark() {
    struct flock range = Range(F_WRLCK, 0, /*to the end=*/0);
    DM_RETURN_IF_ERROR(
        Run("test the locks of", path_, [&] { return ::fcntl(fd_, F_OFD_GETLK, &range); }));
    return range.l_type == F_UNLCK ? std::nullopt : std::optional<int64_t>(range.l_start);
  }

 private:
  static struct flock Range(int16_t type, int64_t start, int64_t size) {
    struct flock range{};
    range.l_type = type;
    range.l_start = start;
    range.l_len = size;
    return range;
  }

  const int fd_;
  const std::string path_;
};

// An flock belongs to one opening of a path. Unlike a process's fcntl lock, it excludes this
// process too, and survives the closing of other descriptors. It does not say who has it, so a mark
// does.
class PosixLock final : public FileLock {
 public:
  explicit PosixLock(std::unique_ptr<PosixFile> file) : file_(std::move(file)) {}
  // Closing is not enough while a forked child still has the descriptor.
  ~PosixLock() override {
    file_->Mark(F_UNLCK, process_).IgnoreError();
    ::flock(file_->fd(), LOCK_UN);
  }

  absl::Status Sign() { return file_->Mark(F_RDLCK, process_); }

 private:
  const std::unique_ptr<PosixFile> file_;
  const int64_t process_ = ::getpid();
};

class Posix final : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path, OpenMode mode) override {
    int flags = mode == OpenMode::kRead ? O_RDONLY : O_RDWR;
    if (mode == OpenMode::kCreate) flags |= O_CREAT | O_TRUNC;
    return PosixFile::Open(path, flags);
  }

  absl::StatusOr<PathInfo> Stat(const std::string& path) override {
    struct stat info{};
    DM_RETURN_IF_ERROR(Run("stat", path, [&] { return ::stat(path.c_str(), &info); }));
    if (S_ISDIR(info.st_mode)) return PathInfo{.is_directory = true};
    return PathInfo{.size = static_cast<uint64_t>(info.st_size)};
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
         entry.increment(error)) {
      names.push_back(entry->path().filename());
    }
    if (error) return ErrnoStatus("list", directory, error.value());
    return names;
  }

  absl::Status MakeDirectory(const std::string& path) override {
    absl::Status status = Run("create", path, [&] { return ::mkdir(path.c_str(), 0700); });
    if (status.ok()) return status;
    const auto existing = Stat(path);
    return existing.ok() && existing->is_directory ? absl::OkStatus() : status;
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    return Run("rename", absl::StrFormat("%s to %s", from, to),
               [&] { return std::rename(from.c_str(), to.c_str()); });
  }

  absl::Status Remove(const std::string& path) override {
    return Run("remove", path, [&] { return std::remove(path.c_str()); });
  }

  absl::Status SyncDirectory(const std::string& directory) override {
    DM_ASSIGN_OR_RETURN(const auto file, PosixFile::Open(directory, O_RDONLY | O_DIRECTORY));
    return Run("sync", directory, [&] { return ::fsync(file->fd()); });
  }

  absl::StatusOr<std::unique_ptr<FileLock>> Lock(const std::string& path) override {
    DM_ASSIGN_OR_RETURN(auto file, PosixFile::Open(path, O_RDONLY));
    if (Retry([&] { return ::flock(file->fd(), LOCK_EX | LOCK_NB); }) < 0) {
      if (errno != EWOULDBLOCK) return ErrnoStatus("lock", path, errno);
      return InUse(path, file->FindMark().value_or(std::nullopt));
    }
    auto lock = std::make_unique<PosixLock>(std::move(file));
    DM_RETURN_IF_ERROR(lock->Sign());
    return lock;
  }

  absl::StatusOr<std::optional<int64_t>> LockHolder(const std::string& path) override {
    DM_ASSIGN_OR_RETURN(const auto file, PosixFile::Open(path, O_RDONLY));
    return file->FindMark();
  }

  absl::StatusOr<uint64_t> FreeBytes(const std::string& path) override {
    struct statvfs info{};
    DM_RETURN_IF_ERROR(
        Run("measure the disk of", path, [&] { return ::statvfs(path.c_str(), &info); }));
    return uint64_t{info.f_bavail} * info.f_frsize;
  }
};

}  // namespace

std::shared_ptr<FileSystem> PosixFileSystem() { return std::make_shared<Posix>(); }

}  // namespace dormouse::io
