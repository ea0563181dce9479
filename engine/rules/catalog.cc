#include "engine/rules/catalog.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "dormouse/status_macros.h"

namespace dormouse::rules {
namespace {

auto* FindIn(auto& map, uint64_t number) {
  const auto found = map.find(number);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

void KeepSettings(const StoreSettings& settings, format::CatalogT& edit) {
  for (const auto& [name, value] : ToText(settings)) {
    auto& setting = edit.settings.emplace_back(std::make_unique<format::SettingT>());
    setting->name = name;
    setting->value = value;
  }
}

std::vector<std::string> IndexedProperties(const StoreSettings& settings) {
  std::vector<std::string> names = settings.indexed_properties.value_or(std::vector<std::string>());
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

uint64_t InstancesOf(const format::KindT& kind) {
  return std::reduce(kind.by_status.begin(), kind.by_status.end());
}

KindStats CountsOf(const format::KindT& kind) {
  KindStats stats{.type = kind.type, .version = kind.version, .uninitialized = kind.uninitialized};
  if (!kind.affinity.empty()) stats.affinity = kind.affinity;
  for (size_t status = 0; status < Names(ExecutionStatus{}).size(); ++status) {
    if (kind.by_status[status] > 0)
      stats.by_status[Names(ExecutionStatus{})[status]] = kind.by_status[status];
  }
  return stats;
}

const format::KindT* Catalog::FindKind(uint64_t number) const { return FindIn(kinds_, number); }

const format::OwnerT* Catalog::FindOwner(uint64_t number) const { return FindIn(owners_, number); }

const Catalog::Receipts* Catalog::FindReceipts(uint64_t owner) const {
  return FindIn(receipts_, owner);
}

void Catalog::Keep(const format::Receipt& receipt) {
  auto& [settled, fences] = receipts_[receipt.owner()];
  settled = std::max(settled, receipt.settled());
  fences.erase(fences.begin(), fences.lower_bound(settled));
  fences.emplace_hint(fences.end(), receipt.request(), receipt.fence());
}

absl::Status Catalog::Apply(const format::CatalogT& edit) {
  number_limit_ = std::max(number_limit_, edit.number_limit);
  fence_base_ = std::max(fence_base_, edit.fence_base);
  if (edit.identity != 0) identity_ = edit.identity;
  if (edit.owner_mask != 0) owner_mask_ = edit.owner_mask;
  for (const auto& setting : edit.settings) {
    Options options{.settings = settings_};
    DM_RETURN_IF_ERROR(SetByName(options, setting->name, setting->value));
    settings_ = options.settings;
  }
  for (const auto& kind : edit.kinds) {
    const auto [added, is_new] = kinds_.try_emplace(kind->number, *kind);
    added->second.by_status.resize(Names(ExecutionStatus{}).size());
    if (is_new) kinds_by_name_.emplace(NameOfKind(added->second), &added->second);
    maybe_unused_.push_back(kind->number);
  }
  for (const format::Receipt& receipt : edit.receipts) Keep(receipt);
  for (const auto& given : edit.owners) {
    format::OwnerT& owner = owners_.try_emplace(given->number, *given).first->second;
    owner.state = given->state;
    owner.ended = given->ended;
    owner.max_attempts = given->max_attempts;
    if (owner.state != format::OwnerState::Live) {
      ended_owners_.insert(owner.number);
      receipts_.erase(owner.number);
    }
    maybe_unused_.push_back(owner.number);
  }
  return absl::OkStatus();
}

format::CatalogT Catalog::Snapshot() const {
  format::CatalogT whole;
  whole.number_limit = number_limit_;
  whole.fence_base = fence_base_;
  whole.identity = identity_;
  whole.owner_mask = owner_mask_;
  KeepSettings(settings_, whole);
  for (const auto& [number, kind] : kinds_) {
    whole.kinds.push_back(std::make_unique<format::KindT>(kind));
  }
  for (const auto& [number, owner] : owners_) {
    whole.owners.push_back(std::make_unique<format::OwnerT>(owner));
  }
  for (const auto& [owner, receipts] : receipts_) {
    for (const auto& [request, fence] : receipts.fences)
      whole.receipts.emplace_back(owner, request, fence, receipts.settled);
  }
  return whole;
}

bool Catalog::Knows(const format::Record& record) const {
  return kinds_.contains(record.head.kind()) &&
         (record.hold.owner() == 0 || owners_.contains(record.hold.owner()));
}

void Catalog::MoveInstance(const format::Head* from, const format::Head* to) {
  if (from != nullptr && to != nullptr && from->kind() == to->kind() &&
      from->status() == to->status() && from->initialized() == to->initialized()) {
    return;
  }
  if (to != nullptr) {
    format::KindT& kind = kinds_.at(to->kind());
    ++kind.by_status[to->status()];
    if (!to->initialized()) ++kind.uninitialized;
  }
  if (from != nullptr) {
    format::KindT& kind = kinds_.at(from->kind());
    if (--kind.by_status[from->status()] == 0) maybe_unused_.push_back(kind.number);
    if (!from->initialized()) --kind.uninitialized;
  }
}

void Catalog::MoveLock(uint64_t from_owner, uint64_t to_owner) {
  if (from_owner == to_owner) return;
  if (to_owner != 0) ++owners_.at(to_owner).locks;
  if (from_owner == 0) return;
  format::OwnerT& owner = owners_.at(from_owner);
  if (--owner.locks == 0 && owner.state != format::OwnerState::Live)
    maybe_unused_.push_back(from_owner);
}

std::vector<uint64_t> Catalog::DropUnused() {
  std::vector<uint64_t> dropped;
  for (const uint64_t number : maybe_unused_) {
    if (const format::KindT* kind = FindKind(number); kind != nullptr && InstancesOf(*kind) == 0) {
      kinds_by_name_.erase(NameOfKind(*kind));
      kinds_.erase(number);
      dropped.push_back(number);
    } else if (ended_owners_.contains(number) && owners_.at(number).locks == 0) {
      owners_.erase(number);
      ended_owners_.erase(number);
      dropped.push_back(number);
    }
  }
  maybe_unused_.clear();
  return dropped;
}

}  // namespace dormouse::rules
