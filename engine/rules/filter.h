#ifndef DORMOUSE_ENGINE_RULES_FILTER_H_
#define DORMOUSE_ENGINE_RULES_FILTER_H_

#include "absl/time/time.h"
#include "dormouse/query.h"

namespace dormouse::rules {

bool Matches(const Filter& filter, const Summary& instance, absl::Time now);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_FILTER_H_
