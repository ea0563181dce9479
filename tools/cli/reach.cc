#include "tools/cli/reach.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"

namespace dormouse::cli {

absl::StatusOr<Store> ConnectTo(const std::string& address) {
  DM_ASSIGN_OR_RETURN(const Credentials credentials, Credentials::FromEnvironment());
  return Store::Connect(address, {.credentials = credentials});
}

absl::StatusOr<Store> OpenOrConnect(const std::string& path, const Options& options) {
  absl::StatusOr<Store> opened = Store::Open(path, options);
  if (ErrorOf(opened.status()) != Error::kInUse) return opened;
  const std::string address = DefaultAddress(path);
  std::error_code error;
  absl::StatusOr<Store> served =
      std::filesystem::is_socket(address.substr(address.find(':') + 1), error)
          ? Store::Connect(address)
          : absl::NotFoundError("it runs no server at " + address);
  if (served.ok()) return served;
  return MakeError(Error::kInUse,
                   absl::StrFormat("%s; %s", opened.status().message(), served.status().message()));
}

}  // namespace dormouse::cli
