#include "tools/webconfig/time_span.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace dormouse::webconfig {

std::optional<absl::Duration> ParseTimeSpan(std::string_view text) {
  constexpr size_t kFractionDigits = 7;
  const absl::Duration tick = absl::Nanoseconds(100);
  const absl::string_view trimmed = absl::StripAsciiWhitespace({text.data(), text.size()});
  if (absl::EqualsIgnoreCase(trimmed, "Infinite")) return absl::InfiniteDuration();

  std::string marks;
  for (const char c : trimmed) {
    if (!absl::ascii_isdigit(c)) marks += c;
  }
  std::vector<std::string> parts = absl::StrSplit(trimmed, absl::ByAnyChar(".:"));
  uint32_t ticks = 0;
  if (marks.ends_with("::.")) {
    std::string& fraction = parts.back();
    if (fraction.empty() || fraction.size() > kFractionDigits) return std::nullopt;
    fraction.resize(kFractionDigits, '0');
    if (!absl::SimpleAtoi(fraction, &ticks)) return std::nullopt;
    marks.pop_back();
    parts.pop_back();
  }
  std::vector<uint32_t> numbers;  // In the end: days, hours, minutes and seconds.
  for (const std::string& part : parts) {
    if (!absl::SimpleAtoi(part, &numbers.emplace_back())) return std::nullopt;
  }
  if (marks == ":" || (marks == "::" && (numbers[0] < 24 || ticks > 0))) {
    numbers.insert(numbers.begin(), 0);
  } else if (!marks.empty() && marks != ".:" && marks != "::" && marks != ".::" && marks != ":::") {
    return std::nullopt;
  }
  numbers.resize(4);
  if (numbers[1] > 23 || numbers[2] > 59 || numbers[3] > 59) return std::nullopt;

  const absl::Duration span = absl::Hours(24) * numbers[0] + absl::Hours(numbers[1]) +
                              absl::Minutes(numbers[2]) + absl::Seconds(numbers[3]) + tick * ticks;
  const absl::Duration largest = tick * std::numeric_limits<int64_t>::max();
  if (span > largest) return std::nullopt;
  return span == largest ? absl::InfiniteDuration() : span;
}

}  // namespace dormouse::webconfig
