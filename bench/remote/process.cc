#include "bench/remote/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "api/remote/transport/acceptor.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::bench {

absl::StatusOr<std::unique_ptr<Process>> Process::Start(Options options) {
  constexpr uid_t kNobody = 65534;
  std::vector<char*> words;
  words.reserve(options.words.size() + 1);
  for (std::string& word : options.words) words.push_back(word.data());
  words.push_back(nullptr);
  std::array<char*, 2> environment{options.variable.empty() ? nullptr : options.variable.data()};
  const pid_t id = fork();
  if (id < 0) return remote::SystemError("cannot start " + options.words[0]);
  if (id > 0) return std::unique_ptr<Process>(new Process(id, options.directory));

  bool ready = chdir(options.directory.c_str()) == 0;
  const int log = open("log", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  ready = ready && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0;
  if (options.unprivileged && geteuid() == 0) {
    ready = ready && chown(".", kNobody, kNobody) == 0 && setgroups(0, nullptr) == 0 &&
            setgid(kNobody) == 0 && setuid(kNobody) == 0;
  }
  if (ready && prctl(PR_SET_PDEATHSIG, SIGINT) == 0)
    execvpe(words[0], words.data(), environment.data());
  perror(words[0]);
  _exit(EXIT_FAILURE);
}

Process::~Process() {
  if (Running()) kill(id_, SIGINT);
  Wait().IgnoreError();
}

bool Process::Running() {
  if (id_ != 0 && waitpid(id_, &status_, WNOHANG) != 0) id_ = 0;
  return id_ != 0;
}

absl::Status Process::Wait() {
  if (id_ != 0) waitpid(std::exchange(id_, 0), &status_, 0);
  if (status_ == 0) return absl::OkStatus();
  std::ostringstream log;
  log << std::ifstream(directory_ + "/log").rdbuf();
  return MakeError(Error::kIoError, log.str());
}

absl::StatusOr<uint16_t> FreePort() {
  DM_ASSIGN_OR_RETURN(const auto acceptor, remote::Acceptor::Bind({.host = "localhost"}));
  return acceptor->address().port;
}

}  // namespace dormouse::bench
