// A file system in memory that can lose power, fill up and fail.
//
// What a power cut leaves:
// - Synced bytes stay, unless their sector has been overwritten since.
// - Each 512-byte sector written since its file's last sync is kept, dropped or garbled, on its
//   own. A dropped sector has its synced contents, or zeros.
// - Overwriting any synced byte may garble its whole sector. An append garbles only what follows
//   the synced end of the file: the disk rewrites the bytes before it with the values they had, and
//   every appended log, RocksDB's MANIFEST among them, relies on that being harmless.
// - A file has its synced size or its latest one, whatever became of its sectors. So it can end in
//   zeros or noise, as on a file system that does not write data ahead of sizes.
// - Each directory keeps its synced names, and then its later changes in order up to some point, as
//   on a journaling file system. A rename is atomic. Syncing a file does not sync its name, nor
//   does syncing a directory sync its own.
//
// A failed Sync is Linux's: the dirty sectors stay readable but are marked clean, so they never
// reach the disk unless they are written again.
//
// Space is counted in sectors. Holes and directories take none, and a removed file keeps its space
// until it is closed. "/" exists from the start, and relative paths begin there.

#ifndef DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_DISK_H_
#define DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_DISK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/io/file_system.h"

namespace dormouse::test {

// One for each call of io::File and io::FileSystem.
enum class Operation : uint8_t {
  kOpen,
  kCreate,  // An Open that makes or empties the file.
  kRead,
  kWrite,
  kSync,
  kSize,
  kAllocate,
  kTruncate,
  kStat,
  kList,
  kMakeDirectory,
  kRename,
  kRemove,
  kSyncDirectory,
  kLock,
  kFreeBytes,
};

// Thread-safe. Its files and locks may outlive it.
class SimulatedDisk final : public io::FileSystem {
 public:
  using Operation = test::Operation;
  // `path` is the one that a file was opened by, or the destination of a rename.
  using Hook = std::function<absl::Status(Operation, const std::string& path)>;

  SimulatedDisk();
  SimulatedDisk(const SimulatedDisk&) = delete;
  SimulatedDisk& operator=(const SimulatedDisk&) = delete;

  // Each of these two makes a new disk with this one's capacity, but no locks and no hook, and
  // leaves this one as it is.
  //
  // What a power cut at this instant might leave. Of the unsynced changes, seed % 4 == 0 keeps
  // all, 1 drops all, 2 keeps some, and 3 keeps some and garbles some.
  std::shared_ptr<SimulatedDisk> AfterPowerCut(uint64_t seed) const;
  // Everything written so far, still unsynced where it was.
  std::shared_ptr<SimulatedDisk> AfterProcessDeath() const;

  // Whatever needs new space past `bytes` gives `no_space`. A write first stores what fits.
  void SetCapacity(uint64_t bytes);
  uint64_t used_bytes() const;

  // `hook` runs before each operation, on the caller's thread, and may block or use the disk. An
  // error from it is returned in place of the operation. Null removes it; calls under way go on.
  void SetHook(Hook hook);

  absl::StatusOr<std::unique_ptr<io::File>> Open(const std::string& path,
                                                 io::OpenMode mode) override;
  absl::StatusOr<io::PathInfo> Stat(const std::string& path) override;
  absl::StatusOr<std::vector<std::string>> List(const std::string& directory) override;
  absl::Status MakeDirectory(const std::string& path) override;
  absl::Status Rename(const std::string& from, const std::string& to) override;
  absl::Status Remove(const std::string& path) override;
  absl::Status SyncDirectory(const std::string& directory) override;
  absl::StatusOr<std::unique_ptr<io::FileLock>> Lock(const std::string& path) override;
  absl::StatusOr<std::optional<int64_t>> LockHolder(const std::string& path) override;
  absl::StatusOr<uint64_t> FreeBytes(const std::string& path) override;

 private:
  struct State;
  class OpenFile;
  class HeldLock;

  const std::shared_ptr<State> state_;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_DISK_H_
