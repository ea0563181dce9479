#include "engine/store/waiters.h"

#include <algorithm>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dormouse/errors.h"

namespace dormouse::engine {
namespace {

constexpr absl::Duration kAggressiveDelay = absl::Milliseconds(2);
// Doubled for each retry, up to about a second.
constexpr absl::Duration kFirstBasicDelay = absl::Milliseconds(4);
constexpr int kMostDoublings = 8;

}  // namespace

// How a call waits.
struct Waiters::Patience {
  enum class For : uint8_t { kDelay, kLock, kWork, kNews };

  absl::Duration timeout{};  // Zero if it does not.
  OwnerId owner{};
  For what = For::kDelay;
  absl::Duration delay = absl::InfiniteDuration();  // After which it tries again anyway.
};

absl::Duration Waiters::GrowingDelay(Call& call) {
  const absl::Duration longest = kFirstBasicDelay * (1 << std::min(call.retries++, kMostDoublings));
  return longest * std::uniform_real_distribution(0.5, 1.0)(jitter_);
}

Waiters::Patience Waiters::PatienceOf(Call& call, const absl::Status& status, bool nothing_yet) {
  using For = Patience::For;
  const auto patience_of = [&]<class Kind>(const Kind& command) -> Patience {
    if constexpr (requires { command.options.locked_action; }) {
      if (ErrorOf(status) != Error::kLocked) return {};
      const absl::Duration timeout = command.options.timeout;
      switch (command.options.locked_action.value_or(leases_.LockedActionOf(command.owner))) {
        case LockedAction::kNone:
          break;
        case LockedAction::kBasic:
          return {timeout, command.owner, For::kDelay, GrowingDelay(call)};
        case LockedAction::kAggressive:
          return {timeout, command.owner, For::kDelay, kAggressiveDelay};
        case LockedAction::kWait:
          return {timeout, command.owner, For::kLock};
      }
    } else if constexpr (std::is_same_v<Kind, command::Release>) {
      // A lock's destructor cannot hear that a read failed, and the lock would stay.
      if (call.caller != Caller::kBlocking && ErrorOf(status) == Error::kIoError) {
        return {options_.busy_timeout, command.lock.owner, For::kDelay, GrowingDelay(call)};
      }
    } else if (!status.ok() || !nothing_yet) {
      return {};
    } else if constexpr (std::is_same_v<Kind, command::Claim>) {
      return {command.options.wait, command.owner, For::kWork};
    } else if constexpr (std::is_same_v<Kind, command::WaitRunnable>) {
      return {command.wait, command.owner, For::kWork};
    } else if constexpr (std::is_same_v<Kind, command::Refresh>) {
      return {command.wait, command.lock.owner, For::kNews};
    } else if constexpr (std::is_same_v<Kind, command::Activatable>) {
      return {.timeout = command.wait, .delay = options_.detection_period};
    }
    return {};
  };
  return std::visit(patience_of, *call.command);
}

bool Waiters::Park(Call& call, absl::Status& status, bool nothing_yet) {
  if (call.command == nullptr || (status.ok() && !nothing_yet)) return false;
  const Patience patience = PatienceOf(call, status, nothing_yet);
  if (patience.timeout <= absl::ZeroDuration() || !HasTimeLeft(call.give_up, patience.timeout))
    return false;
  if (closing_.is_set()) {
    status = closing_.status();
    return false;
  }
  // Nobody may be left to repeat a release.
  if (call.completion->impatient() && !std::holds_alternative<command::Release>(*call.command)) {
    status = StoppedWaiting();
    return false;
  }
  call.Keep();
  call.steps = 0;
  call.busy_after.reset();
  if (call.ticket == 0) call.ticket = next_ticket_++;
  const Ticket ticket = call.ticket;
  if (patience.what == Patience::For::kLock) for_lock_.insert({call.subject, ticket});
  if (patience.what == Patience::For::kNews) for_news_.insert({call.subject, ticket});
  if (patience.what == Patience::For::kWork) for_work_.insert(ticket);
  const absl::Duration alarm = std::min(*call.give_up, RealNow() + patience.delay);
  alarms_.insert({alarm, ticket});
  parked_.emplace(ticket, Parked{std::move(call), patience.owner, alarm});
  Replan();
  return true;
}

Call Waiters::Take(Ticket ticket) {
  Parked parked = std::move(parked_.extract(ticket).mapped());
  alarms_.erase({parked.alarm, ticket});
  for_lock_.erase({parked.call.subject, ticket});
  for_news_.erase({parked.call.subject, ticket});
  for_work_.erase(ticket);
  return std::move(parked.call);
}

void Waiters::WakeAlarms(absl::Duration now) {
  while (!alarms_.empty() && next_alarm() <= now) backlog_.PushBack(Take(alarms_.begin()->second));
}

void Waiters::WakeOwner(OwnerId owner) {
  WakeIf([owner](const Parked& parked) { return parked.owner == owner; });
}

void Waiters::WakeImpatient() {
  WakeIf([](const Parked& parked) { return parked.call.completion->impatient(); });
}

void Waiters::WakeIf(absl::FunctionRef<bool(const Parked&)> chosen) {
  std::vector<Ticket> tickets;
  for (const auto& [ticket, parked] : parked_) {
    if (chosen(parked)) tickets.push_back(ticket);
  }
  for (const Ticket ticket : tickets) backlog_.PushBack(Take(ticket));
}

void Waiters::WakeForWork(absl::FunctionRef<bool(OwnerId)> has_work) {
  struct Prospect {
    bool has_work;
    bool claim_woken = false;
  };
  absl::flat_hash_map<OwnerId, Prospect> prospects;
  std::vector<Ticket> tickets;
  for (const Ticket ticket : for_work_) {
    const Parked& parked = parked_.at(ticket);
    const auto [known, is_new] = prospects.try_emplace(parked.owner);
    Prospect& prospect = known->second;
    if (is_new) prospect.has_work = has_work(parked.owner);
    const bool claims = std::holds_alternative<command::Claim>(*parked.call.command);
    if (!prospect.has_work || (claims && std::exchange(prospect.claim_woken, true))) continue;
    tickets.push_back(ticket);
  }
  for (const Ticket ticket : tickets) backlog_.PushBack(Take(ticket));
}

}  // namespace dormouse::engine
