#include "dormouse/options.h"

#include <charconv>
#include <initializer_list>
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
  Settings changed = settings;
  Settings::Fields(changed, [&](const char* field_name, auto& field) {
    if (!absl::EqualsIgnoreCase(name, field_name)) return;
    const Expected expected = Parse(std::string(absl::StripAsciiWhitespace(text)), field);
    status = !expected ? absl::OkStatus()
                       : MakeError(Error::kInvalid,
                                   absl::StrFormat("%s is \"%s\", but must be %s", field_name,
                                                   absl::CHexEscape(text), *expected));
  });
  if (status.ok()) status = CheckRanges(changed);
  if (status.ok()) settings = std::move(changed);
  return status;
}

// The first complaint whose condition does not hold, or else any enumerator that has no name.
template <class Settings>
absl::Status Require(const Settings& settings,
                     std::initializer_list<std::pair<bool, const char*>> rules) {
  for (const auto& [holds, complaint] : rules) {
    if (!holds) return MakeError(Error::kInvalid, complaint);
  }
  absl::Status status;
  Settings::Fields(settings, [&](const char* name, const auto& field) {
    if constexpr (NamedEnum<typename decltype(std::optional(field))::value_type>) {
      if (std::optional value = field; value && !IsNamed(*value))
        status = MakeError(Error::kInvalid, absl::StrFormat("%s is not one of its values", name));
    }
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

absl::Status CheckRanges(const Options& options) {
  const StoreSettings& given = options.settings;
  for (const std::string& name : given.indexed_properties.value_or(std::vector<std::string>())) {
    // The list is kept as text.
    if (name.empty() || absl::StrContains(name, ',') || absl::StripAsciiWhitespace(name) != name) {
      return MakeError(
          Error::kInvalid,
          absl::StrFormat("indexed property \"%s\" is empty, has a comma, or has space around it",
                          absl::CHexEscape(name)));
    }
  }
  constexpr absl::Duration kZero;
  return Require(options,
                 {
                     {options.clock != nullptr, "the clock is null"},
                     {options.memory_budget >= 64 << 10, "memory_budget must be at least 64KiB"},
                     {options.busy_timeout >= kZero, "busy_timeout must not be negative"},
                     {options.detection_period > kZero, "detection_period must be more than zero"},
                     {given.max_state_bytes <= 1U << 30, "max_state_bytes can be 1GiB at most"},
                     {given.max_value_bytes <= 1U << 30, "max_value_bytes can be 1GiB at most"},
                     {given.max_name_bytes != 0U, "max_name_bytes must be at least 1"},
                     {given.max_attempts != 0U && given.max_attempts <= 1000U,
                      "max_attempts must be from 1 to 1,000"},
                     {given.retention.value_or(kZero) >= kZero, "retention must not be negative"},
                 });
}

absl::Status CheckRanges(const LockSettings& settings) {
  return Require(settings, {
                               {settings.lock_renewal_period > absl::ZeroDuration(),
                                "lock_renewal_period must be more than zero"},
                               {settings.lock_grace >= absl::ZeroDuration(),
                                "lock_grace must not be negative"},
                           });
}

absl::Status CheckRanges(const HostSettings& settings) {
  return Require(settings, {
                               {settings.time_to_persist >= absl::ZeroDuration(),
                                "time_to_persist must not be negative"},
                               {settings.time_to_unload >= absl::ZeroDuration(),
                                "time_to_unload must not be negative"},
                           });
}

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
