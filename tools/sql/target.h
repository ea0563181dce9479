// The formats of an export.

#ifndef DORMOUSE_TOOLS_SQL_TARGET_H_
#define DORMOUSE_TOOLS_SQL_TARGET_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "tools/sql/row_sink.h"

namespace dormouse::sql {

class Target {
 public:
  virtual ~Target() = default;

  virtual RowSink& rows() = 0;
  // After the last row, adds the indexes and views, and closes its files without syncing them.
  virtual absl::Status Finish() = 0;
};

// Each takes an empty file.
absl::StatusOr<std::unique_ptr<Target>> SqliteTarget(const std::string& file);
std::unique_ptr<Target> PostgresTarget(const std::string& file);
std::unique_ptr<Target> SqlServerTarget(const std::string& file);

// Takes an empty directory. The views' rows come from `reader`.
std::unique_ptr<Target> CsvTarget(const std::string& directory, const Reader& reader);

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_TARGET_H_
