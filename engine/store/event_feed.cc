#include "engine/store/event_feed.h"

#include <algorithm>

namespace dormouse::engine {

EventFeed::EventFeed(std::function<void(const Event&)> listener, Clock& clock)
    : listener_(std::move(listener)), clock_(clock) {
  if (!active()) return;
  worker_.emplace("dormouse-events", signal_, [this] {
    Deliver();
    return absl::InfiniteDuration();
  });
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
  Deliver();
}

void EventFeed::Deliver() {
  std::unique_lock lock(mutex_);
  while (!events_.empty() && events_.front().first <= released_) {
    const Event event = std::move(events_.front().second);
    events_.pop_front();
    lock.unlock();
    listener_(event);
    lock.lock();
  }
}

}  // namespace dormouse::engine
