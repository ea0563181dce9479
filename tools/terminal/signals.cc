#include "tools/terminal/signals.h"

#include <cerrno>

namespace dormouse::terminal {

StopSignals::StopSignals() {
  sigemptyset(&signals_);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals_, number);
  }
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

bool StopSignals::Wait(absl::Duration timeout) const {
  const timespec span = absl::ToTimespec(timeout);
  const timespec* limit = timeout == absl::InfiniteDuration() ? nullptr : &span;
  while (sigtimedwait(&signals_, nullptr, limit) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace dormouse::terminal
