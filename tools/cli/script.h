#ifndef DORMOUSE_TOOLS_CLI_SCRIPT_H_
#define DORMOUSE_TOOLS_CLI_SCRIPT_H_

#include <memory>

#include "dormouse/clock.h"
#include "dormouse/options.h"
#include "dormouse/store.h"
#include "tools/cli/labels.h"

namespace dormouse::cli {

// What a script's commands act on.
struct Script {
  Store store;
  LockSettings lock_settings{};          // What each owner starts with.
  std::shared_ptr<ManualClock> clock{};  // Null if the store runs on the machine's.
  Labels labels{};
};

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_SCRIPT_H_
