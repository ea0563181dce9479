// Aligned columns, in flat memory.

#ifndef DORMOUSE_TOOLS_TERMINAL_TABLE_H_
#define DORMOUSE_TOOLS_TERMINAL_TABLE_H_

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "tools/terminal/output.h"

namespace dormouse::terminal {

struct Column {
  std::string heading{};
  bool right = false;  // For figures.
};

// Escapes every cell. Rows are printed a thousand at a time, so a column can widen further down.
// A cell of over 80 columns overflows, and does not widen the rest.
class Table {
 public:
  using Sink = std::function<absl::Status(std::string_view)>;

  // If no column has a heading, there is no line for them.
  explicit Table(std::vector<Column> columns, Sink sink = Print);

  // REQUIRES: no more cells than columns.
  absl::Status Add(std::vector<std::string> cells);
  // Prints the rows that are still held.
  absl::Status Finish();

 private:
  void Hold(std::vector<std::string> cells);

  const std::vector<Column> columns_;
  const Sink sink_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> held_;
  size_t held_bytes_ = 0;
};

}  // namespace dormouse::terminal

#endif  // DORMOUSE_TOOLS_TERMINAL_TABLE_H_
