// What the store keeps of an instance.

#ifndef DORMOUSE_INSTANCE_H_
#define DORMOUSE_INSTANCE_H_

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/bytes.h"
#include "dormouse/id.h"
#include "dormouse/message.h"

namespace dormouse {

template <class Value>
using Named = std::map<std::string, Value, std::less<>>;

// Saving one of the last three completes the instance. The numbers are on disk.
enum class ExecutionStatus : uint8_t { kIdle, kExecuting, kClosed, kFaulted, kCanceled };
constexpr auto Names(ExecutionStatus /*tag*/) {
  return std::array{"idle", "executing", "closed", "faulted", "canceled"};
}
constexpr bool IsCompleted(ExecutionStatus status) { return status >= ExecutionStatus::kClosed; }

// Why an instance is runnable. In alphabetical order. The numbers are on disk.
enum class Reason : uint8_t {
  kCancel,     // Cancellation has been requested, and no save has acknowledged it.
  kExecuting,  // That is its status.
  kMessage,    // Its inbox is not empty.
  kRecovered,  // Its lock was lost, and it has not been saved since.
  kTimer,      // A timer is due.
};
constexpr auto Names(Reason /*tag*/) {
  return std::array{"cancel", "executing", "message", "recovered", "timer"};
}

// A double must be finite. A time follows the rules for timers.
using Property = std::variant<bool, int64_t, double, std::string, absl::Time, Bytes>;

// An instance without its blobs.
struct Summary {
  InstanceId id{};
  std::string type{};
  std::string version{};  // Of the workflow's definition. Empty if none was saved.
  ExecutionStatus status = ExecutionStatus::kIdle;
  bool initialized = false;  // Whether a state has been saved.
  bool suspended = false;
  bool cancel_requested = false;
  uint32_t attempts = 0;  // Claims since the last save that was not a checkpoint.
  std::optional<std::string> suspension_reason{};
  std::optional<std::string> affinity{};  // The only machine that may load or claim it.
  std::vector<std::string> bookmarks{};   // As last saved.
  Named<absl::Time> timers{};
  std::optional<absl::Time> pending_timer{};  // The earliest of `timers`.
  std::vector<std::string> keys{};            // Those that load it, sorted.
  std::vector<std::string> completed_keys{};  // Those that it holds but that no longer load it.
  Named<Property> properties{};
  uint64_t message_count = 0;              // In its inbox.
  std::optional<std::string> locked_by{};  // The holder's machine.
  std::optional<absl::Time> locked_since{};
  std::optional<std::string> last_error{};  // From the last release or termination that gave one.
  absl::Time created{};
  absl::Time updated{};  // Its last save or its termination; until then, its creation.

  static void Fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("type", self.type);
    visit("version", self.version);
    visit("status", self.status);
    visit("initialized", self.initialized);
    visit("suspended", self.suspended);
    visit("suspension_reason", self.suspension_reason);
    visit("cancel_requested", self.cancel_requested);
    visit("attempts", self.attempts);
    visit("affinity", self.affinity);
    visit("bookmarks", self.bookmarks);
    visit("timers", self.timers);
    visit("pending_timer", self.pending_timer);
    visit("keys", self.keys);
    visit("completed_keys", self.completed_keys);
    visit("properties", self.properties);
    visit("message_count", self.message_count);
    visit("locked_by", self.locked_by);
    visit("locked_since", self.locked_since);
    visit("last_error", self.last_error);
    visit("created", self.created);
    visit("updated", self.updated);
  }
};

struct Instance : Summary {
  Bytes state{};
  Named<Bytes> metadata{};
  Named<Bytes> key_values{};  // For the keys of either kind that have one.
  // The oldest in its inbox: up to 100, and no more once their payloads have reached 4 MiB.
  std::vector<Message> messages{};

  static void Fields(auto& self, auto&& visit) {
    Summary::Fields(self, visit);
    visit("state", self.state);
    visit("metadata", self.metadata);
    visit("key_values", self.key_values);
    visit("messages", self.messages);
  }
};

// An instance at the moment that a lock on it was granted.
struct Grant : Instance {
  Fence fence{};
  std::vector<std::string> due_timers{};  // Sorted. They stay until a save clears or moves them.
  std::vector<Reason> reasons{};          // Sorted. Empty if it is uninitialized.

  static void Fields(auto& self, auto&& visit) {
    Instance::Fields(self, visit);
    visit("fence", self.fence);
    visit("due_timers", self.due_timers);
    visit("reasons", self.reasons);
  }
};

// What has come for an instance while it is locked.
struct News {
  // Those after all that this lock has been shown, within the same bounds as a load's.
  std::vector<Message> messages{};
  // These are as they stand now, whether or not they are new.
  uint64_t message_count = 0;
  bool cancel_requested = false;
  std::optional<std::string> suspension_reason{};  // Present if it is suspended.

  static void Fields(auto& self, auto&& visit) {
    visit("messages", self.messages);
    visit("message_count", self.message_count);
    visit("cancel_requested", self.cancel_requested);
    visit("suspension_reason", self.suspension_reason);
  }
};

}  // namespace dormouse

#endif  // DORMOUSE_INSTANCE_H_
