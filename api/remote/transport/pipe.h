// Pipes over gRPC's core, whose calls are the same on a client and a server.

#ifndef DORMOUSE_API_REMOTE_TRANSPORT_PIPE_H_
#define DORMOUSE_API_REMOTE_TRANSPORT_PIPE_H_

#include <grpc/grpc.h>

#include <array>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "api/remote/transport/transport.h"

namespace dormouse::remote {

// Starts gRPC, for the rest of the process's life.
void StartGrpc();

// Channel arguments for both sides. A fixed window spares the pings that would measure the link,
// and a batch fits in one frame.
inline constexpr std::array<std::pair<const char*, int>, 4> kCommonArguments{
    {{GRPC_ARG_HTTP2_BDP_PROBE, 0},
     {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20},
     {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 1 << 20},
     {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0}}};

std::string_view ViewOf(const grpc_slice& slice);
gpr_timespec DeadlineIn(absl::Duration time);

// Every tag in a Poller's queue points to one of these.
using Tag = std::function<void(bool ok)>;

// The thread of one completion queue. It starts every operation of the queue's calls, so messages
// that are appended while it is busy leave together. Thread-safe.
class Poller {
 public:
  using Headers = std::vector<std::pair<std::string_view, std::string>>;
  using MakeReceiver = absl::FunctionRef<std::shared_ptr<Receiver>(const std::shared_ptr<Pipe>&)>;
  enum class Side : uint8_t { kClient, kServer };

  Poller(grpc_completion_queue* queue, const char* name);
  // REQUIRES: the queue has been shut down.
  ~Poller() { thread_.join(); }

  // Takes over the reference to `call`. If the Receiver is null, nothing is read.
  std::shared_ptr<Pipe> Adopt(grpc_call* call, Side side, Headers headers, MakeReceiver make);
  void CancelAll();
  // Waits for every call to end, for no longer than `patience`.
  void Await(absl::Duration patience);

 private:
  class CorePipe;

  std::mutex mutex_;
  std::condition_variable emptied_;
  std::map<Pipe*, std::shared_ptr<Pipe>> pipes_;
  std::thread thread_;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_TRANSPORT_PIPE_H_
