#ifndef DORMOUSE_TOOLS_SQL_SAVED_DATES_H_
#define DORMOUSE_TOOLS_SQL_SAVED_DATES_H_

#include <string_view>

#include "absl/time/time.h"

namespace dormouse::sql::saved {

// Reads a date and time, in UTC unless it has an offset. The year has four digits. The date may be
// year first, have its month's English name, be `31.12.2030`, or have day and month in either order
// if only one order is possible. Returns null, or else what is wrong, such as "is ambiguous: ...".
const char* ParseDatetime(std::string_view text, absl::Time& time);

}  // namespace dormouse::sql::saved

#endif  // DORMOUSE_TOOLS_SQL_SAVED_DATES_H_
