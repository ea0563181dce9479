#include "tests/engine/durability/small_tmpfs.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>
#include <system_error>

#include "absl/strings/str_format.h"

namespace dormouse::test {
namespace {

// These run in the child of a process with threads, and so make only system calls.

bool Tell(const char* path, std::string_view text) {
  const int file = open(path, O_WRONLY | O_CLOEXEC);
  return file >= 0 && write(file, text.data(), text.size()) == std::ssize(text);
}

// Anyone but root needs a user namespace too.
bool EnterNamespace(const std::string& user_map, const std::string& group_map) {
  return unshare(CLONE_NEWNS) == 0 ||
         (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 && Tell("/proc/self/setgroups", "deny") &&
          Tell("/proc/self/uid_map", user_map) && Tell("/proc/self/gid_map", group_map));
}

}  // namespace

SmallTmpfs::SmallTmpfs(uint64_t bytes) {
  const std::string options = absl::StrFormat("size=%d,mode=700", bytes);
  const std::string user_map = absl::StrFormat("0 %d 1", geteuid());
  const std::string group_map = absl::StrFormat("0 %d 1", getegid());
  std::array<int, 2> ends{};
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "no socket");
  child_ = fork();
  int error = 0;
  if (child_ == 0) {
    close(ends[0]);
    const bool mounted =
        EnterNamespace(user_map, group_map) &&
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
        mount("tmpfs", mount_point_.path().c_str(), "tmpfs", 0, options.c_str()) == 0;
    error = mounted ? 0 : errno;
    const bool told = write(ends[1], &error, sizeof error) == sizeof error;
    _exit(told && read(ends[1], &error, sizeof error) == 0 ? 0 : 1);
  }
  close(ends[1]);
  socket_ = ends[0];
  Require(read(socket_, &error, sizeof error) == sizeof error, "the child that mounts is gone");
  if (error == 0 && access(path().c_str(), W_OK) != 0) error = errno;
  if (error != 0) refusal_ = std::generic_category().message(error);
}

SmallTmpfs::~SmallTmpfs() {
  close(socket_);
  waitpid(child_, nullptr, 0);
}

std::string SmallTmpfs::path() const {
  return absl::StrFormat("/proc/%d/root%s", child_, mount_point_.path());
}

}  // namespace dormouse::test
