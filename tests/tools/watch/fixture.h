// A store `s` to be watched, and commands that run until they are stopped.

#ifndef DORMOUSE_TESTS_TOOLS_WATCH_FIXTURE_H_
#define DORMOUSE_TESTS_TOOLS_WATCH_FIXTURE_H_

#include <csignal>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "dormouse/store.h"
#include "tests/tools/cli/fixture.h"

namespace dormouse::test {

inline bool Eventually(const std::function<bool()>& condition) {
  const absl::Time deadline = absl::Now() + absl::Seconds(60);
  while (!condition()) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(10));
  }
  return true;
}

// Saves an instance that has a state, and unlocks it.
inline InstanceId Put(Store& store, const std::string& type, Changes changes = {},
                      InstanceId id = InstanceId::Random()) {
  Owner owner = Must(store.Register({.machine = "maker"}));
  changes.state = "the state";
  changes.unlock = true;
  EXPECT_OK(Must(owner.Create(id, type)).lock.Save(std::move(changes)));
  return id;
}

// `dormouse ARGUMENTS`, whose output goes to a file so that it can be waited for with a deadline.
class Daemon {
 public:
  Daemon(const ScratchDirectory& scratch, const std::string& arguments)
      : log_(scratch / InstanceId::Random().ToString()),
        shell_(scratch.path(), "exec dormouse " + arguments + " >'" + log_ + "' 2>&1") {}

  pid_t process() const { return shell_.process(); }
  std::string Output() const { return ContentsOf(log_); }

  // Throws unless the output comes to hold `text`.
  void Await(const std::string& text) const {
    if (Eventually([&] { return Output().find(text) != std::string::npos; })) return;
    throw std::runtime_error("there is no \"" + text + "\" in:\n" + Output());
  }

  // Returns the exit code.
  int Stop() {
    kill(shell_.process(), SIGTERM);
    return shell_.Finish().exit_code;
  }

 private:
  const std::string log_;
  Shell shell_;
};

class Watched : public Program {
 protected:
  Store Open(const std::string& name = "s", const Options& options = {}) {
    return Must(Store::Open(scratch_ / name, options));
  }
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_TOOLS_WATCH_FIXTURE_H_
