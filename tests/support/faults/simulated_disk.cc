#include "tests/support/faults/simulated_disk.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <set>
#include <utility>

#include "dormouse/status_macros.h"
#include "engine/io/errno_status.h"
#include "tests/support/faults/simulated_file.h"
#include "tests/support/faults/simulated_tree.h"

namespace dormouse::test {

using io::ErrnoStatus;
using Node = SimulatedTree::Node;

struct SimulatedDisk::State {
  // Asks the hook, then takes the mutex.
  absl::StatusOr<std::unique_lock<std::mutex>> Begin(Operation operation, const std::string& path) {
    std::unique_lock guard(mutex);
    if (auto current = hook) {
      guard.unlock();
      DM_RETURN_IF_ERROR((*current)(operation, path));
      current.reset();  // A replaced hook may own files, whose closing takes the mutex.
      guard.lock();
    }
    return guard;
  }

  uint64_t FreeBytes() const { return capacity - std::min(capacity, tree.used_bytes()); }

  std::mutex mutex;
  SimulatedTree tree;
  std::multiset<const Node*> pins;
  uint64_t capacity = uint64_t{1} << 40;
  std::shared_ptr<const Hook> hook;
};

class SimulatedDisk::OpenFile final : public io::File {
 public:
  // The caller holds the mutex.
  OpenFile(std::shared_ptr<State> state, Node& node, std::string path, bool writable)
      : state_(std::move(state)), node_(node), path_(std::move(path)), writable_(writable) {
    ++node_.handles;
  }

  ~OpenFile() override {
    const std::lock_guard guard(state_->mutex);
    --node_.handles;
    if (pinned_) state_->pins.erase(state_->pins.find(&node_));
  }

  absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> buffer) override {
    DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kRead, path_));
    return node_.file.Read(offset, buffer);
  }

  absl::Status Write(uint64_t offset, std::string_view bytes) override {
    DM_ASSIGN_OR_RETURN(const auto guard, BeginChange(Operation::kWrite));
    if (node_.file.Write(offset, bytes, state_->FreeBytes())) return absl::OkStatus();
    return ErrnoStatus("write", path_, ENOSPC);
  }

  absl::Status Sync() override {
    const auto guard = state_->Begin(Operation::kSync, path_);
    if (guard.ok()) {
      node_.file.Sync();
    } else {
      const std::lock_guard failure_guard(state_->mutex);
      node_.file.FailSync();
    }
    return guard.status();
  }

  absl::StatusOr<uint64_t> Size() override {
    DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kSize, path_));
    return node_.file.size();
  }

  absl::Status Truncate(uint64_t size) override {
    DM_ASSIGN_OR_RETURN(const auto guard, BeginChange(Operation::kTruncate));
    node_.file.Truncate(size);
    return absl::OkStatus();
  }

  absl::Status Allocate(uint64_t size) override {
    DM_ASSIGN_OR_RETURN(const auto guard, BeginChange(Operation::kAllocate));
    if (node_.file.Allocate(size, state_->FreeBytes())) return absl::OkStatus();
    return ErrnoStatus("allocate", path_, ENOSPC);
  }

  absl::Status Pin() override {
    DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kLock, path_));
    if (!std::exchange(pinned_, true)) state_->pins.insert(&node_);
    return absl::OkStatus();
  }

  absl::StatusOr<bool> IsPinnedElsewhere() override {
    DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kLock, path_));
    return state_->pins.count(&node_) > (pinned_ ? 1U : 0U);
  }

 private:
  absl::StatusOr<std::unique_lock<std::mutex>> BeginChange(Operation operation) {
    if (!writable_) return ErrnoStatus("change", path_, EBADF);
    return state_->Begin(operation, path_);
  }

  const std::shared_ptr<State> state_;
  Node& node_;
  const std::string path_;
  const bool writable_;
  bool pinned_ = false;
};

class SimulatedDisk::HeldLock final : public io::FileLock {
 public:
  // The caller holds the mutex.
  HeldLock(std::shared_ptr<State> state, Node& node) : state_(std::move(state)), node_(node) {
    ++node_.handles;
    node_.locked = true;
  }

  ~HeldLock() override {
    const std::lock_guard guard(state_->mutex);
    --node_.handles;
    node_.locked = false;
  }

 private:
  const std::shared_ptr<State> state_;
  Node& node_;
};

SimulatedDisk::SimulatedDisk() : state_(std::make_shared<State>()) {}

std::shared_ptr<SimulatedDisk> SimulatedDisk::AfterPowerCut(uint64_t seed) const {
  auto disk = AfterProcessDeath();
  PowerCut cut(seed);
  disk->state_->tree.Suffer(cut);
  return disk;
}

std::shared_ptr<SimulatedDisk> SimulatedDisk::AfterProcessDeath() const {
  auto disk = std::make_shared<SimulatedDisk>();
  const std::lock_guard guard(state_->mutex);
  disk->state_->capacity = state_->capacity;
  disk->state_->tree = state_->tree;
  disk->state_->tree.DropHandles();
  return disk;
}

void SimulatedDisk::SetCapacity(uint64_t bytes) {
  const std::lock_guard guard(state_->mutex);
  state_->capacity = bytes;
}

uint64_t SimulatedDisk::used_bytes() const {
  const std::lock_guard guard(state_->mutex);
  return state_->tree.used_bytes();
}

void SimulatedDisk::SetHook(Hook hook) {
  auto other = hook ? std::make_shared<const Hook>(std::move(hook)) : nullptr;
  const std::lock_guard guard(state_->mutex);
  state_->hook.swap(other);
}

absl::StatusOr<std::unique_ptr<io::File>> SimulatedDisk::Open(const std::string& path,
                                                              io::OpenMode mode) {
  const bool create = mode == io::OpenMode::kCreate;
  DM_ASSIGN_OR_RETURN(const auto guard,
                      state_->Begin(create ? Operation::kCreate : Operation::kOpen, path));
  SimulatedTree& tree = state_->tree;
  DM_ASSIGN_OR_RETURN(Node* const node,
                      create ? tree.FindOrCreate(path, /*is_directory=*/false) : tree.Find(path));
  if (node->is_directory) return ErrnoStatus("open", path, EISDIR);
  if (create) node->file.Truncate(0);
  return std::make_unique<OpenFile>(state_, *node, path, mode != io::OpenMode::kRead);
}

absl::StatusOr<io::PathInfo> SimulatedDisk::Stat(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kStat, path));
  DM_ASSIGN_OR_RETURN(const Node* node, state_->tree.Find(path));
  return io::PathInfo{.is_directory = node->is_directory, .size = node->file.size()};
}

absl::StatusOr<std::vector<std::string>> SimulatedDisk::List(const std::string& directory) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kList, directory));
  DM_ASSIGN_OR_RETURN(const Node* node, state_->tree.FindDirectory(directory));
  std::vector<std::string> names;
  names.reserve(node->entries.size());
  for (const auto& [name, inode] : node->entries) names.push_back(name);
  std::ranges::reverse(names);  // Exposes a caller that counts on sorted names.
  return names;
}

absl::Status SimulatedDisk::MakeDirectory(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kMakeDirectory, path));
  DM_ASSIGN_OR_RETURN(const Node* node, state_->tree.FindOrCreate(path, /*is_directory=*/true));
  return node->is_directory ? absl::OkStatus() : ErrnoStatus("create", path, EEXIST);
}

absl::Status SimulatedDisk::Rename(const std::string& from, const std::string& to) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kRename, to));
  return state_->tree.Rename(from, to);
}

absl::Status SimulatedDisk::Remove(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kRemove, path));
  return state_->tree.Remove(path);
}

absl::Status SimulatedDisk::SyncDirectory(const std::string& directory) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kSyncDirectory, directory));
  return state_->tree.SyncDirectory(directory);
}

absl::StatusOr<std::unique_ptr<io::FileLock>> SimulatedDisk::Lock(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kLock, path));
  DM_ASSIGN_OR_RETURN(Node* const node, state_->tree.Find(path));
  if (node->locked) return io::InUse(path, getpid());
  return std::make_unique<HeldLock>(state_, *node);
}

absl::StatusOr<std::optional<int64_t>> SimulatedDisk::LockHolder(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kLock, path));
  DM_ASSIGN_OR_RETURN(const Node* node, state_->tree.Find(path));
  return node->locked ? std::optional<int64_t>(getpid()) : std::nullopt;
}

absl::StatusOr<uint64_t> SimulatedDisk::FreeBytes(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto guard, state_->Begin(Operation::kFreeBytes, path));
  DM_RETURN_IF_ERROR(state_->tree.Find(path).status());
  return state_->FreeBytes();
}

}  // namespace dormouse::test
