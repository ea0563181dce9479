// Reaching a store through its server, with the credentials in the environment.

#ifndef DORMOUSE_TOOLS_CLI_REACH_H_
#define DORMOUSE_TOOLS_CLI_REACH_H_

#include <string>

#include "absl/status/statusor.h"
#include "dormouse/remote.h"

namespace dormouse::cli {

absl::StatusOr<Store> ConnectTo(const std::string& address);

// Opens the store at `path`, or if another process has, goes through the socket in its directory.
// If nothing answers there, it is `in_use`.
absl::StatusOr<Store> OpenOrConnect(const std::string& path, const Options& options);

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_REACH_H_
