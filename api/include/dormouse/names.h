// The names of our types' parts, from which every text form is derived. An enumeration has a
// `Names` overload that lists its values in order, and a struct has `Fields`.

#ifndef DORMOUSE_NAMES_H_
#define DORMOUSE_NAMES_H_

#include <cstddef>
#include <optional>
#include <string_view>

#include "absl/strings/match.h"

namespace dormouse {

namespace internal {
struct IgnoreField {
  void operator()(const char* /*name*/, const auto& /*field*/) const {}
};
}  // namespace internal

// A struct whose `Fields(self, visit)` calls `visit(name, field)` for each of its fields.
template <class T>
concept HasFields = requires(T& value) { T::Fields(value, internal::IgnoreField{}); };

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
