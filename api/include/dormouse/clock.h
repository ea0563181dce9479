#ifndef DORMOUSE_CLOCK_H_
#define DORMOUSE_CLOCK_H_

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/time/time.h"

namespace dormouse {

// The time that timers and leases follow. How long a call waits is always real time.
// Implementations are thread-safe.
class Clock {
 public:
  struct Reading {
    absl::Time wall;           // Timers follow this. It may step either way.
    absl::Duration monotonic;  // Leases follow this. It never goes back.
  };

  // The machine's clocks.
  static std::shared_ptr<Clock> System() noexcept;

  virtual ~Clock() = default;
  virtual Reading Now() = 0;

  // A clock that jumps calls `on_jump` after each jump, for as long as the caller keeps it alive.
  virtual void Watch(const std::shared_ptr<std::function<void()>>& /*on_jump*/) {}
};

// A clock for tests, which moves only when told to. Every call that follows a move sees the store
// as it is at the new time.
class ManualClock final : public Clock {
 public:
  explicit ManualClock(absl::Time start) : now_{start, absl::ZeroDuration()} {}

  // Time passes, for timers and leases alike. A negative `elapsed` counts as zero.
  void Advance(absl::Duration elapsed);
  // Steps the wall clock alone.
  void Set(absl::Time wall);

  Reading Now() override;
  void Watch(const std::shared_ptr<std::function<void()>>& on_jump) override;

 private:
  void TellWatchers(std::unique_lock<std::mutex> lock);

  std::mutex mutex_;
  Reading now_;
  std::vector<std::weak_ptr<std::function<void()>>> watchers_;
};

}  // namespace dormouse

#endif  // DORMOUSE_CLOCK_H_
