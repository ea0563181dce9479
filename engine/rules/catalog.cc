#include "engine/rules/catalog.h"

#include <memory>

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

const format::KindT* Catalog::FindKind(uint64_t number) const { return FindIn(kinds_, number); }

const format::OwnerT* Catalog::FindOwner(uint64_t number) const { return FindIn(owners_, number); }

std::span<const format::KindT* const> Catalog::KindsOf(std::string_view type) const {
  const auto found = kinds_by_type_.find(type);
  if (found == kinds_by_type_.end()) return {};
  return found->second;
}

absl::Status Catalog::Apply(const format::CatalogT& edit) {
  number_limit_ = std::max(number_limit_, edit.number_limit);
  for (const auto& setting : edit.settings) {
    Options options{.settings = settings_};
    DM_RETURN_IF_ERROR(SetByName(options, setting->name, setting->value));
    settings_ = options.settings;
  }
  for (const auto& kind : edit.kinds) {
    const auto [added, is_new] = kinds_.try_emplace(kind->number, *kind);
    if (is_new) kinds_by_type_[kind->type].push_back(&added->second);
  }
  for (const auto& given : edit.owners) {
    format::OwnerT& owner = owners_.try_emplace(given->number, *given).first->second;
    owner.state = given->state;
    owner.ended = given->ended;
    if (owner.state != format::OwnerState::Live) ended_owners_.insert(owner.number);
    DropIfDone(owner);
  }
  return absl::OkStatus();
}

format::CatalogT Catalog::Snapshot() const {
  format::CatalogT whole;
  whole.number_limit = number_limit_;
  KeepSettings(settings_, whole);
  for (const auto& [number, kind] : kinds_) {
    whole.kinds.push_back(std::make_unique<format::KindT>(kind));
  }
  for (const auto& [number, owner] : owners_) {
    whole.owners.push_back(std::make_unique<format::OwnerT>(owner));
  }
  return whole;
}

bool Catalog::Knows(const format::Record& record) const {
  return kinds_.contains(record.head.kind()) &&
         (record.hold.owner() == 0 || owners_.contains(record.hold.owner()));
}

void Catalog::MoveInstance(uint64_t from_kind, uint64_t to_kind) {
  if (from_kind == to_kind) return;
  if (format::KindT* to = FindIn(kinds_, to_kind)) ++to->instances;
  format::KindT* from = FindIn(kinds_, from_kind);
  if (from == nullptr || --from->instances > 0) return;
  const auto siblings = kinds_by_type_.find(from->type);
  std::erase(siblings->second, from);
  if (siblings->second.empty()) kinds_by_type_.erase(siblings);
  kinds_.erase(from_kind);
  dropped_.push_back(from_kind);
}

void Catalog::MoveLock(uint64_t from_owner, uint64_t to_owner) {
  if (from_owner == to_owner) return;
  if (format::OwnerT* to = FindIn(owners_, to_owner)) ++to->locks;
  if (format::OwnerT* from = FindIn(owners_, from_owner)) {
    --from->locks;
    DropIfDone(*from);
  }
}

void Catalog::DropIfDone(const format::OwnerT& owner) {
  if (owner.state == format::OwnerState::Live || owner.locks > 0) return;
  const uint64_t number = owner.number;
  owners_.erase(number);
  ended_owners_.erase(number);
  dropped_.push_back(number);
}

}  // namespace dormouse::rules
