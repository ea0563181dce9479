#ifndef DORMOUSE_API_OPS_SCRIPT_H_
#define DORMOUSE_API_OPS_SCRIPT_H_

#include <memory>
#include <optional>

#include "api/ops/labels.h"
#include "dormouse/clock.h"
#include "dormouse/options.h"
#include "dormouse/store.h"

namespace dormouse::ops {

// What a script's commands act on.
struct Script {
  Store store;
  LockSettings lock_settings{};          // What each owner starts with.
  std::shared_ptr<ManualClock> clock{};  // Null if the store runs on the machine's.
  // Without them, the ops of owners and locks are refused, and the rest may run on many threads.
  std::optional<Labels> labels = Labels();
};

}  // namespace dormouse::ops

#endif  // DORMOUSE_API_OPS_SCRIPT_H_
