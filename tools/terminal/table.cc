#include "tools/terminal/table.h"

#include <algorithm>
#include <utility>

#include "tools/terminal/text.h"

namespace dormouse::terminal {

Table::Table(std::vector<Column> columns, Sink sink)
    : columns_(std::move(columns)), sink_(std::move(sink)), widths_(columns_.size()) {
  std::vector<std::string> headings;
  headings.reserve(columns_.size());
  for (const Column& column : columns_) headings.push_back(column.heading);
  if (!std::ranges::all_of(headings, &std::string::empty)) Hold(std::move(headings));
}

absl::Status Table::Add(std::vector<std::string> cells) {
  constexpr size_t kMaxRows = 1000;
  constexpr size_t kMaxBytes = 4 << 20;
  Hold(std::move(cells));
  return held_.size() > kMaxRows || held_bytes_ > kMaxBytes ? Finish() : absl::OkStatus();
}

void Table::Hold(std::vector<std::string> cells) {
  constexpr size_t kMaxWidth = 80;
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = Escape(cells[i]);
    held_bytes_ += cells[i].size();
    const size_t width = Width(cells[i]);
    if (width <= kMaxWidth) widths_[i] = std::max(widths_[i], width);
  }
  held_.push_back(std::move(cells));
}

absl::Status Table::Finish() {
  constexpr size_t kGap = 2;
  std::string text;
  for (const std::vector<std::string>& cells : held_) {
    size_t spaces = 0;  // Owed before the next text, so that no line ends in them.
    for (size_t i = 0; i < cells.size(); ++i) {
      const size_t padding = widths_[i] - std::min(widths_[i], Width(cells[i]));
      if (columns_[i].right) spaces += padding;
      if (!cells[i].empty()) text.append(std::exchange(spaces, 0), ' ').append(cells[i]);
      spaces += kGap + (columns_[i].right ? 0 : padding);
    }
    text += '\n';
  }
  held_.clear();
  held_bytes_ = 0;
  return sink_(text);
}

}  // namespace dormouse::terminal
