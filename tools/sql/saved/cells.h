// From the text of a field to its value.

#ifndef DORMOUSE_TOOLS_SQL_SAVED_CELLS_H_
#define DORMOUSE_TOOLS_SQL_SAVED_CELLS_H_

#include <string>
#include <string_view>

#include "tools/sql/schema.h"
#include "tools/sql/value.h"

namespace dormouse::sql::saved {

constexpr bool HoldsText(Type type) { return type == Type::kText || type == Type::kVariant; }

std::string_view Trim(std::string_view text);

bool IsNullWord(std::string_view text);

// Sets `value`, which may point into `field` or `scratch`. Returns null, or else what is wrong,
// such as "is not 0 or 1". Text is NULL if it is that word where `null_is_word`, and otherwise if
// it is empty. Other types take both.
const char* ParseCell(Type type, std::string_view field, bool null_is_word, std::string& scratch,
                      Value& value);

}  // namespace dormouse::sql::saved

#endif  // DORMOUSE_TOOLS_SQL_SAVED_CELLS_H_
