#include "engine/store/owners.h"

#include <algorithm>
#include <variant>

#include "engine/rules/rules.h"

namespace dormouse::engine {

Moment Owners::Read(Clock& clock) {
  const Clock::Reading reading = clock.Now();
  return {std::clamp(absl::ToUnixMicros(reading.wall), format::kFirstTime, format::kLastTime),
          reading.monotonic};
}

Moment Owners::Now() {
  const Moment now = Read(clock_);
  while (leases_.any_lapsed(now.monotonic)) {
    const OwnerId owner = leases_.next_to_end();
    format::Change change;
    rules::EndOwner(catalog_, owner, format::OwnerState::Lapsed, now.wall, change.EditCatalog());
    ++meter_.lost_leases;
    committer_.Commit(change, rules::Effect::kRelease, committer_.next_number());
    Forget(owner);
  }
  return now;
}

void Owners::NoteAccepted(const Command& command, const rules::Decision& decision,
                          const Moment& now) {
  if (const auto* registered = std::get_if<command::Register>(&command)) {
    const LockSettings& locks = registered->options.locks;
    const bool lasts = registered->options.auto_renew && !registered->remote;
    leases_.Add(std::get<OwnerId>(*decision.reply),
                lasts ? absl::InfiniteDuration() : locks.lock_renewal_period + locks.lock_grace,
                locks.locked_action, now.monotonic);
    waiters_.Replan();
  } else if (const auto* renewed = std::get_if<command::Renew>(&command)) {
    leases_.Renew(renewed->owner, now.monotonic);
  } else if (const auto* unregistered = std::get_if<command::Unregister>(&command)) {
    Forget(unregistered->owner);
  }
}

void Owners::Forget(OwnerId owner) {
  leases_.Remove(owner);
  waiters_.WakeOwner(owner);
  waiters_.Replan();  // There may be locks to sweep.
}

void Owners::ResumeRemote() {
  const absl::Duration now = Read(clock_).monotonic;
  for (const auto& [number, owner] : catalog_.owners()) {
    if (owner.state != format::OwnerState::Live || !owner.remote) continue;
    leases_.Add(OwnerId{number}, absl::Microseconds(owner.lease), LockedAction{owner.locked_action},
                now);
  }
}

void Owners::Report(Stats& stats) {
  const absl::Duration now = Now().monotonic;
  for (const auto& [number, owner] : catalog_.owners()) {
    if (owner.state != format::OwnerState::Live) continue;
    LeaseStats& lease = stats.leases.emplace_back(LeaseStats{
        owner.machine, owner.address, owner.types, owner.versions, owner.remote, owner.locks});
    if (const absl::Duration end = leases_.EndOf(OwnerId{number}); end != absl::InfiniteDuration())
      lease.time_left = end - now;
  }
  std::ranges::sort(stats.leases, {}, &LeaseStats::machine);
}

void Owners::EndLocal(format::OwnerState how) {
  const format::Micros now = Now().wall;
  format::Change change;
  for (const auto& [number, owner] : catalog_.owners()) {
    if (owner.state != format::OwnerState::Live || owner.remote) continue;
    rules::EndOwner(catalog_, OwnerId{number}, how, now, change.EditCatalog());
    if (how == format::OwnerState::Died) ++meter_.lost_leases;
  }
  if (!change.empty()) committer_.Commit(change, rules::Effect::kRelease, committer_.next_number());
}

}  // namespace dormouse::engine
