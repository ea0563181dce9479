#ifndef DORMOUSE_TOOLS_SQL_ROW_SINK_H_
#define DORMOUSE_TOOLS_SQL_ROW_SINK_H_

#include "absl/status/status.h"
#include "tools/sql/schema.h"
#include "tools/sql/value.h"

namespace dormouse::sql {

// Takes rows of any tables, in any order. After a failure it ignores them.
class RowSink {
 public:
  virtual ~RowSink() = default;

  virtual void Add(Table table, Row row) = 0;
  // The first failure.
  const absl::Status& status() const { return status_; }

 protected:
  void Note(const absl::Status& status) { status_.Update(status); }

 private:
  absl::Status status_;
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_ROW_SINK_H_
