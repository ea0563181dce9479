// gRPC calls as pipes of encoded messages, with the project's rules for addresses and credentials.
// Only the files behind this header include gRPC's.

#ifndef DORMOUSE_API_REMOTE_TRANSPORT_TRANSPORT_H_
#define DORMOUSE_API_REMOTE_TRANSPORT_TRANSPORT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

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

  virtual void Send(std::string message) = 0;
  // Lets `append` add to the end of the next message. What is added before that leaves goes as one,
  // which for Protobuf joins repeated fields.
  virtual void Append(absl::FunctionRef<void(std::string& message)> append) = 0;
  // The bytes that have yet to leave.
  virtual size_t unsent() const = 0;

  // Sends no more. A server thereby ends the call, with the code and text of `status`.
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

  // If this returns false, no more is read, and the same message is offered again: at the latest
  // after a Resume or after a message has left.
  virtual bool OnMessage(std::string_view message) = 0;
  // The other end has sent its last.
  virtual void OnLastMessage() {}
  // The last call. A client is given the server's status, or gRPC's; neither carries an Error.
  virtual void OnEnd(const absl::Status& /*status*/) {}
};

// Takes the calls that bear the token.
class Listener {
 public:
  // `path` is "/package.Service/Method", and `client` the call's `dormouse-client` header, or
  // empty. Returns null if there is no such method.
  using Accept = std::function<std::shared_ptr<Receiver>(
      std::string_view path, std::string_view client, const std::shared_ptr<Pipe>& pipe)>;

  // Of `options`, uses `address`, `credentials`, `max_connections` and `max_request_bytes`.
  // Refuses as Server::Start.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(const ServerOptions& options,
                                                         Accept accept);
  // Stops, with no patience.
  virtual ~Listener() = default;

  // With the port that was taken.
  virtual const std::string& address() const = 0;
  // Takes no more connections.
  virtual void Refuse() = 0;
  // Refuses, waits for the calls to end, and cancels those that are left after `patience`. Each
  // Receiver has then had its OnEnd. Not from a Receiver.
  virtual void Stop(absl::Duration patience) = 0;
};

// Makes calls. Thread-safe.
class Dialer {
 public:
  struct Target {
    std::string address{};
    std::string_view path{};
    std::string client{};
    absl::Duration timeout = absl::InfiniteDuration();
  };

  // A server that leaves a ping unanswered for `patience` has broken the connection.
  // Refuses: `invalid`.
  static absl::StatusOr<std::unique_ptr<Dialer>> Create(const Credentials& credentials,
                                                        absl::Duration patience);
  // Cancels every call, and waits for each OnEnd. Not from a Receiver.
  virtual ~Dialer() = default;

  // Calls to one address share a connection. If there is none and one try makes none, the call ends
  // as kUnavailable. Refuses: `invalid` (the address, or the credentials for it), `io_error`.
  virtual absl::StatusOr<std::shared_ptr<Pipe>> Call(const Target& target,
                                                     std::shared_ptr<Receiver> receiver) = 0;
  // Waits for the calls to end, for no longer than `patience`.
  virtual void Await(absl::Duration patience) = 0;
};

// The Error for a call to `address` that ended with `status` before the server had said anything.
absl::Status Unreachable(std::string_view address, const absl::Status& status);

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_TRANSPORT_TRANSPORT_H_
