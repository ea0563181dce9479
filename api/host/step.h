// The values that pass between the parts of a host.

#ifndef DORMOUSE_API_HOST_STEP_H_
#define DORMOUSE_API_HOST_STEP_H_

#include <array>
#include <cstdint>
#include <list>
#include <optional>
#include <string>

#include "dormouse/host.h"
#include "dormouse/peers.h"

namespace dormouse::host {

struct Call {
  Request request{};
  Host::Callback done{};           // Null if it was recovered from a checkpoint, and has no caller.
  std::optional<Errand> errand{};  // If another host has sent it.
  absl::Time arrived{};
  std::optional<absl::Duration> first_refused{};  // For another host's having its instance.
  bool in_doubt = false;                          // Another host may have run it.
  // Whether the store has been asked about its instance since it arrived.
  bool informed = false;
  bool receipt_sought = false;
  InstanceId key{};  // Nil until KeyOf.
  absl::StatusOr<Bytes> answer = Bytes();
};

// A call is allocated once, and spliced from list to list.
using Calls = std::list<Call>;

inline void MoveAll(Calls& from, Calls& to) { to.splice(to.end(), from); }
inline void MoveFirst(Calls& from, Calls& to) { to.splice(to.end(), from, from.begin()); }
// Gives each of `calls` the answer `status`, and moves it to `answered`.
void Refuse(Calls& calls, const absl::Status& status, Calls& answered);

// Why a handler is called. kFailure is the cancellation that `unhandled_action` can ask for. The
// names are on disk.
enum class Occasion : uint8_t { kStart, kRequest, kMessage, kTimer, kCancel, kFailure };
constexpr auto Names(Occasion /*tag*/) {
  return std::array{"start", "request", "message", "timer", "cancel", "failure"};
}

// One call of a handler, or several if it delays its reply.
struct Step {
  Occasion occasion{};
  InstanceId instance{};
  absl::Time created{};  // Tells the instance from others that have had its id.
  absl::Time began{};
  Calls call{};  // Of a request: just the one.
  Message message{};
  std::string timer{};
  absl::Time due{};
  Bytes salt{};      // Tells it from an earlier step that all of the above would fit.
  InstanceId key{};  // Nil until KeyOf.
  uint32_t delays = 0;

  // What the handler did.
  Changes changes{};
  Bytes reply{};
  std::optional<absl::Duration> delay{};
  std::optional<ExecutionStatus> completion{};
  bool unload = false;
  bool skipped = false;  // The host was stopping, and did not call it.
  absl::Status failure{};
};

// Idempotency keys. They come from what is delivered and not from a count of steps, since after a
// crash other steps may come first. Few steps need one, so each is made on demand and kept.
InstanceId KeyOf(Call& call);
InstanceId KeyOf(Step& step);

absl::Status Stopped();

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_STEP_H_
