#include "tools/cli/stores.h"

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::cli {

const std::string& AddStoreArgument(Command& command) {
  auto& store = command.Keep<std::string>();
  command.Required("STORE", store, "The store's directory");
  return store;
}

absl::StatusOr<Location> Locate(const std::string& store) {
  if (store.empty()) return MakeError(Error::kInvalid, "STORE is empty");
  return Location{.path = store};
}

absl::StatusOr<Store> OpenToWrite(const std::string& store) {
  DM_ASSIGN_OR_RETURN(Location location, Locate(store));
  location.options.create_if_missing = false;
  return Store::Open(location.path, location.options);
}

}  // namespace dormouse::cli
