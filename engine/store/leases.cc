#include "engine/store/leases.h"

#include <algorithm>
#include <string>

#include "engine/rules/rules.h"

namespace dormouse::engine {

void Leases::Add(OwnerId owner, OwnerOptions options, absl::Duration now) {
  std::vector<std::string>& types = options.types;
  std::ranges::sort(types);
  types.erase(std::unique(types.begin(), types.end()), types.end());
  leases_[owner] = {std::move(options), absl::InfiniteDuration()};
  Renew(owner, now);
}

void Leases::Renew(OwnerId owner, absl::Duration now) {
  Lease& lease = leases_.at(owner);
  // The owner is in this process, so it is alive whenever we are there to ask.
  if (lease.options.auto_renew) return;
  ends_.erase({lease.end, owner});
  lease.end = now + lease.options.locks.lock_renewal_period + lease.options.locks.lock_grace;
  ends_.insert({lease.end, owner});
}

void Leases::Remove(OwnerId owner) {
  ends_.erase({leases_.at(owner).end, owner});
  leases_.erase(owner);
}

std::vector<format::QueueId> Leases::QueuesOf(OwnerId owner, const rules::Catalog& catalog) const {
  std::vector<format::QueueId> queues;
  const auto lease = leases_.find(owner);
  if (lease == leases_.end()) return queues;
  for (const std::string& type : lease->second.options.types) {
    for (const format::KindT* kind : catalog.KindsOf(type)) {
      if (!rules::ServesVersion(lease->second.options, *kind)) continue;
      queues.push_back({kind->number, format::Lane::Ready});
      queues.push_back({kind->number, format::Lane::Timer});
    }
  }
  return queues;
}

}  // namespace dormouse::engine
