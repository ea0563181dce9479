// What a record means. Shared by the rules and by what applies their changes.

#ifndef DORMOUSE_ENGINE_RULES_RECORDS_H_
#define DORMOUSE_ENGINE_RULES_RECORDS_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "dormouse/backend.h"
#include "engine/rules/draft.h"
#include "format/keys.h"

namespace dormouse::rules {

inline ExecutionStatus StatusOf(const format::Head& head) { return ExecutionStatus{head.status()}; }
inline bool IsCompleted(const format::Head& head) { return IsCompleted(StatusOf(head)); }

uint64_t MessageCount(const Bytes& inbox);
bool CancelRequested(const Bytes& notes);

// From this many attempts on, an instance backs off and is claimed alone.
inline constexpr int kSuspectAttempts = 2;

// The one queue that an instance is in, if any. Every index of waiting and locked instances, in
// memory and on disk, is derived from this.
std::optional<format::Place> PlaceOf(InstanceId id, const format::Record& record);

// Its keys in Family::kIndex, sorted. `indexed` names the properties that have an index.
std::vector<std::string> IndexKeysOf(InstanceId id, const format::Record& record,
                                     std::span<const std::string> indexed);

// Why it would be runnable at `now`, were it neither locked nor suspended nor backing off.
format::Reasons ReasonsOf(const format::Head& head, const Bytes& notes, const Bytes& inbox,
                          format::Micros now);

absl::Status NotFound(InstanceId id);
absl::Status KeyNotFound(std::string_view key);
// For Draft::damaged.
absl::Status Damaged(InstanceId id);
absl::Status AlreadyExists(InstanceId id);
absl::Status Completed(const Working& instance);
// `locked`, naming the holder, if it has one.
absl::Status CheckUnlocked(const Draft& draft, const Working& instance);

// For messages. A user's name or key is quoted, escaped and cut short.
std::string Quoted(std::string_view name);
std::string TimeText(format::Micros time);
std::string OwnerText(const format::OwnerT& owner);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_RECORDS_H_
