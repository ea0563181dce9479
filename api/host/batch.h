// Steps of one instance that share a save.

#ifndef DORMOUSE_API_HOST_BATCH_H_
#define DORMOUSE_API_HOST_BATCH_H_

#include <cstdint>

#include "api/host/step.h"

namespace dormouse::host {

struct Batch {
  // Moves in what a step has done since its last checkpoint. REQUIRES: no other step has sealed it.
  void Add(Changes& step);

  Changes changes{};
  Calls replies{};  // To be released once it is durable.
  uint64_t steps = 0;
  bool dirty = false;
  // Someone can see what it does, so it does not wait for `time_to_persist`.
  bool urgent = false;
  // Other instances may make the store refuse it, so no step may build on it until it is durable.
  bool sealed = false;
  bool checkpoint = false;  // A handler is waiting for it.
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_BATCH_H_
