#include <algorithm>
#include <memory>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/rules.h"

namespace dormouse::rules {
namespace {

using format::OwnerState;

format::OwnerT& EditOwner(uint64_t number, format::CatalogT& edit) {
  auto& owner = edit.owners.emplace_back(std::make_unique<format::OwnerT>());
  owner->number = number;
  return *owner;
}

const format::OwnerT* FindLive(const Catalog& catalog, OwnerId id) {
  const format::OwnerT* owner = catalog.FindOwner(static_cast<uint64_t>(id));
  return owner != nullptr && owner->state == OwnerState::Live ? owner : nullptr;
}

bool Matches(std::string_view pattern, std::string_view version) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == version;
  return version.size() >= pattern.size() - 1 && version.starts_with(pattern.substr(0, star)) &&
         version.ends_with(pattern.substr(star + 1));
}

bool Serves(const format::OwnerT& owner, const format::KindT& kind) {
  const auto matches = [&](const std::string& pattern) { return Matches(pattern, kind.version); };
  return (std::ranges::binary_search(owner.types, kind.type) ||
          std::ranges::binary_search(owner.hashed_types, kind.type)) &&
         (owner.versions.empty() || std::ranges::any_of(owner.versions, matches)) &&
         (kind.affinity.empty() || kind.affinity == owner.machine);
}

}  // namespace

absl::Status Decide(const command::Register& command, Draft& draft, Decision& decision) {
  decision.effect = Effect::kLock;
  format::OwnerT& owner = EditOwner(draft.TakeOwner(), draft.EditCatalog());
  owner.machine = command.options.machine;
  owner.address = command.options.address;
  owner.versions = command.options.versions;
  if (const LockSettings& locks = command.options.locks; command.remote) {
    owner.remote = true;
    owner.lease = absl::ToInt64Microseconds(locks.lock_renewal_period + locks.lock_grace);
    owner.locked_action = static_cast<uint8_t>(locks.locked_action);
  }
  owner.types = command.options.types;
  std::ranges::sort(owner.types);
  owner.types.erase(std::unique(owner.types.begin(), owner.types.end()), owner.types.end());
  for (const std::string& type : owner.types) {
    std::string hashed = HashedName(type).ToString();
    if (!std::ranges::binary_search(owner.types, hashed))
      owner.hashed_types.push_back(std::move(hashed));
  }
  std::ranges::sort(owner.hashed_types);
  decision.Answer(OwnerId{owner.number});
  return absl::OkStatus();
}

// Each opening starts the leases afresh, so a renewal changes nothing on disk.
absl::Status Decide(const command::Renew& command, Draft& draft, Decision& /*decision*/) {
  return CheckOwner(draft.catalog(), command.owner);
}

absl::Status Decide(const command::Unregister& command, Draft& draft, Decision& decision) {
  decision.effect = Effect::kRelease;
  DM_RETURN_IF_ERROR(CheckOwner(draft.catalog(), command.owner));
  EndOwner(draft.catalog(), command.owner, OwnerState::Unregistered, draft.now(),
           draft.EditCatalog());
  return absl::OkStatus();
}

absl::Status CheckOwner(const Catalog& catalog, OwnerId owner) {
  if (FindLive(catalog, owner) != nullptr) return absl::OkStatus();
  return MakeError(Error::kLeaseExpired,
                   "this owner's lease has ended, and with it all its locks: register again");
}

void EndOwner(const Catalog& catalog, OwnerId owner, OwnerState how, format::Micros now,
              format::CatalogT& edit) {
  format::OwnerT& ended = EditOwner(static_cast<uint64_t>(owner), edit);
  ended.state = how;
  ended.ended = now;
  ended.max_attempts = *catalog.settings().max_attempts;
}

std::vector<format::QueueId> QueuesOf(const Catalog& catalog, OwnerId owner) {
  std::vector<format::QueueId> queues;
  const format::OwnerT* live = FindLive(catalog, owner);
  if (live == nullptr) return queues;
  const KindsByName& kinds = catalog.kinds_by_name();
  for (const auto* types : {&live->types, &live->hashed_types}) {
    for (const std::string& type : *types) {
      for (auto next = kinds.lower_bound({type, "", ""});
           next != kinds.end() && next->second->type == type; ++next) {
        const format::KindT* kind = next->second;
        if (!Serves(*live, *kind)) continue;
        queues.push_back({kind->number, format::Lane::Ready});
        queues.push_back({kind->number, format::Lane::Timer});
      }
    }
  }
  return queues;
}

const format::OwnerT* FindServer(const Catalog& catalog, const format::KindT& kind) {
  for (const auto& [number, owner] : catalog.owners()) {
    if (owner.state == OwnerState::Live && Serves(owner, kind)) return &owner;
  }
  return nullptr;
}

}  // namespace dormouse::rules
