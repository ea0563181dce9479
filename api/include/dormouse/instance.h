// What the store keeps of an instance, and what a save can change.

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

namespace dormouse {

template <class Value>
using Named = std::map<std::string, Value, std::less<>>;

// Saving one of the last three completes the instance.
enum class ExecutionStatus : uint8_t { kIdle, kExecuting, kClosed, kFaulted, kCanceled };
constexpr auto Names(ExecutionStatus /*tag*/) {
  return std::array{"idle", "executing", "closed", "faulted", "canceled"};
}

// Why an instance is runnable. In alphabetical order.
enum class Reason : uint8_t {
  kExecuting,  // That is its status.
  kRecovered,  // Its lock was lost, and it has not been saved since.
  kTimer,      // A timer is due.
};
constexpr auto Names(Reason /*tag*/) { return std::array{"executing", "recovered", "timer"}; }

// A double must be finite. A time follows the rules for timers.
using Property = std::variant<bool, int64_t, double, std::string, absl::Time, Bytes>;

struct Instance {
  InstanceId id{};
  std::string type{};
  std::string version{};  // Of the workflow's definition. Empty if none was saved.
  ExecutionStatus status = ExecutionStatus::kIdle;
  bool initialized = false;  // Whether a state has been saved.
  Bytes state{};
  Named<Bytes> metadata{};
  std::vector<std::string> bookmarks{};  // As last saved.
  Named<absl::Time> timers{};
  std::optional<absl::Time> pending_timer{};  // The earliest of `timers`.
  std::vector<std::string> keys{};            // Those that load it, sorted.
  std::vector<std::string> completed_keys{};  // Those that it holds but that no longer load it.
  Named<Bytes> key_values{};                  // For the keys of either kind that have one.
  Named<Property> properties{};
  std::optional<std::string> locked_by{};  // The holder's machine.
  std::optional<absl::Time> locked_since{};
  std::optional<std::string> last_error{};  // From the last release that gave one.
  absl::Time created{};
  absl::Time updated{};  // Its last save; until then, its creation.

  static void Fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("type", self.type);
    visit("version", self.version);
    visit("status", self.status);
    visit("initialized", self.initialized);
    visit("state", self.state);
    visit("metadata", self.metadata);
    visit("bookmarks", self.bookmarks);
    visit("timers", self.timers);
    visit("pending_timer", self.pending_timer);
    visit("keys", self.keys);
    visit("completed_keys", self.completed_keys);
    visit("key_values", self.key_values);
    visit("properties", self.properties);
    visit("locked_by", self.locked_by);
    visit("locked_since", self.locked_since);
    visit("last_error", self.last_error);
    visit("created", self.created);
    visit("updated", self.updated);
  }
};

// An instance at the moment that a lock on it was granted.
struct Grant : Instance {
  Fence fence{};
  std::vector<std::string> due_timers{};  // Sorted. They stay until a save clears or moves them.
  std::vector<Reason> reasons{};          // Sorted. Empty if it was not runnable.

  static void Fields(auto& self, auto&& visit) {
    Instance::Fields(self, visit);
    visit("fence", self.fence);
    visit("due_timers", self.due_timers);
    visit("reasons", self.reasons);
  }
};

// One save. All of it happens or none; what it does not name stays as it was.
struct Changes {
  // The first state, even an empty one, initializes the instance.
  std::optional<Bytes> state{};
  // Completing unlocks the instance, drops its timers and frees its keys. The store's
  // `completion` setting then decides whether the record stays.
  std::optional<ExecutionStatus> status{};
  std::optional<std::string> type{};
  std::optional<std::string> version{};

  // Timers are cleared, then set; clearing an absent one does nothing. Times are in the years 1
  // to 9999, and are rounded up to a microsecond.
  Named<absl::Time> set_timers{};
  std::vector<std::string> clear_timers{};

  // Keys are added, then completed, then freed. Adding one that the instance holds does nothing;
  // one that another holds is `key_taken`. Completing or freeing one that it does not hold is
  // `key_not_found`.
  std::vector<std::string> add_keys{};
  Named<Bytes> key_values{};  // Values for some of `add_keys`. An empty value is no value.
  std::vector<std::string> complete_keys{};
  std::vector<std::string> free_keys{};

  std::optional<std::vector<std::string>> bookmarks{};  // Replaces them all.
  Named<std::optional<Bytes>> metadata{};               // std::nullopt removes the name.
  Named<std::optional<Property>> properties{};          // Likewise.

  bool unlock = false;

  static void Fields(auto& self, auto&& visit) {
    visit("state", self.state);
    visit("status", self.status);
    visit("type", self.type);
    visit("version", self.version);
    visit("set_timers", self.set_timers);
    visit("clear_timers", self.clear_timers);
    visit("add_keys", self.add_keys);
    visit("key_values", self.key_values);
    visit("complete_keys", self.complete_keys);
    visit("free_keys", self.free_keys);
    visit("bookmarks", self.bookmarks);
    visit("metadata", self.metadata);
    visit("properties", self.properties);
    visit("unlock", self.unlock);
  }
};

constexpr bool IsCompleted(ExecutionStatus status) { return status >= ExecutionStatus::kClosed; }

inline bool EndsTheLock(const Changes& changes) {
  return changes.unlock || (changes.status && IsCompleted(*changes.status));
}

}  // namespace dormouse

#endif  // DORMOUSE_INSTANCE_H_
