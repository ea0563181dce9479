#include "dormouse/clock.h"

#include <algorithm>
#include <ctime>
#include <utility>

namespace dormouse {
namespace {

class SystemClock final : public Clock {
 public:
  // Not absl::Now, which interpolates and so can run ahead of the kernel's clock or miss a step.
  Reading Now() override {
    timespec wall{};
    timespec monotonic{};
    clock_gettime(CLOCK_REALTIME, &wall);
    clock_gettime(CLOCK_MONOTONIC, &monotonic);
    return {absl::TimeFromTimespec(wall), absl::DurationFromTimespec(monotonic)};
  }
};

}  // namespace

std::shared_ptr<Clock> Clock::System() noexcept { return std::make_shared<SystemClock>(); }

void ManualClock::Advance(absl::Duration elapsed) {
  elapsed = std::max(elapsed, absl::ZeroDuration());
  std::unique_lock lock(mutex_);
  now_.wall += elapsed;
  now_.monotonic += elapsed;
  TellWatchers(std::move(lock));
}

void ManualClock::Set(absl::Time wall) {
  std::unique_lock lock(mutex_);
  now_.wall = wall;
  TellWatchers(std::move(lock));
}

Clock::Reading ManualClock::Now() {
  const std::lock_guard lock(mutex_);
  return now_;
}

void ManualClock::Watch(const std::shared_ptr<std::function<void()>>& on_jump) {
  const std::lock_guard lock(mutex_);
  watchers_.push_back(on_jump);
}

void ManualClock::TellWatchers(std::unique_lock<std::mutex> lock) {
  std::erase_if(watchers_, [](const auto& watcher) { return watcher.expired(); });
  const auto watchers = watchers_;
  lock.unlock();  // A watcher may read the clock.
  for (const auto& watcher : watchers) {
    if (const auto on_jump = watcher.lock()) (*on_jump)();
  }
}

}  // namespace dormouse
