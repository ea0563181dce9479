#ifndef DORMOUSE_ENGINE_STORE_RUNNER_H_
#define DORMOUSE_ENGINE_STORE_RUNNER_H_

#include <mutex>

#include "absl/time/time.h"
#include "engine/store/executor.h"

namespace dormouse::engine {

// The store's own thread for calls: it keeps time, sweeps up after owners that have ended, wakes
// the calls that are waiting, and runs the backlog. For one thread.
class Runner {
 public:
  Runner(Executor& executor, const Executor::Parts& parts, const Leases& leases)
      : executor_(executor), parts_(parts), leases_(leases) {}

  absl::Duration Step();

  // Answers every call. REQUIRES: the store is closing, and no Submit is under way or follows.
  void Drain();

 private:
  absl::Duration Sweep(std::unique_lock<std::mutex>& lock);
  // Returns false if the store is overloaded.
  bool RunFirstOfBacklog(std::unique_lock<std::mutex>& lock);
  absl::Duration WakeClaims();

  Executor& executor_;
  const Executor::Parts parts_;
  const Leases& leases_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_RUNNER_H_
