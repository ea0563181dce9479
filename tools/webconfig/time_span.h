#ifndef DORMOUSE_TOOLS_WEBCONFIG_TIME_SPAN_H_
#define DORMOUSE_TOOLS_WEBCONFIG_TIME_SPAN_H_

#include <optional>
#include <string_view>

#include "absl/time/time.h"

namespace dormouse::webconfig {

// Reads a .NET TimeSpan that is not negative: `[d.]hh:mm[:ss[.fffffff]]`, `d:hh:mm:ss[.fffffff]`,
// a number of days, or `Infinite`. The largest TimeSpan is infinite too. As in .NET, the first of
// three parts is days if it is over 23, so `24:00:00` is 24 days.
std::optional<absl::Duration> ParseTimeSpan(std::string_view text);

}  // namespace dormouse::webconfig

#endif  // DORMOUSE_TOOLS_WEBCONFIG_TIME_SPAN_H_
