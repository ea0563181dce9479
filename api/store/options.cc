#include "dormouse/options.h"

#include <charconv>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "dormouse/errors.h"
#include "dormouse/names.h"

namespace dormouse {
namespace {

// Each Parse sets `value` and returns nothing, or returns what it expected.
using Expected = std::optional<std::string>;

template <NamedEnum Enum>
Expected Parse(const std::string& text, Enum& value) {
  const std::optional<Enum> named = FromName<Enum>(text);
  if (!named) return "one of " + absl::StrJoin(Names(value), ", ");
  value = *named;
  return std::nullopt;
}

Expected Parse(const std::string& text, absl::Duration& value) {
  absl::Duration parsed = absl::InfiniteDuration();
  if (!absl::EqualsIgnoreCase(text, "off") &&
      (!absl::ParseDuration(text, &parsed) || parsed < absl::ZeroDuration())) {
    return "a duration such as 250ms, 30s or 1h30m";
  }
  value = parsed;
  return std::nullopt;
}

Expected Parse(const std::string& text, bool& value) {
  if (!absl::SimpleAtob(text, &value)) return "true or false";
  return std::nullopt;
}

Expected Parse(const std::string& text, uint64_t& value) {
  constexpr std::array<std::pair<const char*, int>, 5> kShifts{
      {{"", 0}, {"B", 0}, {"KiB", 10}, {"MiB", 20}, {"GiB", 30}}};
  uint64_t number = 0;
  const auto [unit, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  for (const auto& [name, shift] : kShifts) {
    if (error == std::errc() &&
        absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(text.substr(unit - text.data())), name) &&
        number <= std::numeric_limits<uint64_t>::max() >> shift) {
      value = number << shift;
      return std::nullopt;
    }
  }
  return "a whole number, which may end in KiB, MiB or GiB";
}

Expected Parse(const std::string& text, std::vector<std::string>& names) {
  for (const absl::string_view name : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    names.emplace_back(absl::StripAsciiWhitespace(name));
  }
  return std::nullopt;
}

template <class Value>
Expected Parse(const std::string& text, std::optional<Value>& value) {
  Value parsed{};
  Expected expected = Parse(text, parsed);
  if (!expected) value = parsed;
  return expected;
}

std::string Print(NamedEnum auto value) { return std::string(NameOf(value)); }
std::string Print(bool value) { return value ? "true" : "false"; }
std::string Print(uint64_t value) { return std::to_string(value); }
std::string Print(const std::vector<std::string>& names) { return absl::StrJoin(names, ","); }
std::string Print(absl::Duration value) {
  return value == absl::InfiniteDuration() ? "off" : absl::FormatDuration(value);
}

template <class Settings>
absl::Status SetField(Settings& settings, const std::string& name, const std::string& text) {
  absl::Status status = MakeError(
      Error::kInvalid, absl::StrFormat("there is no setting \"%s\"", absl::CHexEscape(name)));
  Settings::Fields(settings, [&](const char* field_name, auto& field) {
    if (!absl::EqualsIgnoreCase(name, field_name)) return;
    const Expected expected = Parse(std::string(absl::StripAsciiWhitespace(text)), field);
    status = !expected ? absl::OkStatus()
                       : MakeError(Error::kInvalid,
                                   absl::StrFormat("%s is \"%s\", but must be %s", field_name,
                                                   absl::CHexEscape(text), *expected));
  });
  return status;
}

template <class Settings>
Named<std::string> PrintFields(const Settings& settings) {
  Named<std::string> texts;
  Settings::Fields(settings, [&](const char* name, const auto& field) {
    if constexpr (!requires { field.has_value(); }) {
      texts.emplace(name, Print(field));
    } else if (field) {
      texts.emplace(name, Print(*field));
    }
  });
  return texts;
}

}  // namespace

absl::Status SetByName(Options& options, std::string_view name, std::string_view text) {
  return SetField(options, std::string(name), std::string(text));
}

absl::Status SetByName(LockSettings& settings, std::string_view name, std::string_view text) {
  return SetField(settings, std::string(name), std::string(text));
}

absl::Status SetByName(HostSettings& settings, std::string_view name, std::string_view text) {
  return SetField(settings, std::string(name), std::string(text));
}

Named<std::string> ToText(const StoreSettings& settings) { return PrintFields(settings); }
Named<std::string> ToText(const Options& options) { return PrintFields(options); }
Named<std::string> ToText(const LockSettings& settings) { return PrintFields(settings); }
Named<std::string> ToText(const HostSettings& settings) { return PrintFields(settings); }

}  // namespace dormouse
