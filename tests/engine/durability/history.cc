#include "tests/engine/durability/history.h"

#include <pthread.h>

#include <utility>

namespace dormouse::test {
namespace {

// A cut before any other operation would leave the same disk as one before the next of these.
bool ChangesDisk(Operation operation) {
  switch (operation) {
    case Operation::kWrite:
    case Operation::kSync:
    case Operation::kAllocate:
    case Operation::kTruncate:
    case Operation::kMakeDirectory:
    case Operation::kRename:
    case Operation::kRemove:
    case Operation::kSyncDirectory:
    case Operation::kCreate:
      return true;
    default:
      return false;
  }
}

std::string ThreadName() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

// One in how many is sampled. A write-back takes as many operations as twenty commits.
uint64_t OddsOf(Phase phase) {
  if (phase == Phase::kCommit || phase == Phase::kCommitToReusedFile) return 1;
  return phase == Phase::kJournalUpkeep || phase == Phase::kRecovery ? 4 : 10;
}

}  // namespace

History::History(std::optional<uint64_t> sampling_seed) {
  if (sampling_seed) sampler_.emplace(*sampling_seed);
}

void History::Watch(SimulatedDisk& disk) {
  disk.SetHook([this, &disk](Operation operation, const std::string& path) {
    Before(disk, operation, path);
    return absl::OkStatus();
  });
  const std::lock_guard lock(mutex_);
  written_segments_.clear();
  reused_segments_.clear();
}

void History::Before(const SimulatedDisk& disk, Operation operation, const std::string& path) {
  std::unique_lock lock(mutex_);
  if (operation == Operation::kSync && written_segments_.contains(path)) {
    released_.wait(lock, [this] { return !holding_syncs_; });
  }
  const Phase phase = PhaseOf(operation, path);
  if (!ChangesDisk(operation)) return;
  if (sampler_ && (*sampler_)() % OddsOf(phase) != 0) return;
  reached_.insert(phase);
  cuts_.push_back({disk.AfterProcessDeath(), promises_, phase, path});
}

Phase History::PhaseOf(Operation operation, const std::string& path) {
  if (path.starts_with(kBackupsPath)) return Phase::kBackup;
  const std::string thread = ThreadName();
  if (thread.starts_with("rocksdb:low") || thread.starts_with("rocksdb:bot")) {
    return Phase::kCompaction;
  }
  if (activity_ && activity_ != Phase::kBackup) return *activity_;
  if (path.find("/db") != std::string::npos) return Phase::kWriteBack;
  if (!path.ends_with(".log")) return Phase::kJournalUpkeep;

  // A new segment is created, allocated, filled with zeros and synced, by one thread.
  thread_local bool making = false;
  if (operation == Operation::kCreate || operation == Operation::kRemove) {
    making = operation == Operation::kCreate;
    written_segments_.erase(path);
    reused_segments_.erase(path);
    return Phase::kJournalUpkeep;
  }
  if (making) {
    making = operation != Operation::kSync;
    return Phase::kJournalUpkeep;
  }
  if (operation == Operation::kWrite) written_segments_.insert(path);
  if (operation == Operation::kOpen && !activity_ && written_segments_.contains(path)) {
    reused_segments_.insert(path);
  }
  return reused_segments_.contains(path) ? Phase::kCommitToReusedFile : Phase::kCommit;
}

void History::Promise(const std::function<void(Promises&)>& change) {
  const std::lock_guard lock(mutex_);
  change(promises_);
}

Promises History::promises() const {
  const std::lock_guard lock(mutex_);
  return promises_;
}

void History::set_activity(std::optional<Phase> activity) {
  const std::lock_guard lock(mutex_);
  activity_ = activity;
}

void History::HoldSyncs(bool hold) {
  const std::lock_guard lock(mutex_);
  holding_syncs_ = hold;
  released_.notify_all();
}

bool History::Reached(Phase phase) const {
  const std::lock_guard lock(mutex_);
  return reached_.contains(phase);
}

std::vector<CutPoint> History::TakeCuts() {
  const std::lock_guard lock(mutex_);
  return std::exchange(cuts_, {});
}

}  // namespace dormouse::test
