#include "engine/store/decider.h"

#include <algorithm>
#include <array>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "dormouse/status_macros.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "engine/rules/sighting.h"

namespace dormouse::engine {
namespace {

using format::Lane;
using format::QueueId;

constexpr size_t kLargestClaim = 1024;
constexpr size_t kSweepSize = 128;
// A call first does this many steps of any sweeping or firing that is outstanding, so that it sees
// a thousand instances in their right order. It does not wait for a million.
constexpr int kStepsBeforeLooking = 8;

std::vector<InstanceId> Unswept(const rules::Catalog& catalog, cache::Reader& reader) {
  std::vector<QueueId> queues;
  for (const uint64_t owner : catalog.ended_owners()) {
    queues.push_back({owner, Lane::Held});
    if (queues.size() == kSweepSize) break;
  }
  return queues.empty() ? std::vector<InstanceId>() : reader.Front(queues, kSweepSize);
}

void Tidy(const std::vector<InstanceId>& ids, rules::Draft& draft, rules::Decision& decision) {
  decision.effect = rules::Effect::kLock;
  for (const InstanceId id : ids) draft.Find(id);
}

}  // namespace

void Decider::Decide(const Call& call, format::Micros now, cache::Reader& reader,
                     Outcome& outcome) {
  rules::Draft draft(reader, image_.catalog(), now, outcome.next_number);
  Try attempt{call, draft, reader, outcome};
  const auto decide = [&]<class Kind>(const Kind& command) {
    if constexpr (requires { rules::Decide(command, draft, outcome.decision); }) {
      return rules::Decide(command, draft, outcome.decision);
    } else if constexpr (std::is_same_v<Kind, command::Claim>) {
      return FindWork(attempt, command.owner, command.options.max);
    } else if constexpr (std::is_same_v<Kind, command::WaitRunnable>) {
      return FindWork(attempt, command.owner, /*max=*/0);
    } else if constexpr (std::is_same_v<Kind, command::Activatable>) {
      return FindActivatable(attempt);
    } else {
      return GatherStats(attempt);  // The one part of the Clerk's commands that comes here.
    }
  };
  if (call.rule != nullptr) {
    (*call.rule)(draft, reader, outcome.decision);
  } else {
    outcome.status = std::visit(decide, *call.command);
  }
  if (reader.missed()) return;
  if (const std::optional<InstanceId> damaged = draft.damaged()) {
    outcome.status = rules::Damaged(*damaged);
    reader.SetAside(*damaged);
  }
  if (!outcome.status.ok() || outcome.decision.effect == rules::Effect::kRead) return;
  draft.Finish(outcome.change, feed_.active() ? &outcome.events : nullptr);
  outcome.next_number = draft.next_number();
}

void Decider::Sweep(rules::Draft& draft, cache::Reader& reader, rules::Decision& decision) {
  const std::vector<InstanceId> ids = Unswept(draft.catalog(), reader);
  if (!reader.missed()) Tidy(ids, draft, decision);
}

// Returns whether the queues are fit to look at. If not, it has missed or has made a preliminary
// step. After a few steps, it is enough that `found_enough()`.
bool Decider::CatchUp(Try& attempt, absl::FunctionRef<bool()> found_enough) {
  const bool all_fired = image_.Advance(attempt.draft.now());
  const std::vector<InstanceId> unswept = attempt.call.may_sweep
                                              ? Unswept(image_.catalog(), attempt.reader)
                                              : std::vector<InstanceId>();
  if (attempt.reader.missed()) return false;
  if (all_fired && unswept.empty()) return true;
  const bool enough = attempt.call.steps >= kStepsBeforeLooking && found_enough();
  if (enough || attempt.reader.missed()) return !attempt.reader.missed();
  attempt.outcome.preliminary = true;
  Tidy(unswept, attempt.draft, attempt.outcome.decision);
  return false;
}

// Claims up to `max`, or only looks if that is 0.
absl::Status Decider::FindWork(Try& attempt, OwnerId owner, uint64_t max) {
  DM_RETURN_IF_ERROR(rules::CheckOwner(image_.catalog(), owner));
  const std::vector<QueueId> queues = rules::QueuesOf(image_.catalog(), owner);
  if (!CatchUp(attempt, [&] { return !attempt.reader.Front(queues, 1).empty(); }))
    return absl::OkStatus();
  const std::vector<InstanceId> ids =
      attempt.reader.Front(queues, std::clamp<uint64_t>(max, 1, kLargestClaim));
  if (attempt.reader.missed()) return absl::OkStatus();
  attempt.outcome.decision.nothing_yet = ids.empty();
  if (max > 0) rules::Claim(owner, ids, claim_bytes_, attempt.draft, attempt.outcome.decision);
  return absl::OkStatus();
}

std::vector<KindStats> Decider::Survey(Try& attempt, bool only_unserved) {
  std::vector<KindStats> kinds;
  if (!CatchUp(attempt, [] { return true; })) return kinds;
  for (const auto& [number, kind] : image_.catalog().kinds()) {
    const bool served = rules::FindServer(image_.catalog(), kind) != nullptr;
    if (served && only_unserved) continue;
    const std::vector<InstanceId> first = attempt.reader.Front(
        std::array{QueueId{number, Lane::Ready}, QueueId{number, Lane::Timer}}, 1);
    if (attempt.reader.missed()) continue;  // To ask for all that it needs in one go.
    KindStats& stats = kinds.emplace_back(rules::CountsOf(kind));
    if (first.empty()) continue;
    stats.runnable_since = absl::FromUnixMicros(
        rules::PlaceOf(first[0], *attempt.reader.FindRecord(first[0]))->mark.time);
    stats.activatable = !served;
  }
  std::ranges::sort(kinds, {}, [](const KindStats& kind) {
    return std::tie(kind.type, kind.version, kind.affinity);
  });
  return kinds;
}

absl::Status Decider::FindActivatable(Try& attempt) {
  std::vector<std::string> types;
  for (KindStats& kind : Survey(attempt, /*only_unserved=*/true)) {
    if (kind.activatable && (types.empty() || types.back() != kind.type))
      types.push_back(std::move(kind.type));
  }
  attempt.outcome.decision.nothing_yet = types.empty();
  attempt.outcome.decision.Answer(std::move(types));
  return absl::OkStatus();
}

absl::Status Decider::GatherStats(Try& attempt) {
  Stats stats{.kinds = Survey(attempt, /*only_unserved=*/false)};
  for (const KindStats& kind : stats.kinds) {
    for (const auto& [status, count] : kind.by_status) stats.instances += count;
    if (!kind.runnable_since) continue;
    stats.oldest_overdue = std::max(
        stats.oldest_overdue, absl::FromUnixMicros(attempt.draft.now()) - *kind.runnable_since);
  }
  for (const auto& [number, owner] : image_.catalog().owners()) {
    if (owner.state != format::OwnerState::Live) continue;
    ++stats.owners;
    stats.locked += owner.locks;
  }
  const format::Tally tally = rules::ReadTally(attempt.draft);
  stats.early_messages = tally.early_messages();
  stats.dead_letters = tally.dead_letters();
  attempt.outcome.decision.Answer(std::move(stats));
  return absl::OkStatus();
}

void BuildReply(const Command& command, rules::Decision& decision, Reply& reply) {
  auto& sightings = decision.sightings;
  if (decision.reply != nullptr) {
    reply = std::move(*decision.reply);
  } else if (std::holds_alternative<command::Claim>(command)) {
    auto& grants = reply.emplace<std::vector<Grant>>(sightings.size());
    for (size_t i = 0; i < grants.size(); ++i) rules::Describe(std::move(sightings[i]), grants[i]);
  } else if (std::holds_alternative<command::WaitRunnable>(command)) {
    reply = !decision.nothing_yet;
  } else if (std::holds_alternative<command::Get>(command)) {
    rules::Describe(std::move(sightings.front()), reply.emplace<Instance>());
  } else if (!sightings.empty()) {
    rules::Describe(std::move(sightings.front()), reply.emplace<Grant>());
  }
}

}  // namespace dormouse::engine
