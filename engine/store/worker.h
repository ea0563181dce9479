// Background work is a bounded step that says when it should next run. This gives it a thread.

#ifndef DORMOUSE_ENGINE_STORE_WORKER_H_
#define DORMOUSE_ENGINE_STORE_WORKER_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/time/time.h"

namespace dormouse::engine {

// Real, monotonic time, from an arbitrary start. Waits and timeouts follow this, not the Clock.
absl::Duration RealNow();

// Starts `deadline` on the first call. Returns whether it is still ahead.
bool HasTimeLeft(std::optional<absl::Duration>& deadline, absl::Duration timeout);

// Lets go of `lock` for `time`, or if that is zero gives others a turn: a mutex is not fair by
// itself.
void Pause(std::unique_lock<std::mutex>& lock, absl::Duration time);

// Asks for a step to run soon. Thread-safe, and cheap when it has been asked for already.
class Signal {
 public:
  void Raise();
  // Returns once it is raised or `timeout` has passed, and lowers it.
  void Wait(absl::Duration timeout);

 private:
  std::atomic<bool> raised_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

class Worker {
 public:
  // Runs `step` at once, and again when `signal` is raised or the time it returned has passed.
  Worker(const char* name, Signal& signal, std::function<absl::Duration()> step);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Waits for the step under way.
  ~Worker();

 private:
  Signal& signal_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_WORKER_H_
