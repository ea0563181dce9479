// What a record means. Shared by the rules and by what applies their changes.

#ifndef DORMOUSE_ENGINE_RULES_RECORDS_H_
#define DORMOUSE_ENGINE_RULES_RECORDS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "dormouse/backend.h"
#include "dormouse/instance.h"
#include "engine/rules/decision.h"
#include "format/keys.h"

namespace dormouse::rules {

inline bool IsCompleted(const format::Head& head) {
  return dormouse::IsCompleted(static_cast<ExecutionStatus>(head.status()));
}

// The one queue that an instance is in, if any. Every index of waiting and locked instances, in
// memory and on disk, is derived from this.
std::optional<format::Place> PlaceOf(InstanceId id, const format::Record& record);

// The live owner that holds its lock, or null. An owner's locks end with it, all at once, though
// their records are tidied later.
const format::OwnerT* HolderOf(const Catalog& catalog, const format::Record& record);

// Whether `lock` is the one on `record`, which may be null.
inline bool Holds(const LockToken& lock, const format::Record* record) {
  return record != nullptr && record->hold.owner() == static_cast<uint64_t>(lock.owner) &&
         record->hold.fence() == static_cast<uint64_t>(lock.fence);
}

// Adds an edit that clears the hold, if any, and notes the loss if its owner has lapsed.
format::InstanceEdit& Unlocked(const Context& context, InstanceId id, const format::Record& record,
                               format::Change& change);
void MarkLost(const format::Record& record, format::Micros when, format::InstanceEdit& edit);

// The number of this kind, which `change` declares if it is new.
uint64_t KindNumber(Context& context, std::string_view type, std::string_view version,
                    format::Change& change);

// `lease_expired` unless `owner` is live.
absl::Status CheckOwner(const Catalog& catalog, OwnerId owner);

absl::Status NotFound(InstanceId id);
absl::Status Completed(InstanceId id, const format::Head& head);
// A user's name or key as it appears in a message: quoted, escaped and cut short.
std::string Quoted(std::string_view name);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_RECORDS_H_
