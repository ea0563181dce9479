#include "engine/rules/filter.h"

#include <algorithm>
#include <compare>
#include <type_traits>
#include <variant>

namespace dormouse::rules {
namespace {

template <class T>
concept Number = std::is_same_v<T, int64_t> || std::is_same_v<T, double>;

// A long double holds every int64_t and every double exactly.
std::partial_ordering Compare(const Property& left, const Property& right) {
  return std::visit(
      []<class Left, class Right>(const Left& a, const Right& b) -> std::partial_ordering {
        if constexpr (Number<Left> && Number<Right>) {
          return static_cast<long double>(a) <=> static_cast<long double>(b);
        } else if constexpr (!std::is_same_v<Left, Right>) {
          return std::partial_ordering::unordered;
        } else if constexpr (std::is_same_v<Left, Bytes>) {
          return a.view() <=> b.view();
        } else if constexpr (std::is_same_v<Left, absl::Time>) {
          return int{a > b} <=> int{a < b};
        } else {
          return a <=> b;
        }
      },
      left, right);
}

bool Meets(const PropertyFilter& filter, const Summary& instance) {
  const auto found = instance.properties.find(filter.name);
  if (found == instance.properties.end()) return false;
  const Property& value = found->second;
  return (!filter.equals || std::is_eq(Compare(value, *filter.equals))) &&
         (!filter.from || std::is_gteq(Compare(value, *filter.from))) &&
         (!filter.until || std::is_lt(Compare(value, *filter.until)));
}

bool Within(const TimeRange& range, std::optional<absl::Time> time) {
  return (!range.from || (time && *time >= *range.from)) &&
         (!range.until || (time && *time < *range.until));
}

bool Is(const auto& wanted, const auto& actual) { return !wanted || *wanted == actual; }

}  // namespace

bool IsOfType(const std::optional<std::string>& wanted, const std::string& type) {
  constexpr size_t kGuidLength = 36;
  return Is(wanted, type) || (type.size() == kGuidLength && type == HashedName(*wanted).ToString());
}

bool Matches(const Filter& filter, const Summary& instance, absl::Time now) {
  const auto holds = [&](const std::string& key) {
    return std::ranges::binary_search(instance.keys, key) ||
           std::ranges::binary_search(instance.completed_keys, key);
  };
  const auto meets = [&](const PropertyFilter& property) { return Meets(property, instance); };
  return IsOfType(filter.type, instance.type) && Is(filter.version, instance.version) &&
         Is(filter.status, instance.status) && Is(filter.initialized, instance.initialized) &&
         Is(filter.suspended, instance.suspended) &&
         Is(filter.suspension_reason, instance.suspension_reason) &&
         Is(filter.locked, instance.locked_by.has_value()) &&
         Is(filter.locked_by, instance.locked_by) &&
         (!filter.locked_for ||
          (instance.locked_since && now - *instance.locked_since >= *filter.locked_for)) &&
         instance.attempts >= filter.min_attempts && Within(filter.due, instance.pending_timer) &&
         Within(filter.created, instance.created) && Within(filter.updated, instance.updated) &&
         (!filter.key || holds(*filter.key)) && std::ranges::all_of(filter.properties, meets);
}

}  // namespace dormouse::rules
