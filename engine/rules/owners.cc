#include <algorithm>
#include <memory>

#include "dormouse/status_macros.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"

namespace dormouse::rules {
namespace {

format::OwnerT& EditOwner(uint64_t number, format::Change& change) {
  auto& owner = change.EditCatalog().owners.emplace_back(std::make_unique<format::OwnerT>());
  owner->number = number;
  return *owner;
}

bool Matches(std::string_view pattern, std::string_view version) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == version;
  return version.size() >= pattern.size() - 1 && version.starts_with(pattern.substr(0, star)) &&
         version.ends_with(pattern.substr(star + 1));
}

}  // namespace

absl::Status Decide(const command::Register& command, Context& context, Decision& decision) {
  decision.effect = Effect::kLock;
  format::OwnerT& owner = EditOwner(context.next_number++, decision.change);
  owner.machine = command.options.machine;
  owner.address = command.options.address;
  return absl::OkStatus();
}

// A lease does not outlive the process, so a renewal changes nothing on disk.
absl::Status Decide(const command::Renew& command, Context& context, Decision& /*decision*/) {
  return CheckOwner(context.catalog, command.owner);
}

absl::Status Decide(const command::Unregister& command, Context& context, Decision& decision) {
  decision.effect = Effect::kRelease;
  DM_RETURN_IF_ERROR(CheckOwner(context.catalog, command.owner));
  EndOwner(command.owner, format::OwnerState::Released, context.now, decision.change);
  return absl::OkStatus();
}

void EndOwner(OwnerId owner, format::OwnerState how, format::Micros now, format::Change& change) {
  format::OwnerT& edit = EditOwner(static_cast<uint64_t>(owner), change);
  edit.state = how;
  edit.ended = now;
}

void Sweep(std::span<const InstanceId> ids, Context& context, Decision& decision) {
  decision.effect = Effect::kLock;
  for (const InstanceId id : ids) {
    Unlocked(context, id, *context.view.FindRecord(id), decision.change);
  }
}

bool ServesVersion(const OwnerOptions& owner, const format::KindT& kind) {
  const auto matches = [&](const std::string& pattern) { return Matches(pattern, kind.version); };
  return owner.versions.empty() || std::ranges::any_of(owner.versions, matches);
}

}  // namespace dormouse::rules
