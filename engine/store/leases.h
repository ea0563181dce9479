#ifndef DORMOUSE_ENGINE_STORE_LEASES_H_
#define DORMOUSE_ENGINE_STORE_LEASES_H_

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/time/time.h"
#include "dormouse/options.h"
#include "engine/rules/catalog.h"
#include "format/keys.h"

namespace dormouse::engine {

// What is known only in memory of each live owner: its options, and when its lease ends on the
// monotonic clock. Not thread-safe.
class Leases {
 public:
  void Add(OwnerId owner, OwnerOptions options, absl::Duration now);
  // These REQUIRE that `owner` is here.
  void Renew(OwnerId owner, absl::Duration now);
  void Remove(OwnerId owner);
  const OwnerOptions& OptionsOf(OwnerId owner) const { return leases_.at(owner).options; }

  // The queues that `owner` claims from. None if it is not here.
  std::vector<format::QueueId> QueuesOf(OwnerId owner, const rules::Catalog& catalog) const;

  absl::Duration next_end() const {
    return ends_.empty() ? absl::InfiniteDuration() : ends_.begin()->first;
  }
  bool any_lapsed(absl::Duration now) const { return !ends_.empty() && next_end() <= now; }
  // The owner whose lease ends first.
  OwnerId next_to_end() const { return ends_.begin()->second; }

 private:
  struct Lease {
    OwnerOptions options;
    absl::Duration end;
  };

  absl::node_hash_map<OwnerId, Lease> leases_;
  absl::btree_set<std::pair<absl::Duration, OwnerId>> ends_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_LEASES_H_
