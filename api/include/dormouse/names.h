// The text of our enumerations. Each has a `Names` overload that lists its values in order.

#ifndef DORMOUSE_NAMES_H_
#define DORMOUSE_NAMES_H_

#include <cstddef>
#include <optional>
#include <string_view>

#include "absl/strings/match.h"

namespace dormouse {

template <class Enum>
concept NamedEnum = requires(Enum value) { Names(value); };

// False for a value that was cast from a number outside the enumeration.
template <NamedEnum Enum>
constexpr bool IsNamed(Enum value) {
  return static_cast<size_t>(value) < Names(value).size();
}

// REQUIRES: IsNamed(value).
template <NamedEnum Enum>
constexpr std::string_view NameOf(Enum value) {
  return Names(value)[static_cast<size_t>(value)];
}

// The inverse of NameOf, in any letter case.
template <NamedEnum Enum>
std::optional<Enum> FromName(std::string_view name) {
  size_t value = 0;
  for (const char* known : Names(Enum{})) {
    if (absl::EqualsIgnoreCase({name.data(), name.size()}, known)) return static_cast<Enum>(value);
    ++value;
  }
  return std::nullopt;
}

}  // namespace dormouse

#endif  // DORMOUSE_NAMES_H_
