#ifndef DORMOUSE_ENGINE_STORE_DISK_SPACE_H_
#define DORMOUSE_ENGINE_STORE_DISK_SPACE_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "engine/io/file_system.h"

namespace dormouse::engine {

// Calls the disk full while there is still room to write back what has been committed. It also
// keeps a reserve file, which it gives up when the disk is full, since RocksDB cannot even open
// without some space. Thread-safe.
class DiskSpace {
 public:
  DiskSpace(io::FileSystem& files, std::string store);

  // While this holds, nothing may be created or saved.
  bool full() const { return full_.load(std::memory_order_relaxed); }
  // Whether it is not, and had room for this much more when it was last looked at.
  bool CanTake(uint64_t bytes) const;
  absl::Status NoSpace() const;

  // About how much the next write-back will need.
  void set_owed(uint64_t bytes) { owed_.store(bytes, std::memory_order_relaxed); }
  // `no_space` unless it has that.
  absl::Status CheckOwed();

  // Looks at the disk, and updates full(). Returns how much the journal may take.
  uint64_t Review();

 private:
  void RunOut();
  bool TakeReserve();

  io::FileSystem& files_;
  const std::string store_;
  std::mutex mutex_;
  bool has_reserve_ = false;
  std::atomic<bool> full_ = false;
  std::atomic<uint64_t> owed_ = 0;
  std::atomic<uint64_t> free_ = 0;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_DISK_SPACE_H_
