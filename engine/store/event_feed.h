#ifndef DORMOUSE_ENGINE_STORE_EVENT_FEED_H_
#define DORMOUSE_ENGINE_STORE_EVENT_FEED_H_

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dormouse/clock.h"
#include "dormouse/events.h"
#include "engine/store/followers.h"
#include "engine/store/worker.h"
#include "format/record.h"

namespace dormouse::engine {

// Takes events to the listener and the followers, in order, once they are durable. Until there is
// one of those it has no thread, and while there is none nothing is given to it. Thread-safe.
class EventFeed {
 public:
  EventFeed(std::function<void(const Event&)> listener, Clock& clock);

  bool active() const { return active_.load(std::memory_order_relaxed); }
  void Follow(const command::Follow& command, Completion& completion);
  void EndWaits() { signal_.Raise(); }

  // They wait until the journal is durable up to `position`.
  void Add(std::vector<Event> events, format::Position position);
  // For an event that is about no instance.
  void Announce(EventKind kind, std::string type = {});
  void Release(format::Position durable);
  // The journal has been closed, so what has not been released never will be.
  void DropUnreleased();
  // Delivers what has been released, and ends the thread.
  void Stop();

 private:
  Event EventNow(EventKind kind) const;
  void NoteMissed();
  void StartWorker();
  absl::Duration Deliver(absl::Duration now);

  const std::function<void(const Event&)> listener_;
  Clock& clock_;
  std::mutex mutex_;
  std::deque<std::pair<format::Position, Event>> events_;
  format::Position released_ = 0;
  Followers followers_;
  std::atomic<bool> active_;
  Signal signal_;
  std::optional<Worker> worker_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_EVENT_FEED_H_
