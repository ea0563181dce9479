#include "engine/store/decider.h"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "dormouse/status_macros.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "engine/rules/sighting.h"

namespace dormouse::engine {
namespace {

constexpr size_t kLargestClaim = 1024;
constexpr size_t kSweepSize = 256;
// A claim first does this many steps of any sweeping or firing that is outstanding, so that it sees
// a few hundred instances in their right order. It does not wait for a million.
constexpr int kStepsBeforeClaiming = 4;

std::vector<InstanceId> Unswept(const rules::Catalog& catalog, cache::Reader& reader) {
  std::vector<format::QueueId> queues;
  for (const uint64_t owner : catalog.ended_owners()) {
    queues.push_back({owner, format::Lane::Held});
    if (queues.size() == kSweepSize) break;
  }
  return queues.empty() ? std::vector<InstanceId>() : reader.Front(queues, kSweepSize);
}

}  // namespace

void Decider::Decide(const Call& call, format::Micros now, cache::Reader& reader,
                     Outcome& outcome) {
  rules::Context context{reader, image_.catalog(), now, outcome.next_number};
  const auto decide = [&]<class Kind>(const Kind& command) {
    if constexpr (std::is_same_v<Kind, command::Claim>) {
      return FindWork(call, command.owner, command.options.max, context, reader, outcome);
    } else if constexpr (std::is_same_v<Kind, command::WaitRunnable>) {
      return FindWork(call, command.owner, /*max=*/0, context, reader, outcome);
    } else {
      return rules::Decide(command, context, outcome.decision);
    }
  };
  outcome.status =
      call.command == nullptr ? Sweep(context, reader, outcome) : std::visit(decide, *call.command);
  outcome.next_number = context.next_number;
}

format::Micros Decider::NextDue(OwnerId owner) const {
  return image_.schedule().NextDue(leases_.QueuesOf(owner, image_.catalog()));
}

// Claims up to `max`, or only looks if that is 0.
absl::Status Decider::FindWork(const Call& call, OwnerId owner, uint64_t max,
                               rules::Context& context, cache::Reader& reader, Outcome& outcome) {
  DM_RETURN_IF_ERROR(rules::CheckOwner(context.catalog, owner));
  const bool caught_up = image_.Advance(context.now);
  const std::vector<format::QueueId> queues = leases_.QueuesOf(owner, context.catalog);
  const std::vector<InstanceId> unswept = Unswept(context.catalog, reader);
  if (reader.missed()) return absl::OkStatus();
  const bool behind = !unswept.empty() || !caught_up;
  std::vector<InstanceId> ids;
  if (!behind || call.steps >= kStepsBeforeClaiming) {
    ids = reader.Front(queues, std::clamp<uint64_t>(max, 1, kLargestClaim));
  }
  if (reader.missed()) return absl::OkStatus();
  if (behind && ids.empty()) {
    outcome.preliminary = true;
    rules::Sweep(unswept, context, outcome.decision);
    return absl::OkStatus();
  }
  outcome.runnable = !ids.empty();
  if (max == 0) return absl::OkStatus();
  absl::Status status = rules::Claim(owner, ids, claim_bytes_, context, outcome.decision);
  if (!status.ok() && !reader.missed()) reader.SetAside(outcome.decision.subject);
  return status;
}

absl::Status Decider::Sweep(rules::Context& context, cache::Reader& reader, Outcome& outcome) {
  const std::vector<InstanceId> ids = Unswept(context.catalog, reader);
  if (!reader.missed()) rules::Sweep(ids, context, outcome.decision);
  return absl::OkStatus();
}

void BuildReply(const Command& command, Outcome& outcome, Reply& reply) {
  auto& sightings = outcome.decision.sightings;
  if (std::holds_alternative<command::Claim>(command)) {
    auto& grants = reply.emplace<std::vector<Grant>>(sightings.size());
    for (size_t i = 0; i < grants.size(); ++i) rules::Describe(std::move(sightings[i]), grants[i]);
  } else if (std::holds_alternative<command::WaitRunnable>(command)) {
    reply = outcome.runnable;
  } else if (std::holds_alternative<command::Register>(command)) {
    reply = OwnerId{outcome.next_number - 1};
  } else if (std::holds_alternative<command::Get>(command)) {
    rules::Describe(std::move(sightings.front()), reply.emplace<Instance>());
  } else if (!sightings.empty()) {
    rules::Describe(std::move(sightings.front()), reply.emplace<Grant>());
  }
}

}  // namespace dormouse::engine
