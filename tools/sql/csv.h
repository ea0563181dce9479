// Rows as CSV (RFC 4180, in UTF-8) that a spreadsheet will not run and a program can read back.
//
// NULL is an empty field, and text, even empty, is in quotes. Text that a spreadsheet would take
// for a formula, or that starts with an apostrophe, gets an apostrophe in front. Text with a NUL is
// Marked (value.h). A blob is 0x and its hex.

#ifndef DORMOUSE_TOOLS_SQL_CSV_H_
#define DORMOUSE_TOOLS_SQL_CSV_H_

#include <string>
#include <vector>

#include "tools/sql/value.h"

namespace dormouse::sql {

// Each ends with CR LF.
std::string CsvHeader(const std::vector<std::string>& columns);
std::string CsvLine(Row row);

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_CSV_H_
