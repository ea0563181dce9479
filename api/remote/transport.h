// gRPC calls as pipes of encoded messages, with the project's rules for addresses and credentials.
// Only the files behind this header include gRPC's.

#ifndef DORMOUSE_API_REMOTE_TRANSPORT_H_
#define DORMOUSE_API_REMOTE_TRANSPORT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/remote.h"

namespace dormouse::remote {

// One end of one call, unary or streaming. Thread-safe. Nothing here blocks or calls a Receiver,
// and once the call has ended nothing has any effect.
class Pipe {
 public:
  // A message takes no more once it is this long.
  static constexpr size_t kBatchBytes = 256 << 10;

  virtual ~Pipe() = default;

  // Lets `append` add to the end of the next message. What is added before that leaves goes as one,
  // which for Protobuf joins repeated fields. `unsent` counts the bytes that have yet to leave.
  virtual void Append(absl::FunctionRef<void(std::string& message, size_t unsent)> append) = 0;
  // Sends what was appended: now, or after the message that is leaving or being received.
  virtual void Flush() = 0;
  virtual size_t unsent() = 0;

  // Flushes, and sends no more. A server thereby ends the call, with the code and text of `status`.
  virtual void Finish(absl::Status status) = 0;
  // Ends the call at once.
  virtual void Cancel() = 0;
  // Offers again the message that the Receiver turned down, if any.
  virtual void Resume() = 0;
};

// The other half of a Pipe, which keeps it alive until OnEnd. It is called on the one thread of its
// Listener or Dialer, and must not block.
class Receiver {
 public:
  virtual ~Receiver() = default;

  // If this returns false, no more is read, and the same message is offered again after a Resume or
  // after a message has left.
  virtual bool OnMessage(std::string_view message) = 0;
  // On a server: the client has sent its last.
  virtual void OnLastMessage() {}
  // The last call. A client is given the server's status, or gRPC's; neither carries an Error.
  virtual void OnEnd(const absl::Status& status) = 0;
};

// Takes the calls that bear the token. It also answers gRPC's health checks and reflection.
class Listener {
 public:
  struct Method {
    std::string path;  // "/package.Service/Method". All are of one service.
    // `client` is the call's `dormouse-client` header, or empty.
    std::function<std::shared_ptr<Receiver>(std::shared_ptr<Pipe> pipe, std::string_view client)>
        accept;
  };

  // Of `options`, uses `address`, `credentials`, `max_connections` and `max_request_bytes`.
  // Refuses as Server::Start.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(const ServerOptions& options,
                                                         std::vector<Method> methods);
  // Stops, with no patience.
  virtual ~Listener() = default;

  // With the port that was taken.
  virtual const std::string& address() const = 0;
  // Takes no more connections or calls, and tells health checks so.
  virtual void Refuse() = 0;
  // Refuses, waits for the calls to end, and cancels those that are left after `patience`. Each
  // Receiver has then had its OnEnd. Not from a Receiver.
  virtual void Stop(absl::Duration patience) = 0;
};

// Makes calls to one address. Thread-safe.
class Dialer {
 public:
  // Of `options`, uses `credentials` and `use_proxy`. Contacts nothing yet. Refuses: `invalid`.
  static absl::StatusOr<std::unique_ptr<Dialer>> Create(std::string_view address,
                                                        const ConnectOptions& options);
  // Cancels every call, and waits for each OnEnd. Not from a Receiver.
  virtual ~Dialer() = default;

  // Calls share a connection. If there is none and one try makes none, the call ends as
  // kUnavailable. A wrong token is kUnauthenticated. `receiver` may be called before this returns.
  virtual std::shared_ptr<Pipe> Call(const std::string& path, std::shared_ptr<Receiver> receiver,
                                     const std::string& client = "") = 0;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_TRANSPORT_H_
