// Waiting for what a store does by itself, and hearing its events.

#ifndef DORMOUSE_TESTS_API_STORE_WATCHING_H_
#define DORMOUSE_TESTS_API_STORE_WATCHING_H_

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "dormouse/store.h"
#include "tests/support/testing.h"

namespace dormouse::test {

inline constexpr absl::Time kStart = absl::FromUnixSeconds(1'893'456'000);  // The year 2030.
// For a wait that something else must end. A test that waits it out fails.
inline constexpr absl::Duration kLongWait = absl::Seconds(60);
// For a wait that is meant to run out.
inline constexpr absl::Duration kShortWait = absl::Milliseconds(30);
inline constexpr absl::Duration kTick = absl::Microseconds(1);

// For what a background thread is to bring about. Gives up only after far longer than it needs.
inline bool Eventually(const std::function<bool()>& condition) {
  for (const absl::Time end = absl::Now() + kLongWait; absl::Now() < end;) {
    if (condition()) return true;
    absl::SleepFor(absl::Milliseconds(1));
  }
  return false;
}

// Gives a wrong answer the time to arrive.
template <class T>
bool StillWaits(const Pending<T>& pending) {
  absl::SleepFor(kShortWait);
  return !pending.ready();
}

// What a claim of one returned.
inline Loaded Only(absl::StatusOr<std::vector<Loaded>> claimed) {
  std::vector<Loaded> all = Must(std::move(claimed));
  EXPECT_EQ(all.size(), 1U);
  return std::move(all.at(0));
}

// Keeps what a listener hears. Thread-safe, and the store may outlive it.
class EventLog {
 public:
  std::function<void(const Event&)> Listener() const {
    return [state = state_](const Event& event) {
      const std::lock_guard lock(state->mutex);
      state->events.push_back(event);
    };
  }

  std::vector<Event> events() const {
    const std::lock_guard lock(state_->mutex);
    return state_->events;
  }
  size_t Count(EventKind kind) const {
    const std::lock_guard lock(state_->mutex);
    return std::ranges::count(state_->events, kind, &Event::kind);
  }
  bool Hears(EventKind kind, size_t times = 1) const {
    return Eventually([&] { return Count(kind) >= times; });
  }

 private:
  struct State {
    std::mutex mutex;
    std::vector<Event> events;
  };
  const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_API_STORE_WATCHING_H_
