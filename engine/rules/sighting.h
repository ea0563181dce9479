// From a record to a reply, in two steps, so that the copying happens outside the store's mutex.

#ifndef DORMOUSE_ENGINE_RULES_SIGHTING_H_
#define DORMOUSE_ENGINE_RULES_SIGHTING_H_

#include "dormouse/instance.h"
#include "engine/rules/decision.h"
#include "engine/rules/draft.h"

namespace dormouse::rules {

void Sight(const Draft& draft, const Working& instance, Sighting& sighting);
// Adds a sighting with blobs to `decision`.
Sighting& SightWhole(Draft& draft, const Working& instance, Decision& decision);

void Describe(Sighting&& sighting, Summary& summary);
// These REQUIRE a sighting with blobs, and the second one of a lock being granted.
void Describe(Sighting&& sighting, Instance& instance);
void Describe(Sighting&& sighting, Grant& grant);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_SIGHTING_H_
