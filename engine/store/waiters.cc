#include "engine/store/waiters.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace dormouse::engine {
namespace {

constexpr absl::Duration kAggressiveDelay = absl::Milliseconds(2);
// Doubled for each retry, up to about a second.
constexpr absl::Duration kFirstBasicDelay = absl::Milliseconds(4);
constexpr int kMostDoublings = 8;

}  // namespace

Waiters::Ticket Waiters::Park(Call call, OwnerId owner, absl::Duration delay) {
  call.Keep();
  if (call.ticket == 0) call.ticket = next_ticket_++;
  const Ticket ticket = call.ticket;
  const absl::Duration alarm = std::min(*call.give_up, RealNow() + delay);
  alarms_.insert({alarm, ticket});
  parked_.emplace(ticket, Parked{std::move(call), owner, alarm});
  Replan();
  return ticket;
}

void Waiters::AwaitLock(Call call, OwnerId owner, LockedAction action) {
  const InstanceId id = call.subject;
  if (action == LockedAction::kWait) {
    for_lock_.insert({id, Park(std::move(call), owner, absl::InfiniteDuration())});
  } else if (action == LockedAction::kAggressive) {
    Park(std::move(call), owner, kAggressiveDelay);
  } else {
    const absl::Duration longest =
        kFirstBasicDelay * (1 << std::min(call.retries++, kMostDoublings));
    Park(std::move(call), owner, longest * std::uniform_real_distribution(0.5, 1.0)(jitter_));
  }
}

void Waiters::AwaitWork(Call call, OwnerId owner) {
  for_work_.insert(Park(std::move(call), owner, absl::InfiniteDuration()));
}

Call Waiters::Take(Ticket ticket) {
  Parked parked = std::move(parked_.extract(ticket).mapped());
  alarms_.erase({parked.alarm, ticket});
  for_lock_.erase({parked.call.subject, ticket});
  for_work_.erase(ticket);
  return std::move(parked.call);
}

Waiters::Ticket Waiters::FirstInQueue(InstanceId id) const {
  const auto first = for_lock_.lower_bound({id, 0});
  return first != for_lock_.end() && first->first == id ? first->second : 0;
}

void Waiters::WakeAlarms(absl::Duration now) {
  while (!alarms_.empty() && next_alarm() <= now) backlog_.PushBack(Take(alarms_.begin()->second));
}

void Waiters::WakeOwner(OwnerId owner) {
  std::vector<Ticket> tickets;
  for (const auto& [ticket, parked] : parked_) {
    if (parked.owner == owner) tickets.push_back(ticket);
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
