// A runtime for workflows: it claims, loads, runs, saves and unloads them. Link dormouse::host.

#ifndef DORMOUSE_HOST_H_
#define DORMOUSE_HOST_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/store.h"
#include "dormouse/workflow.h"

namespace dormouse {

class Peers;

namespace host {
class Dispatcher;
}  // namespace host

struct HostOptions {
  std::string machine{};  // If empty, this machine's host name.
  std::string address{};  // Optional. `locked` quotes it.
  // In a farm, its way to the other hosts (dormouse/peers.h), which gives it its `address`. A call
  // for an instance that is idle on another host makes that release it. If the instance is pinned
  // or busy there, the call is forwarded.
  std::shared_ptr<Peers> peers{};
  HostSettings settings{};
  // A host always waits for a lock, so a `locked_action` of `none` counts as `wait`. With `peers`
  // it is ignored: the host asks the holder, and tries again after growing delays.
  LockSettings locks{};
  uint64_t threads = 4;  // For handlers. From 1 to 1,024.
  // Instances in memory. To make room, the longest idle is unloaded early.
  uint64_t max_resident = 10'000;
  // Calls under way. One more is `busy`.
  uint64_t max_calls = 10'000;
  // How long, in real time, to wait for another host's lock, or for a store that is `busy` or has
  // `no_space`. A call then gives that error.
  absl::Duration timeout = absl::Seconds(30);
  // An instance remembers the replies to this many of the latest requests that had an id, or as
  // many as fit in 256 KiB, and always the last.
  uint64_t remembered_replies = 100;
  // How long those outlive an instance that a handler completes. May be zero.
  absl::Duration reply_retention = absl::Hours(24);
  // It must be the store's.
  std::shared_ptr<Clock> clock = Clock::System();
};

struct Request {
  // Its address: exactly one of these.
  std::optional<InstanceId> id{};
  std::optional<std::string> key{};
  // Unless empty, an instance of this type is created if the address has none.
  std::string type{};
  Bytes payload{};
  // Unless empty, a repeat of it gets the first reply and runs nothing. At most 1 KiB.
  std::string request_id{};
};

// Thread-safe. Call, CatchUp and Stop wait for the host's threads, so from a handler or a CallAsync
// callback, of any host, they are `invalid`. Nor may a callback of the store use them, and
// none of those three may destroy a host.
class Host {
 public:
  using Callback = absl::AnyInvocable<void(absl::StatusOr<Bytes>)>;

  // Serves the types in `workflows` until it is stopped. `store` must stay where it is until then,
  // and not be `polled`. Refuses: `invalid`, then as Store::Register.
  static absl::StatusOr<Host> Start(Store& store, Named<WorkflowFactory> workflows,
                                    HostOptions options = {});

  Host(Host&& other) noexcept;
  Host& operator=(Host&& other) noexcept;
  ~Host();

  // Finds, loads or creates the instance, gives it the request, and returns its reply once the
  // state behind that is durable. The instance first gets the messages and timers that came before.
  //
  // After any error but `outcome_unknown`, nothing of the step is saved beyond its checkpoints,
  // though its handler may have run. If that threw, the code is kAborted and ErrorOf gives none.
  // Refuses: `invalid`, `busy`, `closed`, then as a load, then as a save.
  absl::StatusOr<Bytes> Call(Request request);

  // The same, without waiting. If this returns OK, `done` is called once, on a thread of the host,
  // and must neither block nor throw. Calls to one address are delivered in the order made.
  absl::Status CallAsync(Request request, Callback done);

  // For tests. Waits until the host has nothing left to do at the clock's present time.
  absl::Status CatchUp();

  // Lets running handlers finish, saves and unlocks every instance, and unregisters. Calls that
  // have not begun, or whose reply is delayed, give `closed`. Returns the first failure to save.
  // The destructor does the same and drops the status.
  absl::Status Stop();

 private:
  explicit Host(std::unique_ptr<host::Dispatcher> dispatcher);

  std::unique_ptr<host::Dispatcher> dispatcher_;
};

}  // namespace dormouse

#endif  // DORMOUSE_HOST_H_
