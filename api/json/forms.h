// The JSON form of each of our types, which reader.h and writer.h share:
//
//   a struct with `Fields`     an object            Bytes           base64, with padding
//   Named<T>                   an object            absl::Time      RFC 3339
//   std::vector<T>             an array             absl::Duration  "1m30s"
//   std::optional<T>           T or null            InstanceId      a UUID
//   an enum with `Names`       its name             Fence           decimal text
//   bool, a number             itself               std::string     itself, or see kBinaryMark
//   Property                   a bool, a number, a string, {"time": ...} or {"bytes": ...}
//
// A duration that is the field NAME is also read from NAME_ms, a whole number of milliseconds.

#ifndef DORMOUSE_API_JSON_FORMS_H_
#define DORMOUSE_API_JSON_FORMS_H_

#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include "absl/time/time.h"

namespace dormouse::json {

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

// Our strings hold any bytes, and JSON's only Unicode. One that is not UTF-8, or that starts with
// this mark, is written as the mark and its base64. It stays a string, so it can name a member.
inline constexpr std::string_view kBinaryMark = "\uFFFDbase64:";

inline constexpr std::string_view kTimeTag = "time";
inline constexpr std::string_view kBytesTag = "bytes";

// Whether `time` is in the years 1 to 9999, in UTC.
bool HasTextForm(absl::Time time);

// RFC 3339 in UTC, with as many fractional digits as it needs. REQUIRES: HasTextForm(time).
std::string ToRfc3339(absl::Time time);

// None unless `text` is RFC 3339, with an offset, and the time HasTextForm.
std::optional<absl::Time> FromRfc3339(std::string text);

// What FromRfc3339 reads, for messages.
inline constexpr std::string_view kTimeForm =
    "an RFC 3339 time with an offset, in the years 0001 to 9999, such as 2030-01-01T00:00:00Z";

}  // namespace dormouse::json

#endif  // DORMOUSE_API_JSON_FORMS_H_
