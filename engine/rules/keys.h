// The rules for correlation keys.

#ifndef DORMOUSE_ENGINE_RULES_KEYS_H_
#define DORMOUSE_ENGINE_RULES_KEYS_H_

#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "dormouse/instance.h"
#include "engine/rules/decision.h"

namespace dormouse::rules {

// The instance that holds `key`, completed or not.
std::optional<InstanceId> KeyHolder(View& view, std::string_view key);

// Adds, completes and frees the keys that `changes` names, and then frees all if `free_all`.
absl::Status EditKeys(const Changes& changes, bool free_all, const format::Record& record,
                      Context& context, format::InstanceEdit& edit, format::Change& change);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_KEYS_H_
