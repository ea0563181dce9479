// Retention for a store that nobody has open. One that is open sees to its own.

#ifndef DORMOUSE_TOOLS_MANAGE_RETENTION_H_
#define DORMOUSE_TOOLS_MANAGE_RETENTION_H_

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/admin.h"
#include "dormouse/config.h"
#include "dormouse/query.h"

namespace dormouse::manage {

// What one turn of retention purges. It is little enough for a host to wait for.
inline PurgeFilter OneTurn(absl::Duration retention) {
  return {.older_than = retention, .max = 50'000};
}

// Whether a purge would find anything older than `retention`.
absl::StatusOr<bool> HasOutlived(const Reader& reader, absl::Duration retention);

// Opens the store as a guest, for whom a host waits, takes one turn, and closes it. Refuses
// `in_use`, and `invalid` if the store is another user's, who could not read the files that we
// would leave.
absl::Status PurgeAsGuest(const Configured& store, absl::Duration retention);

}  // namespace dormouse::manage

#endif  // DORMOUSE_TOOLS_MANAGE_RETENTION_H_
