#include "api/remote/transport/credentials.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"

namespace dormouse {
namespace {

absl::StatusOr<std::string> ReadSecret(const std::string& what, const std::string& path) {
  constexpr size_t kLargest = 4 << 20;
  const auto failure = [&] {
    const absl::Status cause = remote::SystemError(path);
    return MakeError(Error::kInvalid, absl::StrFormat("cannot read %s %s", what, cause.message()));
  };
  const remote::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) return failure();
  std::string text;
  for (std::array<char, 4096> block{}; text.size() <= kLargest;) {
    const ssize_t count = read(file.get(), block.data(), block.size());
    if (count < 0) return failure();
    if (count == 0) return text;
    text.append(block.data(), count);
  }
  return MakeError(Error::kInvalid, absl::StrFormat("%s %s is larger than 4 MiB", what, path));
}

absl::StatusOr<std::string> ReadPem(const std::string& what, const std::string& path,
                                    const std::string& label) {
  DM_ASSIGN_OR_RETURN(std::string text, ReadSecret(what, path));
  if (text.find(label + "-----") != std::string::npos) return text;
  return MakeError(Error::kInvalid, absl::StrFormat("%s %s has no %s in PEM", what, path, label));
}

absl::StatusOr<std::string> AuthorizationOf(const std::string& token) {
  if (token.empty()) return "";
  if (token.size() >= 16 && token.size() <= 1024 && std::ranges::all_of(token, absl::ascii_isgraph))
    return "Bearer " + token;
  return MakeError(Error::kInvalid, "the token must be from 16 to 1,024 visible ASCII characters");
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

absl::StatusOr<Credentials> Credentials::FromEnvironment() {
  Credentials credentials{.token = Variable("DORMOUSE_TOKEN"),
                          .certificate_file = Variable("DORMOUSE_TLS_CERTIFICATE"),
                          .key_file = Variable("DORMOUSE_TLS_KEY"),
                          .ca_file = Variable("DORMOUSE_TLS_CA")};
  if (const std::string file = Variable("DORMOUSE_TOKEN_FILE"); !file.empty()) {
    if (!credentials.token.empty()) {
      return MakeError(Error::kInvalid, "set DORMOUSE_TOKEN or DORMOUSE_TOKEN_FILE, not both");
    }
    DM_ASSIGN_OR_RETURN(credentials.token, ReadSecret("the token's file", file));
    absl::StripAsciiWhitespace(&credentials.token);
  }
  DM_RETURN_IF_ERROR(AuthorizationOf(credentials.token).status());
  return credentials;
}

namespace remote {

absl::StatusOr<Secrets> Secrets::OfServer(const Credentials& credentials) {
  Secrets secrets{.tls_needs =
                      "a certificate and a key (DORMOUSE_TLS_CERTIFICATE, DORMOUSE_TLS_KEY)"};
  DM_ASSIGN_OR_RETURN(secrets.authorization, AuthorizationOf(credentials.token));
  if (credentials.certificate_file.empty() != credentials.key_file.empty()) {
    return MakeError(Error::kInvalid, std::string("TLS needs both ") + secrets.tls_needs);
  }
  if (credentials.key_file.empty()) return secrets;
  DM_ASSIGN_OR_RETURN(secrets.certificates, ReadPem("the certificate's file",
                                                    credentials.certificate_file, "CERTIFICATE"));
  DM_ASSIGN_OR_RETURN(secrets.key, ReadPem("the key's file", credentials.key_file, "PRIVATE KEY"));
  return secrets;
}

absl::StatusOr<Secrets> Secrets::OfClient(const Credentials& credentials) {
  Secrets secrets{.tls_needs = "the authority to trust (DORMOUSE_TLS_CA)"};
  DM_ASSIGN_OR_RETURN(secrets.authorization, AuthorizationOf(credentials.token));
  if (credentials.ca_file.empty()) return secrets;
  DM_ASSIGN_OR_RETURN(secrets.certificates,
                      ReadPem("the authority's file", credentials.ca_file, "CERTIFICATE"));
  return secrets;
}

absl::Status Secrets::Suffice(const Address& address) const {
  if (!address.on_tcp()) return absl::OkStatus();
  if (authorization.empty()) {
    return MakeError(Error::kInvalid,
                     address.ToString() + " needs a token (DORMOUSE_TOKEN or DORMOUSE_TOKEN_FILE)");
  }
  if (address.loopback() || !certificates.empty()) return absl::OkStatus();
  return MakeError(Error::kInvalid,
                   absl::StrFormat("%s is not on loopback, so it needs TLS: give %s",
                                   address.ToString(), tls_needs));
}

bool Secrets::Admit(std::string_view header) const {
  if (header.size() != authorization.size()) return false;
  volatile int difference = 0;
  for (size_t i = 0; i < header.size(); ++i)
    difference = difference | (header[i] ^ authorization[i]);
  return difference == 0;
}

}  // namespace remote
}  // namespace dormouse
