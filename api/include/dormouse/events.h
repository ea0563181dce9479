// What happens to instances: as it happens, for a listener, and afterwards, from Store::Explain.

#ifndef DORMOUSE_EVENTS_H_
#define DORMOUSE_EVENTS_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/id.h"
#include "dormouse/instance.h"

namespace dormouse {

// The numbers are on disk.
enum class EventKind : uint8_t {
  kCreated,
  kLoaded,  // Locked by id or key.
  kWoken,   // Claimed.
  kSaved,
  kUnloaded,  // Its holder let go of it.
  kLockLost,
  kCompleted,
  kDeleted,
  kSuspended,
  kResumed,
  kCancelRequested,
  // The rest are about no one instance, and only a listener hears of them.
  kActivatable,   // Once for each such `type`, every `detection_period`.
  kClockStepped,  // The wall clock, by more than a second.
  kMissed,        // Events were dropped here: the listener was 65,536 behind, or the disk failed.
};
constexpr auto Names(EventKind /*tag*/) {
  return std::array{"created",          "loaded",      "woken",         "saved",     "unloaded",
                    "lock_lost",        "completed",   "deleted",       "suspended", "resumed",
                    "cancel_requested", "activatable", "clock_stepped", "missed"};
}

// What brought an event about. The numbers are on disk.
enum class Cause : uint8_t {
  kHost,  // The call that the event is named after.
  kSave,
  kRelease,
  kFailure,    // A release that gave an error.
  kUnstarted,  // A release that gave the attempt back.
  kUnregistered,
  kStoreClosed,
  kLeaseLapsed,
  kProcessDied,
  kOperator,  // Store::Control.
  kAttempts,  // It reached `max_attempts`.
  kPurge,
};
constexpr auto Names(Cause /*tag*/) {
  return std::array{"host",         "save",         "release",      "failure",
                    "unstarted",    "unregistered", "store_closed", "lease_lapsed",
                    "process_died", "operator",     "attempts",     "purge"};
}

struct Event {
  absl::Time time{};  // To the millisecond.
  EventKind kind{};
  Cause cause{};
  std::vector<Reason> reasons{};  // For kWoken.
  InstanceId id{};
  std::string type{};
  // The error of a failure or a termination, or the reason for a suspension. Not in an Explanation.
  std::string detail{};

  static void Fields(auto& self, auto&& visit) {
    visit("time", self.time);
    visit("kind", self.kind);
    visit("cause", self.cause);
    visit("reasons", self.reasons);
    visit("id", self.id);
    visit("type", self.type);
    visit("detail", self.detail);
  }
};

struct Happenings {
  std::vector<Event> events{};
  uint64_t cursor = 0;  // For the next call.

  static void Fields(auto& self, auto&& visit) {
    visit("events", self.events);
    visit("cursor", self.cursor);
  }
};

struct Explanation {
  // Why the instance is or is not running, and what would change that. For a person to read.
  std::string text{};
  bool runnable = false;        // Whether a claim could take it now,
  bool activatable = false;     // and if so, whether no live owner serves it.
  std::vector<Event> events{};  // Its last eight, oldest first.

  static void Fields(auto& self, auto&& visit) {
    visit("text", self.text);
    visit("runnable", self.runnable);
    visit("activatable", self.activatable);
    visit("events", self.events);
  }
};

}  // namespace dormouse

#endif  // DORMOUSE_EVENTS_H_
