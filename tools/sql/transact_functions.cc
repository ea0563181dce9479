#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/time/civil_time.h"
#include "api/json/forms.h"
#include "tools/sql/transact.h"

namespace dormouse::sql {
namespace {

struct Unit {
  std::array<std::string_view, 3> names;
  int64_t months;
  int64_t microseconds;
};

constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kDay = 86'400 * kSecond;
constexpr auto kUnits = std::to_array<Unit>({
    {{"year", "yy", "yyyy"}, 12, 0},
    {{"quarter", "qq", "q"}, 3, 0},
    {{"month", "mm", "m"}, 1, 0},
    {{"week", "wk", "ww"}, 0, 7 * kDay},
    {{"day", "dd", "d"}, 0, kDay},
    {{"hour", "hh", "hh"}, 0, 3600 * kSecond},
    {{"minute", "mi", "n"}, 0, 60 * kSecond},
    {{"second", "ss", "s"}, 0, kSecond},
    {{"millisecond", "ms", "ms"}, 0, 1000},
    {{"microsecond", "mcs", "mcs"}, 0, 1},
});

// Each of these gives none for NULL, and also after setting an error.
const Unit* UnitIn(sqlite3_context* context, sqlite3_value* argument) {
  const std::string name = absl::AsciiStrToLower(ToText(ValueOf(argument)));
  for (const Unit& unit : kUnits) {
    if (std::ranges::count(unit.names, name) > 0) return &unit;
  }
  sqlite3_result_error(context, (name + " is not a unit of time, such as day").c_str(), -1);
  return nullptr;
}

std::optional<absl::Time> TimeIn(sqlite3_context* context, sqlite3_value* argument) {
  if (sqlite3_value_type(argument) == SQLITE_NULL) return std::nullopt;
  const std::string text = ToText(ValueOf(argument));
  const std::optional<absl::Time> time = ParseTime(text);
  if (!time) {
    sqlite3_result_error(context, (text + " is not a time, such as 2030-01-31 12:00").c_str(), -1);
  }
  return time;
}

void DateAdd(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const Unit* unit = UnitIn(context, arguments[0]);
  std::optional<absl::Time> time = TimeIn(context, arguments[2]);
  if (unit == nullptr || !time || sqlite3_value_type(arguments[1]) == SQLITE_NULL) return;
  const int64_t count = sqlite3_value_int64(arguments[1]);
  const absl::CivilDay day = absl::ToCivilDay(*time, absl::UTCTimeZone());
  const absl::CivilMonth month =
      absl::CivilMonth(day) + (unit->months * std::clamp<int64_t>(count, INT32_MIN, INT32_MAX));
  const absl::CivilDay moved =
      std::min(absl::CivilDay(month) + (day.day() - 1), absl::CivilDay(month + 1) - 1);
  *time += (absl::Hours(24) * (moved - day)) + (absl::Microseconds(unit->microseconds) * count);
  if (json::HasTextForm(*time)) return SetResult(context, *time);
  sqlite3_result_error(context, "DATEADD gives a time outside the years 1 to 9999", -1);
}

// Counts the boundaries that are crossed. Weeks start on Sunday.
void DateDiff(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const Unit* unit = UnitIn(context, arguments[0]);
  const std::optional<absl::Time> from = TimeIn(context, arguments[1]);
  const std::optional<absl::Time> to = TimeIn(context, arguments[2]);
  if (unit == nullptr || !from || !to) return;
  const auto whole_units = [unit](absl::Time time) {
    const absl::TimeZone utc = absl::UTCTimeZone();
    if (unit->months > 0)
      return (absl::ToCivilMonth(time, utc) - absl::CivilMonth(0)) / unit->months;
    const absl::Time sunday = absl::FromCivil(absl::CivilDay(0, 12, 31), utc);
    return absl::ToInt64Microseconds(time - sunday) / unit->microseconds;
  };
  sqlite3_result_int64(context, whole_units(*to) - whole_units(*from));
}

void Now(sqlite3_context* context, int /*count*/, sqlite3_value** /*arguments*/) {
  SetResult(context, *static_cast<const absl::Time*>(sqlite3_user_data(context)));
}

// In UTF-16 units, without trailing spaces.
void Len(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const Value value = ValueOf(arguments[0]);
  if (const auto* blob = std::get_if<Blob>(&value)) {
    sqlite3_result_int64(context, std::ssize(blob->bytes));
  } else if (!std::holds_alternative<Null>(value)) {
    std::string text = ToText(value);
    text.erase(text.find_last_not_of(' ') + 1);
    sqlite3_result_int64(context, std::ssize(ToUtf16Le(text)) / 2);
  }
}

void DataLength(sqlite3_context* context, int /*count*/, sqlite3_value** arguments) {
  const int type = sqlite3_value_type(arguments[0]);
  if (type == SQLITE_NULL) return;
  sqlite3_result_int64(context, type == SQLITE_BLOB   ? sqlite3_value_bytes(arguments[0])
                                : type == SQLITE_TEXT ? sqlite3_value_bytes16(arguments[0])
                                                      : 8);
}

// None for text such as 007, which was not written from a number.
std::optional<long double> NumberIn(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  if (digits.empty() || !absl::ascii_isdigit(digits[0]) ||
      (digits.size() > 1 && digits[0] == '0' && digits[1] != '.')) {
    return std::nullopt;
  }
  const char* start = text.data();
  const char* end = start + text.size();
  const auto is_whole = [end](std::from_chars_result result) {
    return result.ec == std::errc() && result.ptr == end;
  };
  if (int64_t integer = 0; is_whole(std::from_chars(start, end, integer))) return integer;
  if (double real = 0; digits.find_first_of(".+-") != std::string_view::npos &&
                       is_whole(std::from_chars(start, end, real))) {
    return real;
  }
  return std::nullopt;
}

// Numbers if they count, then times, then other text in either letter case.
template <bool kNumbers>
int Collate(void* /*unused*/, int a_size, const void* a, int b_size, const void* b) {
  const auto key = [](const void* data, int size) {
    const std::string_view text(static_cast<const char*>(data), size);
    using Key = std::variant<long double, absl::Time, std::string>;
    if (const auto number = kNumbers ? NumberIn(text) : std::nullopt) return Key(*number);
    if (const auto time = ParseTime(text)) return Key(*time);
    return Key(absl::AsciiStrToLower(std::string(text)));
  };
  const auto first = key(a, a_size);
  const auto second = key(b, b_size);
  return int{second < first} - int{first < second};
}

}  // namespace

absl::Status AddTransactFunctions(sqlite3* database, const absl::Time& now) {
  for (const auto& [name, count, function] :
       {std::tuple("GETUTCDATE", 0, &Now), std::tuple("GETDATE", 0, &Now),
        std::tuple("SYSUTCDATETIME", 0, &Now), std::tuple("DATEADD", 3, &DateAdd),
        std::tuple("DATEDIFF", 3, &DateDiff), std::tuple("LEN", 1, &Len),
        std::tuple("DATALENGTH", 1, &DataLength)}) {
    if (sqlite3_create_function(database, name, count, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                const_cast<absl::Time*>(&now), function, nullptr,
                                nullptr) != SQLITE_OK) {
      return LastError(database);
    }
  }
  for (const auto& [name, collate] :
       {std::pair("instant", &Collate<false>), std::pair("variant", &Collate<true>)}) {
    if (sqlite3_create_collation(database, name, SQLITE_UTF8, nullptr, collate) != SQLITE_OK) {
      return LastError(database);
    }
  }
  return absl::OkStatus();
}

}  // namespace dormouse::sql
