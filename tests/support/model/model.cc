// Opening, time, leases, and the way in for commands.

#include "tests/support/model/model.h"

#include <algorithm>
#include <type_traits>
#include <variant>

#include "dormouse/status_macros.h"
#include "tests/support/model/checks.h"

namespace dormouse::test {
namespace {

template <class T>
constexpr bool kIsQuery =
    requires(T command) { command.snapshot; } && !std::is_same_v<T, command::DropSnapshot>;

// The owner whose lease `command` needs, if any.
template <class T>
std::optional<OwnerId> OwnerOf(const T& command) {
  if constexpr (requires { command.owner; }) return command.owner;
  if constexpr (std::is_same_v<T, command::Save> || std::is_same_v<T, command::Refresh>) {
    return command.lock.owner;
  }
  return std::nullopt;
}

}  // namespace

void Model::Open(const Options& options, Clock::Reading now) {
  for (const auto& [name, text] : ToText(options.settings)) {
    Options kept{.settings = settings_};
    if (SetByName(kept, name, text).ok()) settings_ = kept.settings;
  }
  memory_budget_ = options.memory_budget;
  snapshots_.clear();
  CatchUp(now);
  while (!leases_.empty()) EndLease(leases_.begin()->first, Ending::kLost);
}

void Model::Close() {
  while (!leases_.empty()) EndLease(leases_.begin()->first, Ending::kReleased);
}

void Model::SetTime(Clock::Reading now) {
  const absl::Duration step = (now.wall - now_.wall) - (now.monotonic - now_.monotonic);
  CatchUp(now);
  if (step >= -absl::Seconds(1)) return;
  for (auto& [id, record] : records_) {
    if (BacksOff(record)) record.retry_at = std::min(record.retry_at, now_.wall + BackOff(record));
  }
}

void Model::CatchUp(Clock::Reading now) {
  now_ = {RoundDown(now.wall), now.monotonic};
  for (const auto& [owner, lease] : std::map(leases_)) {
    if (lease.end <= now_.monotonic) EndLease(owner, Ending::kLost);
  }
  Expire();
}

Outcome Model::Apply(const Command& command, const Choices& choices) {
  DM_RETURN_IF_ERROR(Check(command, settings_));
  choices_ = choices;
  Outcome outcome = std::visit(
      [this](const auto& alternative) -> Outcome {
        const std::optional<OwnerId> owner = OwnerOf(alternative);
        if (owner && !leases_.contains(*owner)) return Refuse(Error::kLeaseExpired);
        if constexpr (kIsQuery<std::decay_t<decltype(alternative)>>) {
          if (alternative.snapshot != SnapshotId{}) {
            if (!snapshots_.contains(alternative.snapshot)) return Refuse(Error::kInvalid);
            return snapshots_.at(alternative.snapshot)->Do(alternative);
          }
        }
        return Do(alternative);
      },
      command);
  if (outcome.ok()) numbering_.Translate(*outcome, choices);
  return outcome;
}

Outcome Model::Do(const command::Register& command) {
  StartLease(leases_[choices_.owner] = {.options = command.options, .ordinal = registrations_++});
  return choices_.owner;
}

Outcome Model::Do(const command::Renew& command) {
  StartLease(leases_.at(command.owner));
  return std::monostate();
}

Outcome Model::Do(const command::Unregister& command) {
  EndLease(command.owner, Ending::kReleased);
  return std::monostate();
}

void Model::StartLease(Lease& lease) const {
  const LockSettings& locks = lease.options.locks;
  lease.end = lease.options.auto_renew
                  ? absl::InfiniteDuration()
                  : now_.monotonic + locks.lock_renewal_period + locks.lock_grace;
}

void Model::EndLease(OwnerId owner, Ending ending) {
  for (auto& [id, record] : records_) {
    if (record.lock && record.lock->owner == owner) EndLock(record, ending);
  }
  leases_.erase(owner);
}

}  // namespace dormouse::test
