// What a workload did to a store and was promised, and the disk as it was at moments in between.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_HISTORY_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_HISTORY_H_

#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/id.h"
#include "tests/support/faults/simulated_disk.h"
#include "tests/support/faults/store_files.h"

namespace dormouse::test {

// What the store was doing when it changed its disk.
enum class Phase : uint8_t {
  kCreation,
  kRecovery,
  kCommit,
  kCommitToReusedFile,
  kJournalUpkeep,  // Making, listing and trimming segments.
  kWriteBack,
  kCompaction,
  kBackup,
  kOpenOrClose,
};
constexpr auto Names(Phase /*tag*/) {
  return std::array{"creation",           "recovery",   "commit",     "commit to a reused file",
                    "journal upkeep",     "write-back", "compaction", "backup",
                    "clean open or close"};
}

// The workload's steps are numbered, and each leaves the model in a state. A store must be in one
// of those from `first` to `last`.
struct Window {
  size_t first = 0;
  size_t last = 0;
};

struct BackupPromise {
  Window window{};
  Fence fence{};                     // The highest before it.
  std::optional<uint64_t> number{};  // Once it has been acknowledged.
  bool kept = true;                  // Until a later backup may remove it.
};

// All that callers had been told at one moment.
struct Promises {
  bool exists = false;
  size_t synced = 0;     // The last step that must survive a power cut,
  size_t written = 0;    // the last that must survive the death of the process,
  size_t submitted = 0;  // and the last that had been begun.
  size_t saves_in_flight = 0;
  Fence fence{};  // The highest.
  absl::Time now{};
  std::vector<BackupPromise> backups{};
};

// The moment before an operation on the disk.
struct CutPoint {
  std::shared_ptr<const SimulatedDisk> disk;  // With its unsynced changes still unsynced.
  Promises promises;
  Phase phase{};
  std::string path;
};

// Watches a disk. Thread-safe.
class History {
 public:
  // Without a seed it keeps a cut before every operation that changes the disk, and with one a
  // random sample of them.
  explicit History(std::optional<uint64_t> sampling_seed);

  // Replaces the disk's hook, which must be removed before this is destroyed.
  void Watch(SimulatedDisk& disk);

  // No cut is taken during `change`.
  void Promise(const std::function<void(Promises&)>& change);
  Promises promises() const;
  // What the workload's own call is doing, if that is more than running.
  void set_activity(std::optional<Phase> activity);
  // While this is on, the journal's syncs wait, and so commits gather.
  void HoldSyncs(bool hold);

  bool Reached(Phase phase) const;
  std::vector<CutPoint> TakeCuts();

 private:
  void Before(const SimulatedDisk& disk, Operation operation, const std::string& path);
  Phase PhaseOf(Operation operation, const std::string& path);

  mutable std::mutex mutex_;
  std::condition_variable released_;
  std::optional<std::mt19937_64> sampler_;
  Promises promises_;
  std::optional<Phase> activity_;
  bool holding_syncs_ = false;
  std::set<std::string> written_segments_;
  std::set<std::string> reused_segments_;
  std::set<Phase> reached_;
  std::vector<CutPoint> cuts_;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_HISTORY_H_
