#include "tools/cli/arguments.h"

#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "api/json/reader.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::cli {
namespace {

// Abseil reads all but the days.
std::optional<absl::Duration> ToDuration(std::string_view text) {
  uint32_t days = 0;
  if (const size_t unit = text.find('d'); unit != std::string_view::npos) {
    if (!json::ParseNumber(text.substr(0, unit), days)) return std::nullopt;
    text = unit + 1 == text.size() ? "0" : text.substr(unit + 1);
  }
  absl::Duration rest;
  if (text.empty() || !absl::ascii_isdigit(text[0]) ||
      !absl::ParseDuration(std::string(text), &rest) || rest == absl::InfiniteDuration()) {
    return std::nullopt;
  }
  return absl::Hours(24) * days + rest;
}

std::optional<absl::Time> ToRelativeTime(std::string_view text, absl::Time now) {
  if (text == "now") return now;
  if (text.starts_with("now")) text.remove_prefix(3);
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const std::optional<absl::Duration> offset = ToDuration(text.substr(1));
  if (!offset) return std::nullopt;
  return text[0] == '+' ? now + *offset : now - *offset;
}

}  // namespace

absl::Status BadArgument(std::string_view option, std::string_view text, std::string_view form) {
  return MakeError(Error::kInvalid,
                   absl::StrFormat("%s is \"%s\", but must be %s", option, text, form));
}

absl::StatusOr<absl::Duration> ParseDuration(std::string_view option, const std::string& text) {
  if (const std::optional<absl::Duration> duration = ToDuration(text)) return *duration;
  return BadArgument(option, text, "a duration such as 30s, 1h30m or 7d");
}

absl::StatusOr<absl::Time> ParseTime(std::string_view option, const std::string& text,
                                     absl::Time now) {
  std::optional<absl::Time> time = json::FromRfc3339(text);
  if (!time) time = ToRelativeTime(text, now);
  if (time && json::HasTextForm(*time)) return *time;
  return BadArgument(option, text,
                     "now, a time from now such as -2h or +7d, or " + std::string(json::kTimeForm));
}

absl::StatusOr<PropertyFilter> ParseCondition(std::string_view option, const std::string& text) {
  const size_t sign_at = std::min(text.find_first_of("<>=!"), text.size());
  const size_t value_at = std::min(text.find_first_not_of("<>=!", sign_at), text.size());
  const std::string sign = text.substr(sign_at, value_at - sign_at);
  PropertyFilter filter{.name = text.substr(0, sign_at)};
  std::string written = text.substr(value_at);
  absl::StripAsciiWhitespace(&filter.name);
  absl::StripAsciiWhitespace(&written);
  if (filter.name.empty() || (sign != "=" && sign != ">=" && sign != "<")) {
    return BadArgument(option, text, "NAME=VALUE, NAME>=VALUE or NAME<VALUE");
  }

  Property value = written;
  if (const absl::StatusOr<Property> parsed = json::FromJson<Property>(written); parsed.ok()) {
    value = *parsed;
  } else if (written.starts_with('"') || written.starts_with('{')) {
    return BadArgument(option, text, "well formed: " + std::string(parsed.status().message()));
  } else if (const std::optional<absl::Time> time = json::FromRfc3339(written)) {
    value = *time;
  }
  if (sign == "=") filter.equals = value;
  if (sign == ">=") filter.from = value;
  if (sign == "<") filter.until = value;
  return filter;
}

absl::StatusOr<StoreSettings> ParseSettings(const std::vector<std::string>& words,
                                            const StoreSettings& base) {
  Named<std::string> others = ToText(Options());
  others.merge(ToText(LockSettings()));
  others.merge(ToText(HostSettings()));
  Options options{.settings = base};
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) {
      return MakeError(Error::kInvalid, absl::StrFormat("\"%s\" is not NAME=VALUE", word));
    }
    const std::string name = absl::AsciiStrToLower(word.substr(0, equals));
    if (others.contains(name)) {
      return MakeError(Error::kInvalid,
                       "a store does not keep " + name + ": set it in dormouse.toml");
    }
    DM_RETURN_IF_ERROR(SetByName(options, name, word.substr(equals + 1)));
  }
  return options.settings;
}

}  // namespace dormouse::cli
