// Store::Connect.

#include "api/remote/client.h"
#include "api/remote/transport/address.h"
#include "dormouse/status_macros.h"

namespace dormouse {

absl::StatusOr<Store> Store::Connect(const std::string& address) { return Connect(address, {}); }

absl::StatusOr<Store> Store::Connect(const std::string& address, const ConnectOptions& options) {
  DM_ASSIGN_OR_RETURN(const remote::Address parsed, remote::Address::Parse(address));
  if (options.connect_timeout <= absl::ZeroDuration() ||
      options.busy_timeout < absl::ZeroDuration()) {
    return MakeError(Error::kInvalid,
                     "connect_timeout must be above zero, and busy_timeout not below");
  }
  DM_ASSIGN_OR_RETURN(auto client, remote::Client::Connect(parsed.ToString(), options));
  return Wrap(std::move(client), options.polled);
}

}  // namespace dormouse
