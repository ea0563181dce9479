// What the argument STORE means. Every command finds its store here.

#ifndef DORMOUSE_TOOLS_CLI_STORES_H_
#define DORMOUSE_TOOLS_CLI_STORES_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "dormouse/config.h"
#include "dormouse/options.h"
#include "dormouse/store.h"
#include "tools/cli/command.h"

namespace dormouse::cli {

// Declares the argument STORE, and returns where its value will be.
const std::string& AddStoreArgument(Command& command);

// Declares --config, which AddStoreArgument does too.
void AddConfigOption(Command& command);

// The file that --config or else DORMOUSE_CONFIG names, or else ./dormouse.toml. If that last is
// neither there nor `required`, the answer is empty.
absl::StatusOr<Config> LoadConfig(bool required);

// The store that `config` has by this name, or else the directory, with no name and no settings.
// Refuses a name that is also that of another directory here.
absl::StatusOr<Configured> Resolve(const Config& config, const std::string& store);

// The same with LoadConfig, unless `store` is plainly a path.
absl::StatusOr<Configured> Resolve(const std::string& store);

// Whether the two paths lead to one file or directory.
bool IsSamePlace(const std::string& one, const std::string& other);

struct Location {
  std::string path{};
  Options options{};
};

// Where `store`, a directory or a name, is or would be, and the options that the file gives it.
// Refuses an address.
absl::StatusOr<Location> Locate(const std::string& store);

// Neither makes a store, or alters the settings that it keeps. Both take an address too, and the
// second goes through the store's socket if another process has it open.
absl::StatusOr<std::unique_ptr<Reader>> OpenToRead(const std::string& store);
absl::StatusOr<Store> OpenToWrite(const std::string& store);

// A store to change, and a view of it from before the first change.
struct Workbench {
  std::optional<Store> store{};  // None in a dry run.
  std::unique_ptr<Reader> reader{};

  static absl::StatusOr<Workbench> Open(const std::string& name, bool dry_run = false);
  absl::Status Close() { return store ? store->Close() : absl::OkStatus(); }
};

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_STORES_H_
