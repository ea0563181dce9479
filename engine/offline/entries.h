// Between the entries of dormouse/whole.h and what is stored.

#ifndef DORMOUSE_ENGINE_OFFLINE_ENTRIES_H_
#define DORMOUSE_ENGINE_OFFLINE_ENTRIES_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "engine/rules/draft.h"
#include "format/keys.h"

namespace dormouse::offline {

// REQUIRES: `draft` has found `instance`.
WholeInstance ReadWhole(rules::Draft& draft, const rules::Working& instance, Reader::With with);
EarlyMessage ReadEarly(rules::Draft& draft, const format::EnvelopeT& envelope);
// None if the row is malformed.
std::optional<RememberedId> RememberedIn(std::string_view key, std::string_view value);

// Unlocked, with its inbox numbered from 0. These REQUIRE entries that have passed Validate.
absl::StatusOr<format::Record> RecordOf(const WholeInstance& instance, uint64_t kind);
format::EnvelopeT EnvelopeOf(const Message& message);

}  // namespace dormouse::offline

#endif  // DORMOUSE_ENGINE_OFFLINE_ENTRIES_H_
