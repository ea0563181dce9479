// What is always in memory: the settings, the kinds of instance and the owners.

#ifndef DORMOUSE_ENGINE_RULES_CATALOG_H_
#define DORMOUSE_ENGINE_RULES_CATALOG_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "dormouse/options.h"
#include "format/record.h"

namespace dormouse::rules {

// Adds to `edit` those of `settings` that have a value.
void KeepSettings(const StoreSettings& settings, format::CatalogT& edit);

class Catalog {
 public:
  // Every field has a value.
  const StoreSettings& settings() const { return settings_; }
  uint64_t number_limit() const { return number_limit_; }

  // Null if there is none.
  const format::KindT* FindKind(uint64_t number) const;
  const format::OwnerT* FindOwner(uint64_t number) const;
  // Those of one type, whatever their versions.
  std::span<const format::KindT* const> KindsOf(std::string_view type) const;

  const absl::node_hash_map<uint64_t, format::OwnerT>& owners() const { return owners_; }
  // The owners that have ended but are still named by locks.
  const absl::btree_set<uint64_t>& ended_owners() const { return ended_owners_; }

  // Applies what a change sets, or all of a Snapshot. Ignores floors.
  absl::Status Apply(const format::CatalogT& edit);
  format::CatalogT Snapshot() const;

  // Whether the kind and the owner that `record` names are here.
  bool Knows(const format::Record& record) const;
  // Counts an instance that comes to name, or ceases to name, a kind or an owner. Number 0 is
  // nobody. Either is dropped when nothing needs it any more, and reported by TakeDropped.
  void MoveInstance(uint64_t from_kind, uint64_t to_kind);
  void MoveLock(uint64_t from_owner, uint64_t to_owner);
  std::vector<uint64_t> TakeDropped() { return std::exchange(dropped_, {}); }

 private:
  void DropIfDone(const format::OwnerT& owner);

  StoreSettings settings_ = StoreSettings::Defaults();
  uint64_t number_limit_ = 1;
  absl::node_hash_map<uint64_t, format::KindT> kinds_;
  absl::btree_map<std::string, std::vector<const format::KindT*>, std::less<>> kinds_by_type_;
  absl::node_hash_map<uint64_t, format::OwnerT> owners_;
  absl::btree_set<uint64_t> ended_owners_;
  std::vector<uint64_t> dropped_;
};

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_CATALOG_H_
