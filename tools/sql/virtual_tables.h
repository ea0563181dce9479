// The tables whose rows come from instances, as SQLite's virtual tables.

#ifndef DORMOUSE_TOOLS_SQL_VIRTUAL_TABLES_H_
#define DORMOUSE_TOOLS_SQL_VIRTUAL_TABLES_H_

#include "absl/status/status.h"
#include "dormouse/admin.h"
#include "tools/sql/finder.h"
#include "tools/sql/rows.h"
#include "tools/sql/sqlite.h"

namespace dormouse::sql {

// What they share.
struct LiveStore {
  explicit LiveStore(const Reader& opened)
      : reader(opened), finder(opened), rows(opened.info(), Rows::Surrogates::kHashed) {}

  const Reader& reader;
  Finder finder;
  Rows rows;
  absl::Status failure;  // Why a statement stopped, if the store was the cause.
};

// `store` must outlive `database`.
absl::Status CreateVirtualTables(sqlite3* database, LiveStore& store);

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_VIRTUAL_TABLES_H_
