#include "engine/store/leases.h"

namespace dormouse::engine {

void Leases::Add(OwnerId owner, const OwnerOptions& options, absl::Duration now) {
  leases_[owner] = {options.locks, options.auto_renew, absl::InfiniteDuration()};
  Renew(owner, now);
}

void Leases::Renew(OwnerId owner, absl::Duration now) {
  Lease& lease = leases_.at(owner);
  // The owner is in this process, so it is alive whenever we are there to ask.
  if (lease.auto_renew) return;
  ends_.erase({lease.end, owner});
  lease.end = now + lease.locks.lock_renewal_period + lease.locks.lock_grace;
  ends_.insert({lease.end, owner});
}

void Leases::Remove(OwnerId owner) {
  ends_.erase({leases_.at(owner).end, owner});
  leases_.erase(owner);
}

}  // namespace dormouse::engine
