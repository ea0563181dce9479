#include "tools/sql/value.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/time/civil_time.h"
#include "api/json/forms.h"
#include "api/json/syntax.h"

namespace dormouse::sql {
namespace {

constexpr absl::CivilSecond kEpoch(1970);
constexpr int32_t kLastOfOneUnit = 0xffff;

// Negative, and takes nothing, if `text` does not start with UTF-8.
int32_t TakeCode(std::string_view& text) {
  int32_t code = -1;
  const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                     static_cast<utf8proc_ssize_t>(text.size()), &code);
  if (size <= 0) return -1;
  text.remove_prefix(size);
  return code;
}

bool TakeOneOf(std::string_view& text, std::string_view characters) {
  if (text.empty() || characters.find(text[0]) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

// Negative unless there are that many.
int TakeDigits(std::string_view& text, size_t count) {
  int number = 0;
  for (; count > 0; --count, text.remove_prefix(1)) {
    if (text.empty() || !absl::ascii_isdigit(text[0])) return -1;
    number = (number * 10) + (text[0] - '0');
  }
  return number;
}

}  // namespace

// By hand, here and in ParseTime: Abseil takes longer over a time than SQLite does over a row.
TimeText::TimeText(absl::Time time) {
  const int64_t seconds = absl::ToUnixSeconds(time);
  const absl::CivilSecond civil = absl::ToCivilSecond(time, absl::UTCTimeZone());
  char* out = text_.data();
  const auto put = [&out](int64_t number, int digits, char after) {
    for (int at = digits - 1; at >= 0; --at, number /= 10) {
      out[at] = static_cast<char>('0' + (number % 10));
    }
    out[digits] = after;
    out += digits + 1;
  };
  put(civil.year(), 4, '-');
  put(civil.month(), 2, '-');
  put(civil.day(), 2, ' ');
  put(civil.hour(), 2, ':');
  put(civil.minute(), 2, ':');
  put(civil.second(), 2, '.');
  put(absl::ToUnixMicros(time) - (seconds * 1'000'000), 6, 'Z');
}

std::optional<absl::Time> ParseTime(std::string_view text) {
  std::string_view rest = text;
  const int year = TakeDigits(rest, 4);
  const bool dashed = TakeOneOf(rest, "-");
  const int month = TakeDigits(rest, 2);
  if (dashed != TakeOneOf(rest, "-")) return std::nullopt;
  const int day = TakeDigits(rest, 2);
  int hour = 0;
  int minute = 0;
  int second = 0;
  int64_t nanoseconds = 0;
  if (TakeOneOf(rest, " Tt")) {
    hour = TakeDigits(rest, 2);
    minute = TakeOneOf(rest, ":") ? TakeDigits(rest, 2) : -1;
    if (TakeOneOf(rest, ":")) second = TakeDigits(rest, 2);
    if (TakeOneOf(rest, ".")) {
      for (int64_t unit = 100'000'000; !rest.empty() && absl::ascii_isdigit(rest[0]); unit /= 10) {
        nanoseconds += unit * TakeDigits(rest, 1);
      }
    }
    if (rest.starts_with('+') || rest.starts_with('-')) return json::FromRfc3339(std::string(text));
    TakeOneOf(rest, "Zz");
  }
  const absl::CivilSecond civil(year, month, day, hour, minute, second);
  if (!rest.empty() || year < 1 || civil.month() != month || civil.day() != day ||
      civil.hour() != hour || civil.minute() != minute || civil.second() != second) {
    return std::nullopt;
  }
  return absl::FromUnixSeconds(civil - kEpoch) + absl::Nanoseconds(nanoseconds);
}

std::optional<InstanceId> ParseGuid(std::string_view text) {
  if (text.size() != 36 || text[8] != '-') return std::nullopt;
  const absl::StatusOr<InstanceId> id = InstanceId::Parse(text);
  return id.ok() ? std::optional(*id) : std::nullopt;
}

bool NeedsMark(std::string_view bytes) {
  if (std::ranges::all_of(bytes, [](char c) { return absl::ascii_isascii(c); })) return false;
  if (bytes.starts_with(json::kBinaryMark)) return true;
  while (!bytes.empty()) {
    if (TakeCode(bytes) < 0) return true;
  }
  return false;
}

std::string Marked(std::string_view bytes) {
  return std::string(json::kBinaryMark) + absl::Base64Escape({bytes.data(), bytes.size()});
}

std::optional<std::string> Unmarked(std::string_view text) {
  if (!text.starts_with(json::kBinaryMark)) return std::string(text);
  text.remove_prefix(json::kBinaryMark.size());
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return std::nullopt;
  return bytes;
}

std::string_view CutToUnits(std::string_view text, size_t units) {
  if (text.size() <= units) return text;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t before = text.size() - rest.size();
    const size_t needed = TakeCode(rest) > kLastOfOneUnit ? 2 : 1;
    if (needed > units) return text.substr(0, before);
    units -= needed;
  }
  return text;
}

std::string ToUtf16Le(std::string_view text) {
  std::string bytes;
  const auto put = [&](int32_t unit) {
    bytes += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
  };
  for (int32_t code = TakeCode(text); code >= 0; code = TakeCode(text)) {
    if (code > kLastOfOneUnit) put(0xd7c0 + (code >> 10));
    put(code > kLastOfOneUnit ? 0xdc00 + (code & 0x3ff) : code);
  }
  return bytes;
}

void AppendHex(std::string_view bytes, std::string& out) {
  out += absl::BytesToHexString({bytes.data(), bytes.size()});
}

std::string ToText(const Value& value) {
  struct {
    std::string operator()(Null /*null*/) const { return "NULL"; }
    std::string operator()(int64_t number) const { return std::to_string(number); }
    std::string operator()(double number) const {
      std::string text;
      json::AppendReal(number, text);
      return std::isinf(number) ? std::to_string(number) : text;
    }
    std::string operator()(std::string_view text) const { return std::string(text); }
    std::string operator()(Blob blob) const {
      std::string text = "0x";
      AppendHex(blob.bytes, text);
      return text;
    }
    std::string operator()(InstanceId id) const { return id.ToString(); }
    std::string operator()(absl::Time time) const { return std::string(TimeText(time).view()); }
  } const visitor;
  return std::visit(visitor, value);
}

}  // namespace dormouse::sql
