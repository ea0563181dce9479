#include "tools/sql/saved/dates.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/civil_time.h"

namespace dormouse::sql::saved {
namespace {

constexpr const char* kNotADate = "is not a date and time such as 2030-02-01 13:05:07.123";
constexpr const char* kAmbiguous =
    "is ambiguous: save it with the year first and in full, as 2030-02-01 13:05:07.123";

struct Number {
  int value = 0;
  size_t digits = 0;
};

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  char next() const { return done() ? '\0' : rest_.front(); }

  bool Take(std::string_view word) {
    if (!absl::StartsWithIgnoreCase({rest_.data(), rest_.size()}, {word.data(), word.size()})) {
      return false;
    }
    rest_.remove_prefix(word.size());
    return true;
  }
  bool Take(char c) {
    if (done() || rest_.front() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void SkipAny(std::string_view marks) {
    while (!done() && marks.find(rest_.front()) != std::string_view::npos) rest_.remove_prefix(1);
  }

  Number Digits(size_t most = 9) {
    Number number;
    for (; number.digits < most && absl::ascii_isdigit(next()); ++number.digits) {
      number.value = number.value * 10 + (next() - '0');
      rest_.remove_prefix(1);
    }
    return number;
  }

  // From 1, or 0 if no month's name is next.
  int Month() {
    constexpr std::array<std::string_view, 12> kMonths = {
        "January", "February", "March",     "April",   "May",      "June",
        "July",    "August",   "September", "October", "November", "December"};
    for (int month = 1; absl::ascii_isalpha(next()) && month <= 12; ++month) {
      if (Take(kMonths[month - 1]) || Take(kMonths[month - 1].substr(0, 3))) return month;
    }
    return 0;
  }

 private:
  std::string_view rest_;
};

const char* ScanDate(Scanner& in, absl::CivilDay& date) {
  int named_month = 0;
  std::array<Number, 3> numbers{};
  size_t count = 0;
  char mark = 0;
  for (int part = 0; part < 3; ++part) {
    if (part == 1) mark = in.next();
    if (part > 0) in.SkipAny("-/., ");
    if (const int month = named_month == 0 ? in.Month() : 0) {
      named_month = month;
    } else {
      // Digits that are run together are 20300201.
      numbers[count] = in.Digits(part > 0 && numbers[0].digits == 4 ? 2 : 4);
      if (numbers[count++].digits == 0) return kNotADate;
    }
  }
  const bool year_first = numbers[0].digits == 4;
  const Number year = numbers[year_first ? 0 : count - 1];
  if (year.digits != 4) return year.digits == 2 ? kAmbiguous : kNotADate;
  const int one = numbers[year_first ? 1 : 0].value;
  const int other = numbers[year_first ? 2 : 1].value;
  int month = named_month;
  int day = one;
  if (named_month == 0) {
    const bool day_first = !year_first && (mark == '.' || one > 12);
    if (!year_first && !day_first && other <= 12 && one != other) return kAmbiguous;
    month = day_first ? other : one;
    day = day_first ? one : other;
  }
  date = absl::CivilDay(year.value, month, day);
  return date.month() == month && date.day() == day ? nullptr : kNotADate;
}

std::optional<absl::Duration> ScanTimeOfDay(Scanner& in) {
  Number hour = in.Digits(2);
  if (hour.digits == 0 || !in.Take(':')) return std::nullopt;
  const Number minute = in.Digits(2);
  Number second{.digits = 2};
  int64_t nanoseconds = 0;
  if (in.Take(':')) {
    second = in.Digits(2);
    // SQL Server's older styles put a colon before the milliseconds.
    const bool colon = in.Take(':');
    if (colon || in.Take('.') || in.Take(',')) {
      Number fraction = in.Digits();
      if (fraction.digits == 0 || (colon && fraction.digits != 3)) return std::nullopt;
      for (nanoseconds = fraction.value; fraction.digits < 9; ++fraction.digits) nanoseconds *= 10;
    }
  }
  in.SkipAny(" ");
  if (const bool afternoon = in.Take("PM"); afternoon || in.Take("AM")) {
    if (hour.value < 1 || hour.value > 12) return std::nullopt;
    hour.value = hour.value % 12 + (afternoon ? 12 : 0);
  }
  if (minute.digits != 2 || second.digits != 2 || hour.value > 23 || minute.value > 59 ||
      second.value > 59) {
    return std::nullopt;
  }
  return absl::Seconds((hour.value * 60 + minute.value) * 60 + second.value) +
         absl::Nanoseconds(nanoseconds);
}

std::optional<absl::Duration> ScanOffset(Scanner& in) {
  in.SkipAny(" ");
  if (in.done() || in.Take("Z") || in.Take("UTC") || in.Take("GMT")) return absl::ZeroDuration();
  const bool behind = in.Take('-');
  if (!behind && !in.Take('+')) return std::nullopt;
  const Number hours = in.Digits(2);
  in.Take(':');
  const Number minutes = in.Digits(2);
  if (hours.digits != 2 || minutes.digits == 1 || hours.value > 14 || minutes.value > 59) {
    return std::nullopt;
  }
  return absl::Minutes((hours.value * 60 + minutes.value) * (behind ? -1 : 1));
}

}  // namespace

const char* ParseDatetime(std::string_view text, absl::Time& time) {
  Scanner in(text);
  absl::CivilDay date;
  if (const char* fault = ScanDate(in, date)) return fault;
  time = absl::FromUnixSeconds(absl::CivilSecond(date) - absl::CivilSecond(1970));
  if (!in.done()) {
    if (absl::ascii_isdigit(in.next())) return kNotADate;
    in.SkipAny(", Tt");
    const std::optional<absl::Duration> time_of_day = ScanTimeOfDay(in);
    const std::optional<absl::Duration> offset = ScanOffset(in);
    if (!time_of_day || !offset || !in.done()) return kNotADate;
    time += *time_of_day - *offset;
  }
  constexpr int64_t kYear1 = absl::CivilSecond(1) - absl::CivilSecond(1970);
  constexpr int64_t kYear10000 = absl::CivilSecond(10'000) - absl::CivilSecond(1970);
  const int64_t seconds = absl::ToUnixSeconds(time);
  return seconds >= kYear1 && seconds < kYear10000 ? nullptr : "is outside the years 1 to 9999";
}

}  // namespace dormouse::sql::saved
