#include "api/host/loop.h"

#include <algorithm>
#include <chrono>

namespace dormouse::host {
namespace {

// So that a step of the wall clock is noticed.
constexpr absl::Duration kLongestSleep = absl::Seconds(1);
constexpr absl::Duration kShortestRetry = absl::Milliseconds(1);
constexpr absl::Duration kLongestRetry = absl::Milliseconds(200);

absl::Duration RealTime() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace

bool Loop::Post(Task task) {
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  posted_.push_back(std::move(task));
  // Under the mutex: this task may be the last, and the host destroyed as soon as it has run.
  if (std::exchange(asleep_, false)) arrived_.notify_one();
  return true;
}

void Loop::After(absl::Duration delay, Task task) {
  later_.emplace(RealTime() + delay, std::move(task));
}

Host::Callback Loop::Expect(Host::Callback done) {
  ++unanswered_;
  return [this, waiting = std::move(done)](absl::StatusOr<Bytes> result) mutable {
    Post([this, told = std::move(waiting), answer = std::move(result)]() mutable {
      --unanswered_;
      told(std::move(answer));
    });
  };
}

void Loop::Turn(absl::Duration wait) {
  if (!later_.empty()) wait = std::min(wait, later_.begin()->first - RealTime());
  {
    std::unique_lock lock(mutex_);
    if (posted_.empty() && wait > absl::ZeroDuration()) {
      asleep_ = true;
      arrived_.wait_for(lock, absl::ToChronoNanoseconds(std::min(wait, kLongestSleep)));
      asleep_ = false;
    }
    running_.swap(posted_);
  }
  while (!later_.empty() && later_.begin()->first <= RealTime()) {
    running_.push_back(std::move(later_.extract(later_.begin()).mapped()));
  }
  now_ = options_.clock->Now();
  for (Task& task : running_) task();
  running_.clear();
}

bool Loop::Close() {
  const std::lock_guard lock(mutex_);
  return closed_ = unanswered_ == 0 && later_.empty() && posted_.empty();
}

std::optional<absl::Duration> Loop::RetryDelay(const absl::Status& status,
                                               std::optional<absl::Duration>& first_refused) const {
  const std::optional<Error> error = ErrorOf(status);
  if (error != Error::kBusy && error != Error::kNoSpace) return std::nullopt;
  return NextDelay(first_refused);
}

std::optional<absl::Duration> Loop::NextDelay(std::optional<absl::Duration>& first_refused) const {
  const absl::Duration now = RealTime();
  if (!first_refused) first_refused = now;
  const absl::Duration waited = now - *first_refused;
  if (waited >= options_.timeout) return std::nullopt;
  return std::clamp(waited / 2, kShortestRetry, kLongestRetry);
}

}  // namespace dormouse::host
