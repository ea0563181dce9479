// How a command that runs until it is told to stop hears of that.

#ifndef DORMOUSE_TOOLS_TERMINAL_SIGNALS_H_
#define DORMOUSE_TOOLS_TERMINAL_SIGNALS_H_

#include <csignal>

#include "absl/time/time.h"

namespace dormouse::terminal {

// Blocks SIGTERM, SIGINT and SIGHUP for good, though not one that is ignored, as under nohup. Make
// it before any other thread starts, so that each inherits the block.
class StopSignals {
 public:
  StopSignals();

  // Returns whether one came within `timeout`, which may be infinite.
  bool Wait(absl::Duration timeout = absl::InfiniteDuration()) const;

 private:
  sigset_t signals_{};
};

}  // namespace dormouse::terminal

#endif  // DORMOUSE_TOOLS_TERMINAL_SIGNALS_H_
