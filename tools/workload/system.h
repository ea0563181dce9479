// What the workloads need of the operating system.

#ifndef DORMOUSE_TOOLS_WORKLOAD_SYSTEM_H_
#define DORMOUSE_TOOLS_WORKLOAD_SYSTEM_H_

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace dormouse::workload {

using Stopwatch = std::chrono::steady_clock;

// Makes a directory with a new name under `parent`, and returns its path.
absl::StatusOr<std::string> MakeUniqueDirectory(const std::string& parent);

// The type of the file system that holds `path`, such as "ext4", or "unknown".
std::string FileSystemOf(const std::string& path);

// The space that the files under `directory` take. They may come and go meanwhile.
uint64_t DiskBytes(const std::string& directory);

// The most memory that this process has had resident since it was started or forked.
absl::StatusOr<uint64_t> PeakResidentBytes();

// Zeroed memory, which children started later share with this process.
absl::StatusOr<std::shared_ptr<void>> MapSharedMemory(size_t bytes);

// A function that runs in a forked process, which never outlives this object or this process.
class Child {
 public:
  // The process must have only one thread.
  static absl::StatusOr<std::unique_ptr<Child>> Start(const std::function<absl::Status()>& run);

  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { Kill(); }

  bool Running() { return !Reap(/*block=*/false); }

  // Sends SIGKILL, and waits until the child has gone.
  void Kill();
  // Whether it has ended, and by SIGKILL.
  bool killed() const;

  // Waits for the end. Returns what the function returned, or an error that says how it died.
  absl::Status Wait();

 private:
  struct Outcome;

  Child(pid_t pid, std::shared_ptr<Outcome> outcome);
  bool Reap(bool block);

  const pid_t pid_;
  const std::shared_ptr<Outcome> outcome_;
  std::optional<int> wait_status_;
};

}  // namespace dormouse::workload

#endif  // DORMOUSE_TOOLS_WORKLOAD_SYSTEM_H_
