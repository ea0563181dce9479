// A listening socket. It is ours and not gRPC's, which can neither limit its connections nor give
// a Unix socket its mode before anyone can connect.

#ifndef DORMOUSE_API_REMOTE_TRANSPORT_ACCEPTOR_H_
#define DORMOUSE_API_REMOTE_TRANSPORT_ACCEPTOR_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "api/remote/transport/address.h"

namespace dormouse::remote {

class Acceptor {
 public:
  // Replaces a Unix socket that nothing listens on. Refuses: `in_use`, `invalid`, `io_error`.
  static absl::StatusOr<std::unique_ptr<Acceptor>> Bind(Address address);
  // Stops, and removes a Unix socket.
  ~Acceptor();

  // With the port that was taken.
  const Address& address() const { return address_; }

  // On a thread of its own, gives `take` each connection, to close. While `most` of those are open
  // it closes any more.
  void Start(uint64_t most, std::function<void(int listener, int connection)> take);

 private:
  explicit Acceptor(Address address) : address_(std::move(address)) {}
  absl::Status BindPath();
  absl::Status BindPort();
  bool Admit(int connection, uint64_t most);

  Address address_;
  Descriptor socket_;
  Descriptor stop_;
  ino_t file_ = 0;  // The Unix socket's.
  // A connection is open for as long as its descriptor leads to this inode.
  std::map<int, ino_t> connections_;
  std::thread thread_;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_TRANSPORT_ACCEPTOR_H_
