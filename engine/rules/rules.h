// The rules of the store. Each fills in a Draft and a Decision, or returns the refusal, in which
// case both are thrown away. They take it that the command has passed Validate.

#ifndef DORMOUSE_ENGINE_RULES_RULES_H_
#define DORMOUSE_ENGINE_RULES_RULES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "dormouse/backend.h"
#include "engine/rules/decision.h"
#include "engine/rules/draft.h"

namespace dormouse::rules {

// owners.cc
absl::Status Decide(const command::Register& command, Draft& draft, Decision& decision);
absl::Status Decide(const command::Renew& command, Draft& draft, Decision& decision);
absl::Status Decide(const command::Unregister& command, Draft& draft, Decision& decision);
// `lease_expired` unless `owner` is live.
absl::Status CheckOwner(const Catalog& catalog, OwnerId owner);
// Ends a live owner, and so all its locks, as of `now`.
void EndOwner(const Catalog& catalog, OwnerId owner, format::OwnerState how, format::Micros now,
              format::CatalogT& edit);
// The queues that `owner` claims from. None unless it is live.
std::vector<format::QueueId> QueuesOf(const Catalog& catalog, OwnerId owner);
// A live owner that would claim this kind, or null.
const format::OwnerT* FindServer(const Catalog& catalog, const format::KindT& kind);

// locks.cc
absl::Status Decide(const command::Create& command, Draft& draft, Decision& decision);
absl::Status Decide(const command::Load& command, Draft& draft, Decision& decision);
absl::Status Decide(const command::LoadByKey& command, Draft& draft, Decision& decision);
absl::Status Decide(const command::Refresh& command, Draft& draft, Decision& decision);
absl::Status Decide(const command::Release& command, Draft& draft, Decision& decision);
absl::Status Decide(const command::Get& command, Draft& draft, Decision& decision);
// Locks runnable instances from the start of `ids`: at least one, and more while their blobs come
// to no more than `max_bytes`.
void Claim(OwnerId owner, std::span<const InstanceId> ids, uint64_t max_bytes, Draft& draft,
           Decision& decision);
// Sets `instance` to the one that `lock` is on. Refuses `lease_expired` and `lock_lost`.
absl::Status FindLocked(Draft& draft, const LockToken& lock, Working*& instance);

// save.cc
absl::Status Decide(const command::Save& command, Draft& draft, Decision& decision);

// messages.cc
absl::Status Decide(const command::Post& command, Draft& draft, Decision& decision);
absl::Status Decide(const command::Repost& command, Draft& draft, Decision& decision);

// control.cc
absl::Status Decide(const command::Control& command, Draft& draft, Decision& decision);
// Whether `filter` takes this instance, given that it takes those updated at or before `latest`.
bool IsPurgeable(const PurgeFilter& filter, format::Micros latest, const Draft& draft,
                 const Working& instance);
void Purge(Draft& draft, Working& instance);
// After the clock has stepped back: no back-off has longer to run than it had at its start.
void LimitBackOff(const Draft& draft, Working& instance);

// explain.cc
absl::Status Decide(const command::Explain& command, Draft& draft, Decision& decision);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_RULES_H_
