// The commands of `dormouse batch`. docs/cli.md describes each.

#ifndef DORMOUSE_TOOLS_CLI_OPS_H_
#define DORMOUSE_TOOLS_CLI_OPS_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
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

// Carries out one command, and returns its reply. Both are JSON.
std::string Execute(Script& script, std::string_view command);

// The reply that reports `status`, which is not OK.
std::string Refusal(const absl::Status& status);

// The name of the error that `status` carries.
std::string_view ErrorName(const absl::Status& status);

std::vector<const char*> OpNames();

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_OPS_H_
