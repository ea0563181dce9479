#include "tests/tools/cli/shell.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <limits>
#include <stdexcept>
#include <utility>

#include "tests/support/testing.h"

namespace dormouse::test {

Shell::Shell(const std::string& directory, const std::string& command) {
  std::array<int, 2> in{};
  std::array<int, 2> out{};
  if (pipe2(in.data(), O_CLOEXEC) != 0 || pipe2(out.data(), O_CLOEXEC) != 0) {
    throw std::runtime_error("cannot make a pipe");
  }
  input_ = in[1];
  output_ = out[0];
  lines_.emplace(output_, std::numeric_limits<size_t>::max());

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out[1], STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
  std::array<std::string, 3> words{"sh", "-c", "PATH='" DORMOUSE_BIN "':$PATH\n" + command};
  std::array<char*, 4> argv{words[0].data(), words[1].data(), words[2].data(), nullptr};
  const int error = posix_spawn(&process_, "/bin/sh", &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(in[0]);
  close(out[1]);
  if (error != 0) throw std::runtime_error("cannot start the shell");
}

Shell::~Shell() {
  if (process_ > 0) {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
  if (input_ >= 0) close(input_);
  close(output_);
}

bool Shell::Stop() const {
  int status = 0;
  return kill(process_, SIGSTOP) == 0 && waitpid(process_, &status, WUNTRACED) > 0 &&
         WIFSTOPPED(status);
}

void Shell::Write(std::string_view text) const {
  if (const absl::Status status = terminal::WriteAll(input_, text); !status.ok())
    ThrowStatus(status);
}

std::optional<std::string> Shell::ReadLine() { return Must(lines_->Next()); }

Shell::Outcome Shell::Finish() {
  close(std::exchange(input_, -1));
  std::string output;
  while (const std::optional<std::string> line = ReadLine()) output += *line + '\n';
  int status = 0;
  if (waitpid(std::exchange(process_, -1), &status, 0) < 0) throw std::runtime_error("cannot wait");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

}  // namespace dormouse::test
