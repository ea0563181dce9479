// Queries in SQL on one moment of a store.

#ifndef DORMOUSE_TOOLS_SQL_SESSION_H_
#define DORMOUSE_TOOLS_SQL_SESSION_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "tools/sql/value.h"

namespace dormouse::sql {

// Hears the answer to each statement. An error from it ends the run.
class Answers {
 public:
  virtual ~Answers() = default;

  virtual absl::Status Begin(std::vector<std::string> columns) = 0;
  // Ids and times are text here.
  virtual absl::Status Add(Row row) = 0;
  virtual absl::Status End() = 0;
};

// Has the tables of schema.h and the original's views. Use it from one thread at a time.
class Session {
 public:
  // `reader` must outlive it.
  static absl::StatusOr<std::unique_ptr<Session>> Open(const Reader& reader);
  virtual ~Session() = default;

  // Whether `text` ends with the semicolon of a statement.
  static bool IsComplete(const std::string& text);

  // Runs statements in SQLite's dialect, with what transact.h adds, until one fails. One that would
  // write anywhere is `invalid`.
  virtual absl::Status Run(std::string_view statements, Answers& answers) = 0;
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_SESSION_H_
