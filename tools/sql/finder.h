// Finds the instances that a query may need.

#ifndef DORMOUSE_TOOLS_SQL_FINDER_H_
#define DORMOUSE_TOOLS_SQL_FINDER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "dormouse/admin.h"

namespace dormouse::sql {

// Each call gives some more instances, and none only at the end.
using Pages = std::function<absl::StatusOr<std::vector<WholeInstance>>()>;

// All of them, in order of id.
Pages AllPages(const Reader& reader, Reader::With with);
// Stops at the first error from `visit`.
absl::Status ForEachIn(const Pages& pages,
                       const std::function<absl::Status(const WholeInstance&)>& visit);

// A store has no index of surrogates or of the hashes of keys. The first lookup that needs one
// reads every record to make it, and the rest are quick.
class Finder {
 public:
  explicit Finder(const Reader& reader) : reader_(reader) {}

  Pages WithIds(std::vector<InstanceId> ids, Reader::With with) const;
  Pages Matching(Filter filter, Reader::With with) const;

  // These may give others too.
  absl::StatusOr<std::vector<InstanceId>> BySurrogate(int64_t surrogate);
  absl::StatusOr<std::vector<InstanceId>> ByKeyGuid(InstanceId guid);

  // A query has been shown this instance's surrogate, so a join is likely to ask for it.
  void Shown(InstanceId id);

 private:
  using Index = std::vector<std::pair<int64_t, InstanceId>>;  // Sorted.

  absl::StatusOr<std::vector<InstanceId>> LookUp(
      int64_t number, std::optional<Index>& index,
      const std::function<void(const WholeInstance&, Index&)>& add) const;

  const Reader& reader_;
  absl::flat_hash_map<int64_t, InstanceId> shown_;
  std::optional<Index> surrogates_;
  std::optional<Index> keys_;
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_FINDER_H_
