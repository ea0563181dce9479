// What `unix:PATH` and `grpc://HOST:PORT` mean.

#ifndef DORMOUSE_API_REMOTE_TRANSPORT_ADDRESS_H_
#define DORMOUSE_API_REMOTE_TRANSPORT_ADDRESS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace dormouse::remote {

struct Address {
  // Refuses: `invalid`.
  static absl::StatusOr<Address> Parse(std::string_view text);

  bool on_tcp() const { return path.empty(); }
  bool loopback() const;
  bool wildcard() const;
  // `localhost` is 127.0.0.1, whatever a resolver would say.
  std::string host_to_resolve() const { return host == "localhost" ? "127.0.0.1" : host; }
  std::string HostAndPort() const;
  std::string ToString() const;

  std::string path{};  // Absolute.
  std::string host{};  // Without brackets.
  uint16_t port = 0;
};

// `io_error`, or `in_use`, by errno.
absl::Status SystemError(std::string_view what);

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.Release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int Release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

// A way to a socket's path that fits in a sockaddr_un, while this lasts.
struct ShortPath {
  static absl::StatusOr<ShortPath> To(const std::string& path);

  std::string path{};
  Descriptor directory{};
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_TRANSPORT_ADDRESS_H_
