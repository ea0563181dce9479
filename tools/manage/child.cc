#include "tools/manage/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string_view>
#include <system_error>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::manage {
namespace {

std::vector<char*> NullTerminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentWith(const Named<std::string>& variables) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!variables.contains(text.substr(0, text.find('=')))) environment.emplace_back(text);
  }
  for (const auto& [name, value] : variables) {
    environment.push_back(absl::StrFormat("%s=%s", name, value));
  }
  return environment;
}

}  // namespace

absl::StatusOr<Child> Child::Start(std::vector<std::string> arguments,
                                   const Surroundings& surroundings) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (error == 0) error = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  if (error == 0) {
    error = posix_spawn_file_actions_addchdir_np(&actions, surroundings.directory.c_str());
  }
  std::vector<std::string> environment = EnvironmentWith(surroundings.variables);
  pid_t process = 0;
  if (error == 0) {
    error = posix_spawnp(&process, arguments[0].c_str(), &actions, &attributes,
                         NullTerminated(arguments).data(), NullTerminated(environment).data());
  }
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return Child(process);
  return MakeError(Error::kIoError, absl::StrFormat("cannot start %s: %s", arguments[0],
                                                    std::generic_category().message(error)));
}

std::optional<Child::Exit> Child::Reap() const {
  int status = 0;
  if (waitpid(process_, &status, WNOHANG) == 0) return std::nullopt;
  if (WIFSIGNALED(status)) {
    return Exit{false, absl::StrFormat("was ended by signal %d", WTERMSIG(status))};
  }
  return Exit{WEXITSTATUS(status) == 0, absl::StrFormat("exited with %d", WEXITSTATUS(status))};
}

void Child::Signal(int number) const {
  // It may have moved to another group.
  kill(getpgid(process_) == process_ ? -process_ : process_, number);
}

}  // namespace dormouse::manage
