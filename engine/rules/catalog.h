// What is always in memory: the settings, the kinds of instance and the owners.

#ifndef DORMOUSE_ENGINE_RULES_CATALOG_H_
#define DORMOUSE_ENGINE_RULES_CATALOG_H_

#include <cstdint>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "dormouse/options.h"
#include "dormouse/stats.h"
#include "format/record.h"

namespace dormouse::rules {

// Adds to `edit` those of `settings` that have a value.
void KeepSettings(const StoreSettings& settings, format::CatalogT& edit);

// Sorted, and each once.
std::vector<std::string> IndexedProperties(const StoreSettings& settings);

// A type, a version and an affinity.
using KindName = std::tuple<std::string_view, std::string_view, std::string_view>;
inline KindName NameOfKind(const format::KindT& kind) {
  return {kind.type, kind.version, kind.affinity};
}
using KindsByName = absl::btree_map<KindName, const format::KindT*>;

uint64_t InstancesOf(const format::KindT& kind);
// All but what depends on the queues.
KindStats CountsOf(const format::KindT& kind);

// It can be moved but not copied.
class Catalog {
 public:
  Catalog() = default;
  Catalog(Catalog&&) = default;
  Catalog& operator=(Catalog&&) = default;

  // Every field has a value.
  const StoreSettings& settings() const { return settings_; }
  uint64_t number_limit() const { return number_limit_; }
  uint64_t fence_base() const { return fence_base_; }
  uint64_t identity() const { return identity_; }
  uint64_t owner_mask() const { return owner_mask_; }

  // Null if there is none.
  const format::KindT* FindKind(uint64_t number) const;
  const format::OwnerT* FindOwner(uint64_t number) const;
  const KindsByName& kinds_by_name() const { return kinds_by_name_; }

  const absl::node_hash_map<uint64_t, format::KindT>& kinds() const { return kinds_; }
  const absl::node_hash_map<uint64_t, format::OwnerT>& owners() const { return owners_; }
  // The owners that have ended but are still named by locks.
  const absl::btree_set<uint64_t>& ended_owners() const { return ended_owners_; }

  // The saves of one live owner that might be repeated.
  struct Receipts {
    uint64_t settled = 0;
    absl::btree_map<uint64_t, uint64_t> fences;  // By request.
  };
  const Receipts* FindReceipts(uint64_t owner) const;
  void Keep(const format::Receipt& receipt);

  // Applies what a change sets, or all of a Snapshot. Ignores what follows from the data.
  absl::Status Apply(const format::CatalogT& edit);
  format::CatalogT Snapshot() const;

  // Whether the kind and the owner that `record` names are here.
  bool Knows(const format::Record& record) const;
  // Keeps the counts in step with a change to one instance. A head is null if there is no record.
  void MoveInstance(const format::Head* from, const format::Head* to);
  void MoveLock(uint64_t from_owner, uint64_t to_owner);
  // Ends a change: drops the kinds and the ended owners that nothing names, and returns their
  // numbers.
  std::vector<uint64_t> DropUnused();

 private:
  StoreSettings settings_ = StoreSettings::Defaults();
  uint64_t number_limit_ = 1;
  uint64_t fence_base_ = 0;
  uint64_t identity_ = 0;
  uint64_t owner_mask_ = 0;
  absl::node_hash_map<uint64_t, format::KindT> kinds_;
  KindsByName kinds_by_name_;
  absl::node_hash_map<uint64_t, format::OwnerT> owners_;
  absl::btree_set<uint64_t> ended_owners_;
  absl::node_hash_map<uint64_t, Receipts> receipts_;
  std::vector<uint64_t> maybe_unused_;
};

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_CATALOG_H_
