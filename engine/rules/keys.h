// The rules for correlation keys.

#ifndef DORMOUSE_ENGINE_RULES_KEYS_H_
#define DORMOUSE_ENGINE_RULES_KEYS_H_

#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "dormouse/changes.h"
#include "engine/rules/draft.h"

namespace dormouse::rules {

// What a key's row says. It has at most one of these.
struct KeyState {
  std::optional<InstanceId> holder{};  // Whether or not it has completed the key.
  std::optional<format::Waiting> waiting{};
};
KeyState FindKey(Draft& draft, std::string_view key);

// Sets `instance` to the one that `key` loads, or to null if nobody holds it. Refuses
// `key_completed`.
absl::Status FindByKey(Draft& draft, std::string_view key, Working*& instance);

// Adds, completes and frees the keys that `changes` names. The messages that waited for those added
// join the inbox.
absl::Status EditKeys(Draft& draft, Working& instance, const Changes& changes);
void FreeAllKeys(Draft& draft, Working& instance);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_KEYS_H_
