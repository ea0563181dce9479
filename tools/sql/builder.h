// The end of an import, and the two readings of tables that feed it.

#ifndef DORMOUSE_TOOLS_SQL_BUILDER_H_
#define DORMOUSE_TOOLS_SQL_BUILDER_H_

#include <future>
#include <memory>
#include <string>
#include <vector>

#include "tools/sql/import.h"
#include "tools/sql/source.h"

namespace dormouse::sql {

// Checks entries, and until something is refused gives them to a Loader on another thread.
class Builder {
 public:
  Builder(Source& source, const ImportOptions& options) : source_(source), options_(options) {}

  absl::Status Start(const std::string& store, const StoreSettings& settings);
  // How many instances are to come.
  void Expect(uint64_t instances) { expected_ = instances; }

  // `row` takes the blame for an entry that no store could hold, unless reading the entry has
  // already caused a refusal. An error is a failure of the store.
  absl::Status Add(Entry entry, const UntypedCursor& row);
  void CountFreedKey() { ++imported_.freed_keys; }

  absl::StatusOr<Imported> Finish();

 private:
  absl::Status HandOver();

  Source& source_;
  const ImportOptions& options_;
  Imported imported_;
  uint64_t expected_ = 0;
  uint64_t refusals_seen_ = 0;
  std::unique_ptr<Loader> loader_;  // None in a dry run.
  std::vector<Entry> batch_;
  size_t batch_bytes_ = 0;
  std::vector<Entry> loading_;
  std::future<absl::Status> loaded_;  // Last, since its end waits for the thread.
};

// The original's tables. No blob may inflate past `max_blob_bytes`.
absl::Status ReadOriginal(Source& source, Builder& builder, uint64_t max_blob_bytes);

// Our tables, and the states in InstancesTable.
StoreSettings ReadOurSettings(Source& source);
absl::Status ReadOurs(Source& source, Builder& builder);

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_BUILDER_H_
