// A process that the manager has started.

#ifndef DORMOUSE_TOOLS_MANAGE_CHILD_H_
#define DORMOUSE_TOOLS_MANAGE_CHILD_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "dormouse/instance.h"

namespace dormouse::manage {

struct Surroundings {
  std::string directory{};
  Named<std::string> variables{};  // Added to our own environment.
};

class Child {
 public:
  struct Exit {
    bool succeeded;
    std::string how;  // "exited with 3".
  };

  // Runs `arguments`, with no shell, in a process group of its own. Of our descriptors it gets only
  // standard output and standard error, and no signal is blocked or ignored.
  // REQUIRES: !arguments.empty(), and SIGCHLD is not ignored.
  static absl::StatusOr<Child> Start(std::vector<std::string> arguments,
                                     const Surroundings& surroundings);

  pid_t process() const { return process_; }

  // None while it runs. After that, neither this nor Signal may be called.
  std::optional<Exit> Reap() const;
  // To its whole group.
  void Signal(int number) const;

 private:
  explicit Child(pid_t process) : process_(process) {}

  pid_t process_;
};

}  // namespace dormouse::manage

#endif  // DORMOUSE_TOOLS_MANAGE_CHILD_H_
