// The store at one moment, read from the database alone.

#ifndef DORMOUSE_ENGINE_ADMIN_SNAPSHOT_H_
#define DORMOUSE_ENGINE_ADMIN_SNAPSHOT_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "dormouse/query.h"
#include "engine/admin/view.h"
#include "engine/rules/catalog.h"
#include "engine/storage/database.h"

namespace dormouse::admin {

// Thread-safe. It must not outlive the database.
class Snapshot {
 public:
  // The database holds the whole store, and `catalog` goes with it. Long work gives up with
  // whatever `interruption` returns, unless that is OK.
  Snapshot(const storage::Database& database, const format::CatalogT& catalog, format::Micros now,
           std::function<absl::Status()> interruption);

  format::Micros now() const { return now_; }
  const rules::Catalog& catalog() const { return catalog_; }
  View NewView() const { return {database_, moment_, catalog_, now_}; }

  absl::StatusOr<Instance> Get(InstanceId id) const;
  absl::StatusOr<Listing> List(const Filter& filter, const Paging& paging) const;
  absl::StatusOr<uint64_t> Count(const Filter& filter) const;
  absl::StatusOr<DeadLetterListing> DeadLetters(const Paging& paging) const;

  // Calls `visit` for each match, while it returns true.
  absl::Status ForEach(const Filter& filter,
                       absl::FunctionRef<absl::StatusOr<bool>(const Summary&)> visit) const;
  // Calls `visit(envelope)` for each dead letter from this number on, while it returns true.
  absl::Status ForEachDeadLetter(
      uint64_t from, absl::FunctionRef<absl::StatusOr<bool>(const format::EnvelopeT&)> visit) const;
  absl::Status Scan(const storage::Range& range, storage::Database::Visitor visit) const;

 private:
  struct Match;

  // Returns the cursor of the entry at which `visit` or `max_examined` stopped it, if either did.
  absl::StatusOr<Bytes> Search(const Filter& filter, const Paging& paging,
                               absl::FunctionRef<absl::StatusOr<bool>(Match&)> visit) const;

  const storage::Database& database_;
  const storage::Moment moment_;
  rules::Catalog catalog_;
  const std::vector<format::Floor> floors_;
  const std::vector<std::string> indexed_;
  const format::Micros now_;
  const std::function<absl::Status()> interruption_;
};

}  // namespace dormouse::admin

#endif  // DORMOUSE_ENGINE_ADMIN_SNAPSHOT_H_
