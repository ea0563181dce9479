// What a cell of a table holds.

#ifndef DORMOUSE_TOOLS_SQL_VALUE_H_
#define DORMOUSE_TOOLS_SQL_VALUE_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "absl/time/time.h"
#include "dormouse/id.h"

namespace dormouse::sql {

using Null = std::monostate;

struct Blob {
  std::string_view bytes;
};

// It does not own its text or bytes. In SQLite an id is its lower-case text, and a time is text
// such as `2030-02-01 00:00:00.997000Z`, in the years 1 to 9999.
using Value = std::variant<Null, int64_t, double, std::string_view, Blob, InstanceId, absl::Time>;

// A value for each column of a table, in order.
using Row = std::span<const Value>;

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_VALUE_H_
