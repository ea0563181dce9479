#include "engine/store/leases.h"

namespace dormouse::engine {

void Leases::Add(OwnerId owner, absl::Duration length, LockedAction locked_action,
                 absl::Duration now) {
  leases_[owner] = {length, locked_action, absl::InfiniteDuration()};
  Renew(owner, now);
}

void Leases::Renew(OwnerId owner, absl::Duration now) {
  Lease& lease = leases_.at(owner);
  if (lease.length == absl::InfiniteDuration()) return;
  ends_.erase({lease.end, owner});
  lease.end = now + lease.length;
  ends_.insert({lease.end, owner});
}

void Leases::Remove(OwnerId owner) {
  ends_.erase({leases_.at(owner).end, owner});
  leases_.erase(owner);
}

}  // namespace dormouse::engine
