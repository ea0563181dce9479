// What the argument STORE means. Every command finds its store here.

#ifndef DORMOUSE_TOOLS_CLI_STORES_H_
#define DORMOUSE_TOOLS_CLI_STORES_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "dormouse/options.h"
#include "dormouse/status_macros.h"
#include "dormouse/store.h"
#include "tools/cli/command.h"

namespace dormouse::cli {

// Declares the argument STORE, and returns where its value will be.
const std::string& AddStoreArgument(Command& command);

struct Location {
  std::string path{};
  Options options{};
};

// Where `store` is or would be, and how to open it.
absl::StatusOr<Location> Locate(const std::string& store);

// Neither makes a store.
inline absl::StatusOr<std::unique_ptr<Reader>> OpenToRead(const std::string& store) {
  DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
  return Reader::Open(location.path);
}
absl::StatusOr<Store> OpenToWrite(const std::string& store);

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_STORES_H_
