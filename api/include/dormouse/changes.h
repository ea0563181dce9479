// What a save can change.

#ifndef DORMOUSE_CHANGES_H_
#define DORMOUSE_CHANGES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/instance.h"
#include "dormouse/message.h"

namespace dormouse {

// A new instance, which starts initialized, unlocked and `executing`.
struct Spawn {
  InstanceId id{};
  std::string type{};
  Bytes state{};
  std::string version{};

  static void Fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("type", self.type);
    visit("state", self.state);
    visit("version", self.version);
  }
};

// One save. All of it happens or none; what it does not name stays as it was.
struct Changes {
  // The first state, even an empty one, initializes the instance.
  std::optional<Bytes> state{};
  // Completing unlocks the instance, drops its timers, frees its keys, ends any suspension or
  // request to cancel, and makes dead letters of its inbox. The store's `completion` setting then
  // decides whether the record stays.
  std::optional<ExecutionStatus> status{};
  std::optional<std::string> type{};
  std::optional<std::string> version{};
  std::optional<std::string> affinity{};  // A machine's name, or empty for any.

  // Timers are cleared, then set; clearing an absent one does nothing. Times are in the years 1
  // to 9999, and are rounded up to a microsecond.
  Named<absl::Time> set_timers{};
  std::vector<std::string> clear_timers{};

  // Keys are added, then completed, then freed. Adding one that the instance holds does nothing;
  // one that another holds is `key_taken`. Completing or freeing one that it does not hold is
  // `key_not_found`. Messages that were waiting for an added key join the end of the inbox.
  std::vector<std::string> add_keys{};
  Named<Bytes> key_values{};  // Values for some of `add_keys`. An empty value is no value.
  std::vector<std::string> complete_keys{};
  std::vector<std::string> free_keys{};

  std::optional<std::vector<std::string>> bookmarks{};  // Replaces them all.
  Named<std::optional<Bytes>> metadata{};               // std::nullopt removes the name.
  Named<std::optional<Property>> properties{};          // Likewise.

  // Removes this many of the oldest messages. More than the inbox held before the save is
  // `invalid`.
  uint64_t ack = 0;
  bool ack_cancel = false;
  std::optional<std::string> suspend{};  // With this reason. Not together with `resume`.
  bool resume = false;

  // These come last, spawns first. An id that any instance has, this one included, is
  // `already_exists`. A message that cannot be delivered is a dead letter.
  std::vector<Spawn> spawn{};
  std::vector<Outgoing> send{};

  // A save resets the count of attempts, unless it is a checkpoint: one that leaves the instance
  // `executing` and locked.
  bool unlock = false;

  static void Fields(auto& self, auto&& visit) {
    visit("state", self.state);
    visit("status", self.status);
    visit("type", self.type);
    visit("version", self.version);
    visit("affinity", self.affinity);
    visit("set_timers", self.set_timers);
    visit("clear_timers", self.clear_timers);
    visit("add_keys", self.add_keys);
    visit("key_values", self.key_values);
    visit("complete_keys", self.complete_keys);
    visit("free_keys", self.free_keys);
    visit("bookmarks", self.bookmarks);
    visit("metadata", self.metadata);
    visit("properties", self.properties);
    visit("ack", self.ack);
    visit("ack_cancel", self.ack_cancel);
    visit("suspend", self.suspend);
    visit("resume", self.resume);
    visit("spawn", self.spawn);
    visit("send", self.send);
    visit("unlock", self.unlock);
  }
};

inline bool EndsTheLock(const Changes& changes) {
  return changes.unlock || (changes.status && IsCompleted(*changes.status));
}

// What an operator can do to an instance, with no lock. None of it reads the state.
enum class Action : uint8_t {
  kSuspend,    // No loads or claims until it is resumed. A holder may still save.
  kResume,     // Also resets its attempts.
  kCancel,     // Asks its host to cancel it, which is a reason to run.
  kTerminate,  // Completes it as `faulted`, and keeps the record whatever `completion` says.
  kDelete,     // Removes it, completed or not. Its messages become dead letters.
  kUnlock,     // Takes the lock, if any, from its holder. The instance is then `recovered`.
  kUnpin,      // Clears its affinity.
};
constexpr auto Names(Action /*tag*/) {
  return std::array{"suspend", "resume", "cancel", "terminate", "delete", "unlock", "unpin"};
}

struct ControlOptions {
  // For kSuspend, and for kTerminate, which keeps it as the last error. Cut to 64 KiB.
  std::string reason{};
  // Lets kTerminate and kDelete go ahead on a locked instance. The holder has then lost its lock.
  bool force = false;

  static void Fields(auto& self, auto&& visit) {
    visit("reason", self.reason);
    visit("force", self.force);
  }
};

}  // namespace dormouse

#endif  // DORMOUSE_CHANGES_H_
