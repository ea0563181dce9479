#include "engine/io/memory_file_system.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <limits>
#include <shared_mutex>
#include <utility>

#include "dormouse/status_macros.h"
#include "engine/io/errno_status.h"

namespace dormouse::io {
namespace {

std::string Normal(const std::string& path) {
  std::string normal = std::filesystem::path("/" + path).lexically_normal();
  if (normal.ends_with('/')) normal.pop_back();
  return normal;
}

class UnpinnableFile : public File {
 public:
  absl::Status Pin() override { return absl::OkStatus(); }
  absl::StatusOr<bool> IsPinnedElsewhere() override { return false; }
};

class MemoryFile final : public UnpinnableFile {
 public:
  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> buffer) override {
    const std::shared_lock lock(mutex_);
    return offset < bytes_.size() ? bytes_.copy(buffer.data(), buffer.size(), offset) : 0;
  }
  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    if (bytes_.size() < offset) bytes_.resize(offset);
    bytes_.replace(offset, bytes.size(), bytes);
    return absl::OkStatus();
  }
  absl::Status Sync() override { return absl::OkStatus(); }
  absl::StatusOr<uint64_t> Size() override {
    const std::shared_lock lock(mutex_);
    return bytes_.size();
  }
  absl::Status Truncate(uint64_t size) override {
    const std::lock_guard lock(mutex_);
    bytes_.resize(size);
    return absl::OkStatus();
  }
  absl::Status Allocate(uint64_t size) override {
    const std::lock_guard lock(mutex_);
    if (bytes_.size() < size) bytes_.resize(size);
    return absl::OkStatus();
  }

 private:
  std::shared_mutex mutex_;
  std::string bytes_;
};

class Opening final : public UnpinnableFile {
 public:
  explicit Opening(std::shared_ptr<File> file) : file_(std::move(file)) {}

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> buffer) override {
    return file_->Read(offset, buffer);
  }
  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    return file_->Write(offset, bytes);
  }
  absl::Status Sync() override { return file_->Sync(); }
  absl::StatusOr<uint64_t> Size() override { return file_->Size(); }
  absl::Status Truncate(uint64_t size) override { return file_->Truncate(size); }
  absl::Status Allocate(uint64_t size) override { return file_->Allocate(size); }

 private:
  const std::shared_ptr<File> file_;
};

}  // namespace

void MemoryFileSystem::Adopt(const std::string& path, std::unique_ptr<File> file) {
  const std::lock_guard lock(mutex_);
  entries_[Normal(path)] = std::move(file);
}

absl::StatusOr<std::shared_ptr<File>> MemoryFileSystem::Find(const std::string& path) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(Normal(path));
  if (found == entries_.end()) return ErrnoStatus("open", path, ENOENT);
  return found->second;
}

absl::StatusOr<std::unique_ptr<File>> MemoryFileSystem::Open(const std::string& path,
                                                             OpenMode mode) {
  if (mode == OpenMode::kCreate) Adopt(path, std::make_unique<MemoryFile>());
  DM_ASSIGN_OR_RETURN(std::shared_ptr<File> file, Find(path));
  if (file == nullptr) return ErrnoStatus("open", path, EISDIR);
  return std::make_unique<Opening>(std::move(file));
}

absl::StatusOr<PathInfo> MemoryFileSystem::Stat(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const std::shared_ptr<File> file, Find(path));
  if (file == nullptr) return PathInfo{.is_directory = true};
  DM_ASSIGN_OR_RETURN(const uint64_t size, file->Size());
  return PathInfo{.size = size};
}

absl::StatusOr<std::vector<std::string>> MemoryFileSystem::List(const std::string& directory) {
  DM_RETURN_IF_ERROR(Find(directory).status());
  const std::string prefix = Normal(directory) + "/";
  std::vector<std::string> names;
  const std::lock_guard lock(mutex_);
  for (auto next = entries_.upper_bound(prefix);
       next != entries_.end() && next->first.starts_with(prefix); ++next) {
    std::string name = next->first.substr(prefix.size());
    if (name.find('/') == std::string::npos) names.push_back(std::move(name));
  }
  return names;
}

absl::Status MemoryFileSystem::MakeDirectory(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return entries_[Normal(path)] == nullptr ? absl::OkStatus() : ErrnoStatus("create", path, EEXIST);
}

absl::Status MemoryFileSystem::Rename(const std::string& from, const std::string& to) {
  const std::lock_guard lock(mutex_);
  auto entry = entries_.extract(Normal(from));
  if (entry.empty()) return ErrnoStatus("rename", from, ENOENT);
  entries_[Normal(to)] = std::move(entry.mapped());
  return absl::OkStatus();
}

absl::Status MemoryFileSystem::Remove(const std::string& path) {
  const std::lock_guard lock(mutex_);
  return entries_.erase(Normal(path)) > 0 ? absl::OkStatus() : ErrnoStatus("remove", path, ENOENT);
}

absl::Status MemoryFileSystem::SyncDirectory(const std::string& /*directory*/) {
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<FileLock>> MemoryFileSystem::Lock(const std::string& /*path*/) {
  return std::make_unique<FileLock>();
}

absl::StatusOr<std::optional<int64_t>> MemoryFileSystem::LockHolder(const std::string& /*path*/) {
  return std::nullopt;
}

absl::StatusOr<uint64_t> MemoryFileSystem::FreeBytes(const std::string& /*path*/) {
  return std::numeric_limits<int64_t>::max();
}

}  // namespace dormouse::io
