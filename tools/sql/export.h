// From a store to tables.

#ifndef DORMOUSE_TOOLS_SQL_EXPORT_H_
#define DORMOUSE_TOOLS_SQL_EXPORT_H_

#include <array>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"

namespace dormouse::sql {

enum class Format : uint8_t {
  kSqlite,     // A database.
  kPostgres,   // A script for psql.
  kSqlServer,  // A script for sqlcmd.
  kCsv,        // A directory, with a file for each table and view.
};
constexpr auto Names(Format /*tag*/) {
  return std::array{"sqlite", "postgres", "sqlserver", "csv"};
}

// Writes every table and view, in flat memory, and returns the number of rows in each table. The
// output appears at `path` whole and durable, or not at all. Refuses: `already_exists`.
absl::StatusOr<Named<uint64_t>> Export(const Reader& reader, Format format, const std::string& path,
                                       const Progress& progress = {});

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_EXPORT_H_
