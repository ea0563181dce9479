// All that a store holds, as values: what a Reader gives and a Loader takes (dormouse/admin.h).

#ifndef DORMOUSE_WHOLE_H_
#define DORMOUSE_WHOLE_H_

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/events.h"
#include "dormouse/id.h"
#include "dormouse/instance.h"
#include "dormouse/message.h"

namespace dormouse {

struct PastEvent {
  absl::Time time{};  // To the millisecond.
  EventKind kind{};
  Cause cause{};
  std::vector<Reason> reasons{};

  static void Fields(auto& self, auto&& visit) {
    visit("time", self.time);
    visit("kind", self.kind);
    visit("cause", self.cause);
    visit("reasons", self.reasons);
  }
};

// Its `messages` are all of its inbox.
struct WholeInstance : Instance {
  std::optional<absl::Time> lost{};  // When its lock was lost, unless it has been saved since.
  std::optional<absl::Time> cancel_requested_at{};
  std::optional<absl::Time> retry_at{};  // When its back-off ends, from the second attempt on.
  std::vector<PastEvent> events{};       // Its last eight, oldest first.
  // Goes with `locked_by`. It means nothing outside this store, and so is not one of the Fields.
  OwnerId holder{};

  static void Fields(auto& self, auto&& visit) {
    Instance::Fields(self, visit);
    visit("lost", self.lost);
    visit("cancel_requested_at", self.cancel_requested_at);
    visit("retry_at", self.retry_at);
    visit("events", self.events);
  }
};

// It waits for some instance to add its `key`.
struct EarlyMessage : Message {
  std::optional<absl::Time> expires{};  // None for never.

  static void Fields(auto& self, auto&& visit) {
    Message::Fields(self, visit);
    visit("expires", self.expires);
  }
};

// Another message with this id to this address is a duplicate, until then.
struct RememberedId {
  std::optional<InstanceId> id{};  // The address: exactly one of these.
  std::optional<std::string> key{};
  std::string message_id{};
  absl::Time until{};

  static void Fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("key", self.key);
    visit("message_id", self.message_id);
    visit("until", self.until);
  }
};

// A store is its settings and these.
using Entry = std::variant<WholeInstance, EarlyMessage, DeadLetter, RememberedId>;

}  // namespace dormouse

#endif  // DORMOUSE_WHOLE_H_
