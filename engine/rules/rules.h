// The rules of the store. Each fills in a Decision, or returns the refusal.

#ifndef DORMOUSE_ENGINE_RULES_RULES_H_
#define DORMOUSE_ENGINE_RULES_RULES_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "dormouse/backend.h"
#include "engine/rules/decision.h"

namespace dormouse::rules {

// owners.cc
absl::Status Decide(const command::Register& command, Context& context, Decision& decision);
absl::Status Decide(const command::Renew& command, Context& context, Decision& decision);
absl::Status Decide(const command::Unregister& command, Context& context, Decision& decision);
// Ends a live owner. Its locks are released, or if it has lapsed are lost, as of `now`.
void EndOwner(OwnerId owner, format::OwnerState how, format::Micros now, format::Change& change);
// Tidies the records of instances whose holders have ended, which puts them back in their queues.
void Sweep(std::span<const InstanceId> ids, Context& context, Decision& decision);
// Whether an owner that serves the type of `kind` also serves its version.
bool ServesVersion(const OwnerOptions& owner, const format::KindT& kind);

// locks.cc
absl::Status Decide(const command::Create& command, Context& context, Decision& decision);
absl::Status Decide(const command::Load& command, Context& context, Decision& decision);
absl::Status Decide(const command::LoadByKey& command, Context& context, Decision& decision);
absl::Status Decide(const command::Release& command, Context& context, Decision& decision);
absl::Status Decide(const command::Unlock& command, Context& context, Decision& decision);
absl::Status Decide(const command::Get& command, Context& context, Decision& decision);
// Locks runnable instances from the start of `ids`: at least one, and more while their states come
// to no more than `max_state_bytes`. If one is damaged, it is the decision's subject.
absl::Status Claim(OwnerId owner, std::span<const InstanceId> ids, uint64_t max_state_bytes,
                   Context& context, Decision& decision);

// save.cc
absl::Status Decide(const command::Save& command, Context& context, Decision& decision);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_RULES_H_
