#include "api/remote/transport/address.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <filesystem>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/remote.h"

namespace dormouse {
namespace {

constexpr std::string_view kUnixScheme = "unix:";
constexpr std::string_view kTcpScheme = "grpc://";

}  // namespace

bool IsAddress(std::string_view text) {
  return text.starts_with(kUnixScheme) || text.starts_with(kTcpScheme);
}

std::string DefaultAddress(std::string_view directory) {
  return std::string(kUnixScheme) + (std::filesystem::path(directory) / "socket").string();
}

namespace remote {

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  absl::Status malformed =
      MakeError(Error::kInvalid,
                absl::StrFormat("the address \"%s\" is neither unix:PATH nor grpc://HOST:PORT",
                                absl::CHexEscape(std::string(text))));
  if (!IsAddress(text) || text.find('\0') != std::string_view::npos) return malformed;
  if (text.starts_with(kUnixScheme)) {
    std::error_code error;  // Absolute, since the process may change its working directory.
    std::string path = std::filesystem::absolute(text.substr(kUnixScheme.size()), error);
    if (error || path.empty() || path.ends_with('/')) return malformed;
    return Address{.path = std::move(path)};
  }
  text.remove_prefix(kTcpScheme.size());
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return malformed;
  Address address{.host = absl::AsciiStrToLower(std::string(text.substr(0, colon)))};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, address.port);
  if (error != std::errc() || stop != end) return malformed;

  std::string& host = address.host;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
    if (in6_addr bits{}; inet_pton(AF_INET6, host.c_str(), &bits) != 1) return malformed;
    return address;
  }
  const auto fits = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (host.empty() || !std::ranges::all_of(host, fits)) return malformed;
  return address;
}

bool Address::loopback() const {
  if (in_addr bits{}; inet_pton(AF_INET, host_to_resolve().c_str(), &bits) == 1) {
    return ntohl(bits.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  in6_addr bits{};
  return inet_pton(AF_INET6, host.c_str(), &bits) == 1 && IN6_IS_ADDR_LOOPBACK(&bits);
}

bool Address::wildcard() const { return host == "0.0.0.0" || host == "::"; }

std::string Address::HostAndPort() const {
  const bool brackets = host.find(':') != std::string::npos;
  return (brackets ? '[' + host + "]:" : host + ':') + std::to_string(port);
}

std::string Address::ToString() const {
  return on_tcp() ? std::string(kTcpScheme) + HostAndPort() : std::string(kUnixScheme) + path;
}

absl::Status SystemError(std::string_view what) {
  const int error = errno;
  return MakeError(error == EADDRINUSE ? Error::kInUse : Error::kIoError,
                   std::string(what) + ": " + std::generic_category().message(error));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

absl::StatusOr<ShortPath> ShortPath::To(const std::string& path) {
  constexpr size_t kRoom = sizeof(sockaddr_un::sun_path);
  if (path.size() < kRoom) return ShortPath{.path = path};
  const size_t slash = path.rfind('/');
  const std::string parent = path.substr(0, slash + 1);
  Descriptor directory(open(parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (directory.get() < 0) return SystemError(parent);
  std::string through = absl::StrFormat("/proc/self/fd/%d%s", directory.get(), path.substr(slash));
  if (through.size() >= kRoom) {
    return MakeError(Error::kInvalid, "the name of the socket " + path + " is too long");
  }
  return ShortPath{std::move(through), std::move(directory)};
}

}  // namespace remote
}  // namespace dormouse
