#include "tools/sql/csv.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace dormouse::sql {
namespace {

bool NeedsApostrophe(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  return text.find_first_of("'\t\r") == 0 ||
         (first != std::string_view::npos && text.find_first_of("=+-@") == first);
}

void AppendCsvText(std::string_view text, std::string& out) {
  out += '"';
  if (text.find('\0') != std::string_view::npos) {
    out += Marked(text);
  } else {
    if (NeedsApostrophe(text)) out += '\'';
    for (const char c : text) out.append(c == '"' ? 2 : 1, c);
  }
  out += '"';
}

}  // namespace

std::string CsvHeader(const std::vector<std::string>& columns) {
  std::string line;
  for (const std::string& name : columns) {
    if (&name != columns.data()) line += ',';
    if (!name.empty() && std::ranges::all_of(name, absl::ascii_isalnum)) {
      line += name;
    } else {
      AppendCsvText(name, line);
    }
  }
  return line + "\r\n";
}

std::string CsvLine(Row row) {
  std::string line;
  for (const Value& value : row) {
    if (&value != row.data()) line += ',';
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      AppendCsvText(*text, line);
    } else if (std::holds_alternative<InstanceId>(value) ||
               std::holds_alternative<absl::Time>(value)) {
      AppendCsvText(ToText(value), line);  // As a query gives them.
    } else if (!std::holds_alternative<Null>(value)) {
      line += ToText(value);
    }
  }
  line += "\r\n";
  return line;
}

}  // namespace dormouse::sql
