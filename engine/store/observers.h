#ifndef DORMOUSE_ENGINE_STORE_OBSERVERS_H_
#define DORMOUSE_ENGINE_STORE_OBSERVERS_H_

#include "engine/store/event_feed.h"
#include "engine/store/meter.h"
#include "engine/store/worker.h"

namespace dormouse::engine {

// Those who are told what a Core does. They outlast its replacement after a failure.
struct Observers {
  explicit Observers(const Options& options) : events(options.listener, *options.clock) {}

  Meter meter;
  EventFeed events;
  Signal failure;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_OBSERVERS_H_
