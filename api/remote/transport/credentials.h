// Credentials, checked and read from their files.

#ifndef DORMOUSE_API_REMOTE_TRANSPORT_CREDENTIALS_H_
#define DORMOUSE_API_REMOTE_TRANSPORT_CREDENTIALS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "api/remote/transport/address.h"
#include "dormouse/remote.h"

namespace dormouse::remote {

inline constexpr std::string_view kTokenHeader = "authorization";
inline constexpr std::string_view kClientHeader = "dormouse-client";

struct Secrets {
  // Each reads only the files that its side uses. Refuses: `invalid`.
  static absl::StatusOr<Secrets> OfServer(const Credentials& credentials);
  static absl::StatusOr<Secrets> OfClient(const Credentials& credentials);

  // `invalid` unless they are enough for `address`.
  absl::Status Suffice(const Address& address) const;
  // Takes a time that does not depend on how much of `header` is right.
  bool Admit(std::string_view header) const;

  std::string authorization{};  // The value of kTokenHeader, or empty.
  std::string certificates{};   // A server's own, or those that a client trusts. Empty if no TLS.
  std::string key{};
  const char* tls_needs = "";
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_TRANSPORT_CREDENTIALS_H_
