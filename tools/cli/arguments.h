// Values as people type them. Each refusal is `invalid`, and names `option` and the text.

#ifndef DORMOUSE_TOOLS_CLI_ARGUMENTS_H_
#define DORMOUSE_TOOLS_CLI_ARGUMENTS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "dormouse/names.h"
#include "dormouse/options.h"
#include "dormouse/query.h"

namespace dormouse::cli {

absl::Status BadArgument(std::string_view option, std::string_view text, std::string_view form);

// "90s", "1h30m", "7d", "1d12h". Never negative or infinite.
absl::StatusOr<absl::Duration> ParseDuration(std::string_view option, const std::string& text);

// RFC 3339, "now", or a duration from now with its sign: "-2h", "+7d", "now-2h".
absl::StatusOr<absl::Time> ParseTime(std::string_view option, const std::string& text,
                                     absl::Time now);

// NAME=VALUE, NAME>=VALUE or NAME<VALUE. The value is JSON, a time in RFC 3339, or else text.
absl::StatusOr<PropertyFilter> ParseCondition(std::string_view option, const std::string& text);

// `base`, changed by each NAME=VALUE. Refuses a setting that a store does not keep.
absl::StatusOr<StoreSettings> ParseSettings(const std::vector<std::string>& words,
                                            const StoreSettings& base = {});

template <NamedEnum Enum>
absl::StatusOr<Enum> ParseName(std::string_view option, const std::string& text) {
  if (const std::optional<Enum> named = FromName<Enum>(text)) return *named;
  return BadArgument(option, text, "one of " + absl::StrJoin(Names(Enum{}), ", "));
}

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_ARGUMENTS_H_
