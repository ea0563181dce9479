// One store for many processes: a Server in the process that has opened it, and Store::Connect in
// the others. Link dormouse::remote.
//
// An address is `unix:PATH` or `grpc://HOST:PORT`. A Unix socket is open to its user alone. TCP
// needs a token and, unless HOST is `localhost` or a loopback address, TLS as well.

#ifndef DORMOUSE_REMOTE_H_
#define DORMOUSE_REMOTE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/store.h"

namespace dormouse {

class Peers;
class Reader;

namespace remote {
class Service;
}  // namespace remote

// Whether `text` is meant as an address, well formed or not, and so not as a directory.
bool IsAddress(std::string_view text);

// Where the store in `directory` is served by default: the socket `socket` inside it.
std::string DefaultAddress(std::string_view directory);

// A process that both serves and connects can give the same to each. The files are PEM.
struct Credentials {
  // The secret that all share: from 16 to 1,024 visible ASCII characters. Unused on a Unix socket.
  std::string token{};
  // A server that has these speaks TLS on TCP.
  std::string certificate_file{};
  std::string key_file{};
  // A client that has this speaks TLS on TCP, and trusts these authorities alone.
  std::string ca_file{};

  // From DORMOUSE_TOKEN or the file that DORMOUSE_TOKEN_FILE names, DORMOUSE_TLS_CERTIFICATE,
  // DORMOUSE_TLS_KEY and DORMOUSE_TLS_CA, any of which may be unset. Refuses: `invalid`.
  static absl::StatusOr<Credentials> FromEnvironment();
};

// Store::Connect refuses: `invalid` (the address or the credentials, by either side), `io_error`
// (nothing answers there). The Store that it gives differs from an open one in these ways:
// - It renews the leases of its `auto_renew` owners in real time, so they lapse if it is frozen or
//   cut off for long enough. Owners and their locks outlive a restart of the server.
// - When the connection breaks, it makes another and repeats its calls, each to take effect once.
//   Those that cannot be repeated give `outcome_unknown`: a post with no message id, Repost,
//   Control, Purge, Backup, and a save whose owner has ended meanwhile. A repeated post may be
//   called a duplicate of itself. Snapshots end.
// - Close unregisters its own owners, and leaves the server's store open.
struct ConnectOptions {
  Credentials credentials{};
  // How long Connect waits for an answer. A refusal by the network is reported at once.
  absl::Duration connect_timeout = absl::Seconds(10);
  // How long calls wait for a lost server to come back, from its loss, and a blocking call for an
  // overloaded one. They then give `busy`, or `outcome_unknown` if they may have taken effect.
  absl::Duration busy_timeout = absl::Seconds(30);
  bool polled = false;  // As in Options.
};

// As Reader::Open (dormouse/admin.h), which the server does for it. Refuses as Store::Connect, and
// with `busy` past `max_readers`. If the connection breaks, its calls give `io_error`. The visitor
// of a ForEach must not use it.
absl::StatusOr<std::unique_ptr<Reader>> ConnectReader(const std::string& address,
                                                      const ConnectOptions& options = {});

struct ServerOptions {
  std::string address{};  // If empty, the store's DefaultAddress. Port 0 takes any that is free.
  Credentials credentials{};
  // The one directory that a client on TCP may name in Store::Backup. If empty, there is none.
  std::string backup_directory{};

  uint64_t max_connections = 512;          // One more is closed at once.
  uint64_t max_request_bytes = 128 << 20;  // Of one call, which is else `too_large`. Up to 1 GiB.
  uint64_t max_waiting_calls = 100'000;    // Those that may wait. One more is `busy`.
  uint64_t max_snapshots = 64;             // One more is `too_large`.
  uint64_t max_readers = 4;                // Each has a thread, and a copy of the journal.
  // Of the answers that one client has yet to read. Past this, a large answer is `busy`.
  uint64_t max_unsent_bytes = 128 << 20;
  // How long Stop waits for clients to take their last answers.
  absl::Duration drain_timeout = absl::Seconds(10);
};

// Serves a store by gRPC at one address, on threads of its own. A store may have several.
class Server {
 public:
  // The store stays in use by its own process. Stop the server before closing it, or clients get
  // `closed`. Refuses: `invalid` (an option; TCP without a token, or off loopback without TLS),
  // `in_use` (something listens there), `io_error`.
  static absl::StatusOr<Server> Start(Store& store, const ServerOptions& options = {});

  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;
  ~Server();

  // What to give Store::Connect. It has the port that was taken.
  const std::string& address() const { return address_; }

  // Takes no more calls, answers those under way, and removes its socket. Clients take their
  // waiting calls to the next server at the address. The destructor does the same.
  void Stop();

 private:
  explicit Server(std::unique_ptr<remote::Service> service);

  std::unique_ptr<remote::Service> service_;
  std::string address_;
};

struct PeerOptions {
  std::string address{};  // Where to listen. Port 0 takes any that is free.
  // Where other hosts find this one, if not there. Needed to listen on 0.0.0.0 or [::].
  std::string advertised{};
  Credentials credentials{};
  // How long another host may be silent before it counts as dead. From 100 ms to an hour.
  absl::Duration patience = absl::Seconds(5);
};

// For HostOptions::peers. Refuses as Server::Start.
absl::StatusOr<std::shared_ptr<Peers>> ListenForPeers(const PeerOptions& options);

// For tests. Serves `store` at its DefaultAddress, and returns a client whose Close also stops the
// server and closes `store`. Every call crosses the socket. Since its owners share the store's
// process, they end with it and need no renewing, so a ManualClock may jump past their leases.
absl::StatusOr<Store> ThroughServer(Store store, bool polled = false);

}  // namespace dormouse

#endif  // DORMOUSE_REMOTE_H_
