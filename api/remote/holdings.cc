#include "api/remote/holdings.h"

#include <algorithm>

#include "api/remote/messages.h"
#include "dormouse/errors.h"

namespace dormouse::remote {

Holdings::Held* Holdings::Find(const LockToken& lock) {
  const auto owner = owners_.find(lock.owner);
  if (owner == owners_.end()) return nullptr;
  const auto held = owner->second.locks.find(lock.fence);
  return held == owner->second.locks.end() ? nullptr : &held->second;
}

void Holdings::Settle(const LockToken& lock, const absl::Status& status, bool ends) {
  if (status.ok() ? !ends : ErrorOf(status) != Error::kLockLost) return;
  if (const auto owner = owners_.find(lock.owner); owner != owners_.end()) {
    owner->second.locks.erase(lock.fence);
  }
}

void Holdings::Answered(const Command& command, const absl::Status& status, const Reply& reply,
                        absl::Duration now) {
  if (const auto* save = std::get_if<command::Save>(&command)) {
    Settle(save->lock, status, EndsTheLock(save->changes));
  } else if (const OwnerId* locker = LockerOf(command)) {
    const auto owner = owners_.find(*locker);
    if (owner == owners_.end()) return;
    ForEachGrant(reply, [&](const Grant& grant) {
      owner->second.locks[grant.fence] = {grant.messages.empty() ? 0
                                                                 : grant.messages.back().number};
    });
  } else if (const auto* release = std::get_if<command::Release>(&command)) {
    Settle(release->lock, status, /*ends=*/true);
    if (Held* held = Find(release->lock)) {
      held->abandoned = owners_.at(release->lock.owner).adrift = true;
    }
  } else if (const auto* refresh = std::get_if<command::Refresh>(&command)) {
    Held* const held = Find(refresh->lock);
    if (held == nullptr) return;
    if (!status.ok()) {
      held->news_unheard |= refresh->resume_after.has_value();
    } else if (const News& news = std::get<News>(reply); !news.messages.empty()) {
      held->last_message = news.messages.back().number;
    }
  } else if (const auto* registered = std::get_if<command::Register>(&command)) {
    if (!status.ok()) return;
    const LockSettings& locks = registered->options.locks;
    // A renewal needs time to arrive, however little grace there is.
    const absl::Duration period =
        !registered->options.auto_renew
            ? absl::InfiniteDuration()
            : std::min(locks.lock_renewal_period,
                       (locks.lock_renewal_period + locks.lock_grace) / 2);
    owners_[std::get<OwnerId>(reply)] = {period, now + period};
  } else if (const auto* unregistered = std::get_if<command::Unregister>(&command)) {
    owners_.erase(unregistered->owner);  // If it failed, the lease will lapse.
  } else if (const auto* renewed = std::get_if<command::Renew>(&command)) {
    if (ErrorOf(status) == Error::kLeaseExpired) owners_.erase(renewed->owner);
  } else if (const auto* rejoined = std::get_if<command::Rejoin>(&command)) {
    if (ErrorOf(status) == Error::kLeaseExpired) owners_.erase(rejoined->owner);
    const auto owner = owners_.find(rejoined->owner);
    if (!status.ok() || owner == owners_.end()) return;
    owner->second.adrift = false;
    absl::erase_if(owner->second.locks, [](const auto& lock) { return lock.second.abandoned; });
  }
}

void Holdings::Unheard(const Command& command) {
  if (const OwnerId* locker = LockerOf(command); locker != nullptr && owners_.contains(*locker)) {
    owners_.at(*locker).adrift = true;
  } else if (const auto* refresh = std::get_if<command::Refresh>(&command)) {
    if (Held* held = Find(refresh->lock)) held->news_unheard = true;
  }
}

void Holdings::Prepare(Command& command) {
  auto* const refresh = std::get_if<command::Refresh>(&command);
  Held* const held = refresh == nullptr ? nullptr : Find(refresh->lock);
  if (held != nullptr && std::exchange(held->news_unheard, false)) {
    refresh->resume_after = held->last_message;
  }
}

bool Holdings::HasEnded(const LockToken& lock) const {
  const auto owner = owners_.find(lock.owner);
  return owner != owners_.end() && !owner->second.locks.contains(lock.fence);
}

bool Holdings::HoldsLocks(OwnerId owner) const {
  const auto found = owners_.find(owner);
  return found != owners_.end() && !found->second.locks.empty();
}

std::vector<OwnerId> Holdings::owners() const {
  std::vector<OwnerId> all;
  all.reserve(owners_.size());
  for (const auto& [owner, tenure] : owners_) all.push_back(owner);
  return all;
}

std::vector<command::Rejoin> Holdings::Rejoins() const {
  std::vector<command::Rejoin> rejoins;
  for (const auto& [owner, tenure] : owners_) {
    if (!tenure.adrift) continue;
    command::Rejoin& rejoin = rejoins.emplace_back(command::Rejoin{owner});
    for (const auto& [fence, held] : tenure.locks) {
      if (!held.abandoned) rejoin.held.push_back(fence);
    }
  }
  return rejoins;
}

std::vector<OwnerId> Holdings::TakeDueRenewals(absl::Duration now) {
  std::vector<OwnerId> due;
  for (auto& [owner, tenure] : owners_) {
    if (tenure.renew_at > now) continue;
    tenure.renew_at = now + tenure.period;
    due.push_back(owner);
  }
  return due;
}

void Holdings::MakeRenewalsDue() {
  for (auto& [owner, tenure] : owners_) {
    if (tenure.period != absl::InfiniteDuration()) tenure.renew_at = -absl::InfiniteDuration();
  }
}

absl::Duration Holdings::next_renewal() const {
  absl::Duration next = absl::InfiniteDuration();
  for (const auto& [owner, tenure] : owners_) next = std::min(next, tenure.renew_at);
  return next;
}

}  // namespace dormouse::remote
