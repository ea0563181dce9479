// The little of SQLite's interface that the rest needs, in our types.

#ifndef DORMOUSE_TOOLS_SQL_SQLITE_H_
#define DORMOUSE_TOOLS_SQL_SQLITE_H_

#include <sqlite3.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "tools/sql/row_sink.h"
#include "tools/sql/value.h"

namespace dormouse::sql {

struct SqliteDeleter {
  void operator()(sqlite3* database) const { sqlite3_close_v2(database); }
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Database = std::unique_ptr<sqlite3, SqliteDeleter>;  // For one thread at a time.
using Statement = std::unique_ptr<sqlite3_stmt, SqliteDeleter>;

absl::StatusOr<Database> OpenReadOnly(const std::string& path);
// For a file that nobody else sees until it is whole, and that is discarded after any failure: it
// has no journal and is not synced. With an empty path, it is a private temporary file.
absl::StatusOr<Database> OpenForBuilding(const std::string& path);

// That of the last call on `database`.
absl::Status LastError(sqlite3* database);

absl::Status Execute(sqlite3* database, const std::string& statements);
// Takes the first statement off `text`. Null if it had only space and comments.
absl::StatusOr<Statement> PrepareNext(sqlite3* database, std::string_view& text);
absl::StatusOr<Statement> Prepare(sqlite3* database, std::string_view text);
// Whether there is another row.
absl::StatusOr<bool> Step(sqlite3_stmt* statement);

// Never an id or a time, which are text.
Value ValueOf(sqlite3_value* value);
inline Value ValueOf(sqlite3_stmt* statement, size_t column) {
  return ValueOf(sqlite3_column_value(statement, static_cast<int>(column)));
}
// Copies `value`.
void SetResult(sqlite3_context* context, const Value& value);

// Inserts into tables that exist.
class Inserter final : public RowSink {
 public:
  // With `numbered`, a row starts with its rowid.
  explicit Inserter(sqlite3* database, bool numbered = false)
      : database_(database), numbered_(numbered) {}

  void Add(Table table, Row row) override;

 private:
  // The text of an id or a time. Neighbouring rows often have the same ids.
  struct Slot {
    InstanceId id{};
    std::string id_text = id.ToString();
    TimeText time_text{};
  };
  struct Insert {
    Statement statement;
    std::vector<Slot> slots;
  };

  absl::Status Start(Table table, Insert& insert);

  sqlite3* const database_;
  const bool numbered_;
  std::array<Insert, kTables.size()> inserts_;
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_SQLITE_H_
