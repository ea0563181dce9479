// From a record to a reply, in two steps, so that the copying happens outside the store's mutex.

#ifndef DORMOUSE_ENGINE_RULES_SIGHTING_H_
#define DORMOUSE_ENGINE_RULES_SIGHTING_H_

#include "absl/status/status.h"
#include "dormouse/instance.h"
#include "engine/rules/decision.h"

namespace dormouse::rules {

// Adds to `decision` a sighting of `record` as `edit`, if any, will leave its head and its hold.
absl::Status Sight(Context& context, InstanceId id, const format::Record& record,
                   const format::InstanceEdit* edit, Decision& decision);

void Describe(Sighting&& sighting, Instance& instance);
// For a sighting of a lock being granted.
void Describe(Sighting&& sighting, Grant& grant);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_SIGHTING_H_
