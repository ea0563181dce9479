// Runs shell commands that use the real `dormouse` program.

#ifndef DORMOUSE_TESTS_TOOLS_CLI_SHELL_H_
#define DORMOUSE_TESTS_TOOLS_CLI_SHELL_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "tools/terminal/lines.h"

namespace dormouse::test {

// One command, with a pipe to its input and another from its output and its errors. A failure of
// the plumbing throws, which fails the test.
class Shell {
 public:
  Shell(const std::string& directory, const std::string& command);
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;
  // Sends SIGKILL unless it has finished. Start the command with `exec` for that to reach it.
  ~Shell();

  pid_t process() const { return process_; }

  // Returns whether all its threads have stopped, as by SIGSTOP.
  bool Stop() const;

  void Write(std::string_view text) const;
  // None once the output has ended.
  std::optional<std::string> ReadLine();

  struct Outcome {
    int exit_code;       // Or -1, after a signal.
    std::string output;  // What had not been read.
  };
  // Ends the input, and waits.
  Outcome Finish();

 private:
  pid_t process_ = -1;
  int input_ = -1;
  int output_ = -1;
  std::optional<terminal::LineReader> lines_;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_TOOLS_CLI_SHELL_H_
