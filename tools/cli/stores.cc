#include "tools/cli/stores.h"

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/cli/reach.h"

namespace dormouse::cli {
namespace {

// A process runs one command, so all can share it.
std::optional<std::string>& ConfigArgument() {
  static std::optional<std::string> file;
  return file;
}

absl::Status NeedsTheFiles(const std::string& address) {
  return MakeError(Error::kInvalid,
                   "this command works on a store's files: give its directory, and not " + address);
}

}  // namespace

const std::string& AddStoreArgument(Command& command) {
  auto& store = command.Keep<std::string>();
  command.Required("STORE", store,
                   "The store's directory, its name in dormouse.toml or its address");
  AddConfigOption(command);
  return store;
}

void AddConfigOption(Command& command) {
  command.Optional("--config FILE", ConfigArgument(), "Read this in place of ./dormouse.toml");
}

absl::StatusOr<Config> LoadConfig(bool required) {
  if (ConfigArgument()) return Config::Load(*ConfigArgument());
  const char* named = std::getenv("DORMOUSE_CONFIG");
  if (named != nullptr && *named != '\0') return Config::Load(named);
  absl::StatusOr<Config> config = Config::Load();
  if (!required && ErrorOf(config.status()) == Error::kNotFound) return Config();
  return config;
}

bool IsSamePlace(const std::string& one, const std::string& other) {
  std::error_code error;
  return std::filesystem::equivalent(one, other, error);
}

absl::StatusOr<Configured> Resolve(const Config& config, const std::string& store) {
  if (store.empty()) return MakeError(Error::kInvalid, "STORE is empty");
  if (IsAddress(store)) return NeedsTheFiles(store);
  const auto named = config.stores().find(store);
  if (named == config.stores().end()) return Configured{.path = store};
  const Configured& given = named->second;
  if (std::error_code error; given.options.persistence &&
                             std::filesystem::is_directory(store, error) &&
                             !IsSamePlace(store, given.path)) {
    return MakeError(
        Error::kInvalid,
        absl::StrFormat("%s is both a directory here and a name in %s: write ./%s or %s", store,
                        config.file(), store, given.path));
  }
  return given;
}

absl::StatusOr<Configured> Resolve(const std::string& store) {
  // No name looks like this, so a path works even when the file is broken.
  if (IsAddress(store) || store.starts_with('.') || store.find('/') != std::string::npos) {
    return Configured{.path = store};
  }
  DM_ASSIGN_OR_RETURN(const Config config, LoadConfig(/*required=*/false));
  return Resolve(config, store);
}

absl::StatusOr<Location> Locate(const std::string& store) {
  if (IsAddress(store)) return NeedsTheFiles(store);
  DM_ASSIGN_OR_RETURN(Configured given, Resolve(store));
  if (!given.options.persistence) {
    return MakeError(Error::kInvalid,
                     store + " has persistence = false, and so is only in the memory of its host");
  }
  return Location{.path = std::move(given.path), .options = std::move(given.options)};
}

absl::StatusOr<std::unique_ptr<Reader>> OpenToRead(const std::string& store) {
  if (IsAddress(store)) {
    DM_ASSIGN_OR_RETURN(const Credentials credentials, Credentials::FromEnvironment());
    return ConnectReader(store, {.credentials = credentials});
  }
  DM_ASSIGN_OR_RETURN(const Location location, Locate(store));
  return Reader::Open(location.path);
}

absl::StatusOr<Store> OpenToWrite(const std::string& store) {
  if (IsAddress(store)) return ConnectTo(store);
  DM_ASSIGN_OR_RETURN(Location location, Locate(store));
  location.options.settings = {};
  location.options.create_if_missing = false;
  return OpenOrConnect(location.path, location.options);
}

absl::StatusOr<Workbench> Workbench::Open(const std::string& name, bool dry_run) {
  Workbench bench;
  // The store comes first, so that only a host that serves it can change what the reader shows.
  if (!dry_run) {
    DM_ASSIGN_OR_RETURN(bench.store, OpenToWrite(name));
  }
  DM_ASSIGN_OR_RETURN(bench.reader, OpenToRead(name));
  return bench;
}

}  // namespace dormouse::cli
