#ifndef DORMOUSE_ENGINE_ADMIN_REINDEX_H_
#define DORMOUSE_ENGINE_ADMIN_REINDEX_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "engine/storage/database.h"

namespace dormouse::admin {

// Replaces all entries of the property index by those for `properties`, which are sorted. The
// database holds the store at `position`, and nothing else is writing. Flushes whenever its memory
// has reached `memory_bytes`, but not at the end.
absl::Status Reindex(storage::Database& database, format::Position position,
                     std::span<const std::string> properties, uint64_t memory_bytes);

}  // namespace dormouse::admin

#endif  // DORMOUSE_ENGINE_ADMIN_REINDEX_H_
