#include "engine/store/event_feed.h"

#include <algorithm>

#include "dormouse/errors.h"
#include "engine/store/call.h"

namespace dormouse::engine {

EventFeed::EventFeed(std::function<void(const Event&)> listener, Clock& clock)
    : listener_(std::move(listener)),
      clock_(clock),
      followers_((InstanceId::Random().high >> 16) + 1),
      active_(listener_ != nullptr) {
  if (active()) StartWorker();
}

void EventFeed::StartWorker() {
  worker_.emplace("dormouse-events", signal_, [this] { return Deliver(RealNow()) - RealNow(); });
}

void EventFeed::Follow(const command::Follow& command, Completion& completion) {
  const std::lock_guard lock(mutex_);
  followers_.Add(command, completion, RealNow());
  active_ = true;
  if (!worker_) StartWorker();
  signal_.Raise();
}

Event EventFeed::EventNow(EventKind kind) const {
  return {.time = absl::FromUnixMillis(absl::ToUnixMillis(clock_.Now().wall)), .kind = kind};
}

void EventFeed::NoteMissed() {
  if (events_.empty() || events_.back().second.kind != EventKind::kMissed)
    events_.emplace_back(0, EventNow(EventKind::kMissed));
}

void EventFeed::Add(std::vector<Event> events, format::Position position) {
  constexpr size_t kMostWaiting = 65'536;
  const std::lock_guard lock(mutex_);
  for (Event& event : events) {
    if (events_.size() >= kMostWaiting) return NoteMissed();
    events_.emplace_back(position, std::move(event));
  }
}

void EventFeed::Announce(EventKind kind, std::string type) {
  if (!active()) return;
  Event event = EventNow(kind);
  event.type = std::move(type);
  Add({std::move(event)}, /*position=*/0);
  signal_.Raise();
}

void EventFeed::Release(format::Position durable) {
  if (!active()) return;
  const std::lock_guard lock(mutex_);
  released_ = durable;
  if (!events_.empty() && events_.front().first <= released_) signal_.Raise();
}

void EventFeed::DropUnreleased() {
  const std::lock_guard lock(mutex_);
  const size_t dropped =
      std::erase_if(events_, [this](const auto& waiting) { return waiting.first > released_; });
  for (auto& [position, event] : events_) position = 0;
  released_ = 0;
  if (dropped > 0) NoteMissed();
  signal_.Raise();
}

void EventFeed::Stop() {
  worker_.reset();
  Deliver(absl::InfiniteDuration());
}

// Returns when to do so again. At an infinite `now`, followers with no news are told of the close.
absl::Duration EventFeed::Deliver(absl::Duration now) {
  std::unique_lock lock(mutex_);
  // A batch at a time, so that followers are answered however busy the store is.
  constexpr int kBatch = 1024;
  const auto ready = [this] { return !events_.empty() && events_.front().first <= released_; };
  const bool closing = now == absl::InfiniteDuration();
  for (int count = 0; ready() && (closing || count < kBatch); ++count) {
    Event event = std::move(events_.front().second);
    events_.pop_front();
    if (listener_) {
      lock.unlock();
      listener_(event);
      lock.lock();
    }
    followers_.Record(std::move(event));
  }
  Followers::Answers answers = followers_.TakeAnswers(now, EventNow(EventKind::kMissed));
  active_ = listener_ != nullptr || followers_.gathering();
  if (!active()) events_.clear();
  const absl::Duration next = ready() ? now : followers_.next_alarm();
  lock.unlock();
  for (auto& [completion, happenings] : answers) {
    if (closing && happenings.events.empty()) {
      completion->Complete(MakeError(Error::kClosed, "the store has been closed"), {});
    } else if (happenings.events.empty() && completion->impatient()) {
      completion->Complete(StoppedWaiting(), {});
    } else {
      completion->Complete(absl::OkStatus(), std::move(happenings));
    }
  }
  return next;
}

}  // namespace dormouse::engine
