// One instance in the model, and what follows from it alone.

#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_RECORD_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_RECORD_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/backend.h"

namespace dormouse::test {

struct Record {
  // Without the fields that View derives, and without messages.
  Instance data{};
  std::vector<Message> inbox{};
  std::optional<absl::Time> lost{};      // Its first loss of a lock since its last save.
  std::optional<absl::Time> canceled{};  // The first request that no save has acknowledged.
  absl::Time retry_at{};                 // Counts only from two attempts on.
  std::optional<LockToken> lock{};
  bool claimed = false;  // Whether the lock came from a claim.
  size_t shown = 0;      // How much of the inbox the lock has seen.

  static void Fields(auto& self, auto&& visit) {
    visit("data", self.data);
    visit("inbox", self.inbox);
    visit("lost", self.lost);
    visit("canceled", self.canceled);
    visit("retry_at", self.retry_at);
    visit("lock", self.lock);
    visit("claimed", self.claimed);
    visit("shown", self.shown);
  }
};

// Values as a store keeps them.
absl::Time RoundDown(absl::Time time);
absl::Time RoundUp(absl::Time time);
Property Stored(const Property& value);
std::string Cut(const std::string& reason);

bool Contains(const std::vector<std::string>& names, const std::string& name);
bool Holds(const Instance& data, const std::string& key);
bool Serves(const OwnerOptions& owner, const Instance& data);

Instance View(const Record& record);
// As many as one answer has, leaving out the first `skip`.
std::vector<Message> Messages(const Record& record, size_t skip);
std::vector<std::string> DueTimers(const Record& record, absl::Time now);
std::vector<Reason> Reasons(const Record& record, absl::Time now);

// Whether it has been tried so often that it waits for `retry_at`, and is claimed alone.
inline bool BacksOff(const Record& record) { return record.data.attempts >= 2; }
// REQUIRES: BacksOff(record).
absl::Duration BackOff(const Record& record);
// Since when it has waited, if a claim could take it at `now`.
std::optional<absl::Time> RunnableSince(const Record& record, absl::Time now);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_RECORD_H_
