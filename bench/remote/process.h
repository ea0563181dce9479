#ifndef DORMOUSE_BENCH_REMOTE_PROCESS_H_
#define DORMOUSE_BENCH_REMOTE_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace dormouse::bench {

// A program that runs in `directory`, with its output in the file `log` there.
class Process {
 public:
  struct Options {
    std::string directory{};
    std::vector<std::string> words{};
    std::string variable{};     // NAME=VALUE, which is all of its environment.
    bool unprivileged = false;  // If we are root, it runs as nobody, who is given the directory.
  };

  static absl::StatusOr<std::unique_ptr<Process>> Start(Options options);
  // Sends SIGINT, and waits.
  ~Process();

  bool Running();
  // Fails with its log, unless it exits with 0.
  absl::Status Wait();

 private:
  Process(pid_t id, std::string directory) : id_(id), directory_(std::move(directory)) {}

  pid_t id_;  // 0 once it has ended.
  int status_ = 0;
  const std::string directory_;
};

// A port on loopback that nothing has just now.
absl::StatusOr<uint16_t> FreePort();

}  // namespace dormouse::bench

#endif  // DORMOUSE_BENCH_REMOTE_PROCESS_H_
