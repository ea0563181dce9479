// The commands of `dormouse batch`. docs/cli.md describes each.

#ifndef DORMOUSE_TOOLS_CLI_OPS_H_
#define DORMOUSE_TOOLS_CLI_OPS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tools/cli/script.h"

namespace dormouse::cli {

// Carries out one command, and returns its reply. Both are JSON.
std::string Execute(Script& script, std::string_view command);

// The reply that reports `status`, which is not OK.
std::string Refusal(const absl::Status& status);

// The name of the error that `status` carries.
std::string_view ErrorName(const absl::Status& status);

std::vector<const char*> OpNames();

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_OPS_H_
