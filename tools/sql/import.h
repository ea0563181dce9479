// From tables to a new store.

#ifndef DORMOUSE_TOOLS_SQL_IMPORT_H_
#define DORMOUSE_TOOLS_SQL_IMPORT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "tools/sql/schema.h"
#include "tools/sql/value.h"

namespace dormouse::sql {

// Something in the input that keeps a store from being made.
struct Refusal {
  std::string file{};
  uint64_t row = 0;     // 0 if it concerns the whole file.
  std::string cause{};  // It may quote stored text as it is.

  // "KeysTable.csv, row 3: ..."
  std::string ToString() const;

  static void Fields(auto& self, auto&& visit) {
    visit("file", self.file);
    visit("row", self.row);
    visit("cause", self.cause);
  }
};

// Takes the rows of the original's tables (kSavedTables) as they are read from files. The reader of
// the files answers for their form: that each is there, and that each field is of its column's
// type. What the values mean, NULL where there must be none included, is checked afterwards.
class Staging {
 public:
  virtual ~Staging() = default;

  // Says which file holds `table`, before its rows. A table that is never begun is absent.
  virtual void Begin(Table table, std::string file) = 0;

  // `number` is the row's place in its file, for refusals. It starts above 0 and rises. `row` may
  // lack a last column that is kSince45. Blobs are as the table had them, perhaps gzip.
  // An error is a failure of the temporary file.
  virtual absl::Status Add(Table table, uint64_t number, Row row) = 0;

  // Reports a row of `table` that cannot be read, or with `number` 0 its whole file. Reading should
  // go on, so that every refusal is heard of. No store will be made.
  virtual void Refuse(Table table, uint64_t number, std::string cause) = 0;
};

struct ImportOptions {
  bool dry_run = false;  // Checks everything, and makes nothing.
  // Hears of every refusal, on the caller's thread. It may be empty.
  std::function<void(const Refusal&)> on_refusal{};
  Progress progress{};  // In instances.
  // For ImportTables, since an export has its own. `max_state_bytes` also bounds what gzip may
  // yield.
  StoreSettings settings{};
};

struct Imported {
  Named<uint64_t> rows{};  // By the name of each table that was read.
  uint64_t instances = 0;
  uint64_t recovered = 0;   // Of those, how many were locked.
  uint64_t freed_keys = 0;  // Those of completed instances, which hold none in a store.

  static void Fields(auto& self, auto&& visit) {
    visit("rows", self.rows);
    visit("instances", self.instances);
    visit("recovered", self.recovered);
    visit("freed_keys", self.freed_keys);
  }
};

// Both make a new store at `store`, as a Loader does: all of it or nothing. After any refusal the
// answer is `invalid`, with the first refusal and their number.

// From the rows that `fill` gives, which wait meanwhile in a temporary file.
absl::StatusOr<Imported> ImportTables(const std::function<absl::Status(Staging&)>& fill,
                                      const std::string& store, const ImportOptions& options = {});

// From a file that Export made in the format `sqlite`.
absl::StatusOr<Imported> ImportExport(const std::string& file, const std::string& store,
                                      const ImportOptions& options = {});

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_IMPORT_H_
