#include "api/json/forms.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace dormouse::json {

bool HasTextForm(absl::Time time) {
  constexpr absl::Time kYear1 = absl::FromUnixSeconds(-62'135'596'800);
  constexpr absl::Time kYear10000 = absl::FromUnixSeconds(253'402'300'800);
  return time >= kYear1 && time < kYear10000;
}

std::string ToRfc3339(absl::Time time) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*SZ", time, absl::UTCTimeZone());
}

std::optional<absl::Time> FromRfc3339(std::string text) {
  // Abseil alone would also take "infinite-future", and "30-1-1" for a day in the year 30.
  constexpr std::string_view kShape = "0000-00-00T00:00:00";
  constexpr size_t kSeparator = kShape.find('T');
  if (text.size() <= kShape.size()) return std::nullopt;
  if (text[kSeparator] == ' ' || text[kSeparator] == 't') text[kSeparator] = 'T';
  const auto fits = [](char shape, char c) {
    return shape == '0' ? absl::ascii_isdigit(c) : c == shape;
  };
  absl::Time time;
  if (std::equal(kShape.begin(), kShape.end(), text.begin(), fits) &&
      text.find('\0') == std::string::npos &&
      absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) && HasTextForm(time)) {
    return time;
  }
  return std::nullopt;
}

}  // namespace dormouse::json
