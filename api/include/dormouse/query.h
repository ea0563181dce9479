// Finding instances and dead letters. A query reads no state, metadata or message of an instance.

#ifndef DORMOUSE_QUERY_H_
#define DORMOUSE_QUERY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/bytes.h"
#include "dormouse/instance.h"
#include "dormouse/message.h"

namespace dormouse {

// From the first, inclusive, until the second, exclusive. Either may be left open.
struct TimeRange {
  std::optional<absl::Time> from{};
  std::optional<absl::Time> until{};

  static void Fields(auto& self, auto&& visit) {
    visit("from", self.from);
    visit("until", self.until);
  }
};

// The instance has this property, and its value meets each bound that is given. Integers and
// doubles compare with each other, exactly; any other value meets only bounds of its own type.
struct PropertyFilter {
  std::string name{};
  std::optional<Property> equals{};
  std::optional<Property> from{};   // Inclusive.
  std::optional<Property> until{};  // Exclusive.

  static void Fields(auto& self, auto&& visit) {
    visit("name", self.name);
    visit("equals", self.equals);
    visit("from", self.from);
    visit("until", self.until);
  }
};

// An instance matches if it meets all that is given.
struct Filter {
  std::optional<std::string> type{};
  std::optional<std::string> version{};
  std::optional<ExecutionStatus> status{};
  std::optional<bool> initialized{};
  std::optional<bool> suspended{};
  std::optional<std::string> suspension_reason{};
  std::optional<bool> locked{};
  std::optional<std::string> locked_by{};      // A machine.
  std::optional<absl::Duration> locked_for{};  // At least.
  uint32_t min_attempts = 0;
  TimeRange due{};  // Of its pending timer. With either bound, it must have one.
  TimeRange created{};
  TimeRange updated{};
  std::optional<std::string> key{};  // That it holds, completed or not.
  std::vector<PropertyFilter> properties{};

  static void Fields(auto& self, auto&& visit) {
    visit("type", self.type);
    visit("version", self.version);
    visit("status", self.status);
    visit("initialized", self.initialized);
    visit("suspended", self.suspended);
    visit("suspension_reason", self.suspension_reason);
    visit("locked", self.locked);
    visit("locked_by", self.locked_by);
    visit("locked_for", self.locked_for);
    visit("min_attempts", self.min_attempts);
    visit("due", self.due);
    visit("created", self.created);
    visit("updated", self.updated);
    visit("key", self.key);
    visit("properties", self.properties);
  }
};

struct Paging {
  // From 1 to 10,000. A page also ends once it has reached 16 MiB.
  uint64_t limit = 100;
  // From the page before, with the same filter.
  Bytes cursor{};
  // Unless 0, a page of instances ends once this many have been looked at, even if it is empty.
  uint64_t max_examined = 0;

  static void Fields(auto& self, auto&& visit) {
    visit("limit", self.limit);
    visit("cursor", self.cursor);
    visit("max_examined", self.max_examined);
  }
};

// In the order of whichever index served the filter. The pages of one Snapshot have each match
// once. Pages taken from the Store may repeat or miss an instance that changes in between.
struct Listing {
  std::vector<Summary> instances{};
  Bytes cursor{};  // Empty on the last page.

  static void Fields(auto& self, auto&& visit) {
    visit("instances", self.instances);
    visit("cursor", self.cursor);
  }
};

// In the order of their arrival.
struct DeadLetterListing {
  std::vector<DeadLetter> messages{};
  Bytes cursor{};  // Empty on the last page.

  static void Fields(auto& self, auto&& visit) {
    visit("messages", self.messages);
    visit("cursor", self.cursor);
  }
};

struct PurgeFilter {
  // At least, by an instance's `updated` or a dead letter's `died`.
  absl::Duration older_than = absl::ZeroDuration();
  bool completed = true;
  bool uninitialized = true;  // Those that are neither locked nor completed.
  bool dead_letters = true;
  std::optional<std::string> type{};  // If given, no dead letter matches.
  uint64_t max = UINT64_MAX;          // Instances and dead letters together.

  static void Fields(auto& self, auto&& visit) {
    visit("older_than", self.older_than);
    visit("completed", self.completed);
    visit("uninitialized", self.uninitialized);
    visit("dead_letters", self.dead_letters);
    visit("type", self.type);
    visit("max", self.max);
  }
};

struct Purged {
  uint64_t instances = 0;
  uint64_t dead_letters = 0;
  bool more = false;  // Whether `max` left some that match.

  static void Fields(auto& self, auto&& visit) {
    visit("instances", self.instances);
    visit("dead_letters", self.dead_letters);
    visit("more", self.more);
  }
};

}  // namespace dormouse

#endif  // DORMOUSE_QUERY_H_
