#include "engine/store/worker.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/time/clock.h"

namespace dormouse::engine {

absl::Duration RealNow() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

bool HasTimeLeft(std::optional<absl::Duration>& deadline, absl::Duration timeout) {
  const absl::Duration now = RealNow();
  if (!deadline) deadline = now + timeout;
  return now < *deadline;
}

void Pause(std::unique_lock<std::mutex>& lock, absl::Duration time) {
  lock.unlock();
  time > absl::ZeroDuration() ? absl::SleepFor(time) : std::this_thread::yield();
  lock.lock();
}

void Signal::Raise() {
  if (raised_.exchange(true)) return;
  // The waiter holds the mutex from its last look at raised_ until it sleeps.
  {
    const std::lock_guard lock(mutex_);
  }
  changed_.notify_one();
}

void Signal::Wait(absl::Duration timeout) {
  if (timeout > absl::ZeroDuration()) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, absl::ToChronoNanoseconds(std::min(timeout, absl::Hours(1))),
                      [this] { return raised_.load(); });
  }
  raised_.exchange(false);  // Reading it makes all that came before a Raise visible to the step.
}

Worker::Worker(const char* name, Signal& signal, std::function<absl::Duration()> step)
    : signal_(signal), thread_([this, name, run = std::move(step)] {
        pthread_setname_np(pthread_self(), name);
        while (!stopping_) signal_.Wait(run());
      }) {}

Worker::~Worker() {
  stopping_ = true;
  signal_.Raise();
  thread_.join();
}

}  // namespace dormouse::engine
