#ifndef DORMOUSE_ENGINE_STORE_LEASES_H_
#define DORMOUSE_ENGINE_STORE_LEASES_H_

#include <utility>

#include "absl/container/btree_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/time/time.h"
#include "dormouse/options.h"

namespace dormouse::engine {

// What is known only in memory of each live owner: how it locks, and when its lease ends on the
// monotonic clock. Not thread-safe.
class Leases {
 public:
  // `length` is infinite for an owner that is alive whenever we are there to ask.
  void Add(OwnerId owner, absl::Duration length, LockedAction locked_action, absl::Duration now);
  // These REQUIRE that `owner` is here.
  void Renew(OwnerId owner, absl::Duration now);
  void Remove(OwnerId owner);
  LockedAction LockedActionOf(OwnerId owner) const { return leases_.at(owner).locked_action; }
  absl::Duration EndOf(OwnerId owner) const { return leases_.at(owner).end; }

  absl::Duration next_end() const {
    return ends_.empty() ? absl::InfiniteDuration() : ends_.begin()->first;
  }
  bool any_lapsed(absl::Duration now) const { return !ends_.empty() && next_end() <= now; }
  // The owner whose lease ends first.
  OwnerId next_to_end() const { return ends_.begin()->second; }

 private:
  struct Lease {
    absl::Duration length;
    LockedAction locked_action;
    absl::Duration end;
  };

  absl::node_hash_map<OwnerId, Lease> leases_;
  absl::btree_set<std::pair<absl::Duration, OwnerId>> ends_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_LEASES_H_
