// The parts of Transact-SQL that diagnostic queries commonly use, for SQLite.

#ifndef DORMOUSE_TOOLS_SQL_TRANSACT_H_
#define DORMOUSE_TOOLS_SQL_TRANSACT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "tools/sql/sqlite.h"

namespace dormouse::sql {

// Rewrites TOP, N'...', NOLOCK, ISNULL, a database's name, some types in CAST and the units of
// DATEADD and DATEDIFF. What SQLite would take but get wrong, such as GETUTCDATE() - 1, is
// `invalid`.
absl::StatusOr<std::string> ToSqlite(std::string_view statements);

// Adds GETUTCDATE and its kin, which give `now`; DATEADD, DATEDIFF, LEN and DATALENGTH; and two
// collations: `instant` for times however they are spelt, and `variant` for text that may be a
// number or a time. `now` must outlive `database`.
absl::Status AddTransactFunctions(sqlite3* database, const absl::Time& now);

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_TRANSACT_H_
