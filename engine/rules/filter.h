#ifndef DORMOUSE_ENGINE_RULES_FILTER_H_
#define DORMOUSE_ENGINE_RULES_FILTER_H_

#include <optional>
#include <string>

#include "absl/time/time.h"
#include "dormouse/query.h"

namespace dormouse::rules {

// Whether `type` is the one `wanted`, by its name or, as after an import, its HashedName.
bool IsOfType(const std::optional<std::string>& wanted, const std::string& type);

bool Matches(const Filter& filter, const Summary& instance, absl::Time now);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_FILTER_H_
