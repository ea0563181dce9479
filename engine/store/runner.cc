#include "engine/store/runner.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "engine/rules/rules.h"

namespace dormouse::engine {
namespace {

using Next = Executor::Next;
constexpr Executor::Thread kOurs = Executor::Thread::kOurs;

// Within this, a step of the wall clock is noticed.
constexpr absl::Duration kLongestSleep = absl::Milliseconds(500);
constexpr int kCallsPerStep = 64;

}  // namespace

absl::Duration Runner::Step() {
  std::unique_lock lock(parts_.mutex);
  parts_.waiters.set_next_look(std::numeric_limits<format::Micros>::min());  // We are awake.
  const absl::Duration next_sweep = Sweep(lock);
  parts_.waiters.WakeAlarms(RealNow());
  for (int i = 0; i < kCallsPerStep && !parts_.backlog.empty(); ++i) {
    if (RunFirstOfBacklog(lock)) continue;
    Pause(lock, kStallTime);
    break;
  }
  const absl::Duration sleep = std::min(WakeClaims(), next_sweep);
  if (sleep <= absl::ZeroDuration() && parts_.backlog.empty()) Pause(lock, kStallTime / 10);
  return sleep;
}

// Returns how soon to do so again.
absl::Duration Runner::Sweep(std::unique_lock<std::mutex>& lock) {
  if (parts_.data.image->catalog().ended_owners().empty()) return absl::InfiniteDuration();
  const Rule rule = Decider::Sweep;
  Call call{.rule = &rule};
  Executor::Try last;
  executor_.Run(call, kOurs, lock, last);
  if (!last.outcome.status.ok()) return absl::Milliseconds(50);
  return last.outcome.change.empty() ? absl::InfiniteDuration() : absl::ZeroDuration();
}

bool Runner::RunFirstOfBacklog(std::unique_lock<std::mutex>& lock) {
  auto [call, weight] = parts_.backlog.Pop();
  Executor::Try last;
  const bool has_waited = call.ticket != 0;
  const Next next = executor_.Run(call, kOurs, lock, last);

  // If it was woken for a lock, and has neither taken it nor kept its place, the turn passes on.
  const bool took_it =
      next == Next::kAnswer && last.outcome.status.ok() && !last.outcome.decision.sightings.empty();
  const bool in_line = next != Next::kAnswer;
  if (has_waited && (call.subject != weight.subject || !(took_it || in_line)))
    parts_.waiters.WakeFirstFor(weight.subject);

  if (next == Next::kAnswer) {
    parts_.backlog.Done(weight);
    lock.unlock();
    executor_.Answer(call, kOurs, last);
    lock.lock();
    return true;
  }
  if (next == Next::kYield) {
    parts_.backlog.PushBack(std::move(call));
  } else if (next != Next::kParked) {
    parts_.backlog.PushFront(std::move(call));
  }
  if (next == Next::kGiveWay) parts_.waiters.WakeFirstFor(last.contested);
  parts_.backlog.Done(weight);
  if (next == Next::kYield) Pause(lock, absl::ZeroDuration());
  return next != Next::kStall;
}

// Wakes the claims for which there is work, and returns how long until the next step.
absl::Duration Runner::WakeClaims() {
  cache::Image& image = *parts_.data.image;
  const Moment now = parts_.owners.Now();
  const bool all_fired = image.Advance(now.wall);
  format::Micros next = now.wall + absl::ToInt64Microseconds(kLongestSleep);
  if (parts_.waiters.any_await_work()) next = std::min(next, image.schedule().NextTimer());
  parts_.waiters.WakeForWork([&](OwnerId owner) {
    const format::Micros due = image.schedule().NextDue(rules::QueuesOf(image.catalog(), owner));
    next = std::min(next, std::max(due, now.wall));
    return due <= now.wall;
  });
  if (!all_fired || !parts_.backlog.empty()) return absl::ZeroDuration();
  parts_.waiters.set_next_look(next);
  return std::min({absl::Microseconds(next - now.wall), parts_.waiters.next_alarm() - RealNow(),
                   leases_.next_end() - now.monotonic});
}

void Runner::Drain() {
  std::unique_lock lock(parts_.mutex);
  // Each is decided once more, and told that the store is closing if it would wait.
  parts_.waiters.WakeAlarms(absl::InfiniteDuration());
  while (!parts_.backlog.empty()) {
    if (!RunFirstOfBacklog(lock)) Pause(lock, kStallTime);
  }
}

}  // namespace dormouse::engine
