#include "tools/workload/system.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <new>
#include <sstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::workload {
namespace {

absl::Status Failed(std::string_view action) {
  return MakeError(Error::kIoError, absl::StrFormat("cannot %s: %s", action,
                                                    std::generic_category().message(errno)));
}

}  // namespace

absl::StatusOr<std::string> MakeUniqueDirectory(const std::string& parent) {
  std::string path = parent + "/bench-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return Failed("make a directory in " + parent);
  return path;
}

std::string FileSystemOf(const std::string& path) {
  struct stat info{};
  if (stat(path.c_str(), &info) != 0) return "unknown";
  // A line is: id, parent's id, device, more fields, "-", type.
  const std::string device = absl::StrFormat(" %d:%d ", major(info.st_dev), minor(info.st_dev));
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const size_t dash = line.find(" - ");
    if (dash == std::string::npos || line.find(device) > dash) continue;
    std::string type;
    std::istringstream(line.substr(dash + 3)) >> type;
    return type;
  }
  return "unknown";
}

uint64_t DiskBytes(const std::string& directory) {
  uint64_t bytes = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(directory, error), end;
       !error && entry != end; entry.increment(error)) {
    struct stat info{};
    if (lstat(entry->path().c_str(), &info) == 0) bytes += info.st_blocks * S_BLKSIZE;
  }
  return bytes;
}

absl::StatusOr<uint64_t> PeakResidentBytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (uint64_t kibibytes = 0; word == "VmHWM:" && status >> kibibytes) return kibibytes << 10;
  }
  return MakeError(Error::kIoError, "cannot read VmHWM from /proc/self/status");
}

absl::StatusOr<std::shared_ptr<void>> MapSharedMemory(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return Failed("map shared memory");
  return std::shared_ptr<void>(memory, [bytes](void* mapped) { munmap(mapped, bytes); });
}

// What the function returned. It is in shared memory.
struct Child::Outcome {
  bool returned = false;
  std::optional<Error> error;
  std::array<char, 1024> message{};
};

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const std::function<absl::Status()>& run) {
  DM_ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, MapSharedMemory(sizeof(Outcome)));
  std::shared_ptr<Outcome> outcome(memory, new (memory.get()) Outcome);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) return Failed("start a process");
  if (pid > 0) return std::unique_ptr<Child>(new Child(pid, std::move(outcome)));

  // The parent may have died before the signal was asked for.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(EXIT_FAILURE);
  if (const absl::Status status = run(); !status.ok()) {
    outcome->error = ErrorOf(status).value_or(Error::kIoError);
    status.message().copy(outcome->message.data(), outcome->message.size() - 1);
  }
  outcome->returned = true;
  _exit(EXIT_SUCCESS);  // The exit handlers and the buffered output are the parent's.
}

Child::Child(pid_t pid, std::shared_ptr<Outcome> outcome)
    : pid_(pid), outcome_(std::move(outcome)) {}

bool Child::Reap(bool block) {
  while (!wait_status_) {
    int status = 0;
    const pid_t reaped = waitpid(pid_, &status, block ? 0 : WNOHANG);
    if (reaped == 0) return false;
    if (reaped == pid_ || errno != EINTR) wait_status_ = status;
  }
  return true;
}

void Child::Kill() {
  if (Running()) kill(pid_, SIGKILL);
  Reap(/*block=*/true);
}

bool Child::killed() const {
  return wait_status_ && WIFSIGNALED(*wait_status_) && WTERMSIG(*wait_status_) == SIGKILL;
}

absl::Status Child::Wait() {
  Reap(/*block=*/true);
  if (outcome_->error) return MakeError(*outcome_->error, outcome_->message.data());
  if (outcome_->returned) return absl::OkStatus();
  const int status = wait_status_.value_or(0);
  return MakeError(Error::kIoError,
                   WIFSIGNALED(status)
                       ? absl::StrFormat("process %d died of signal %d", pid_, WTERMSIG(status))
                       : absl::StrFormat("process %d exited with %d", pid_, WEXITSTATUS(status)));
}

}  // namespace dormouse::workload
