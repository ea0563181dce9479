#include "format/index.h"

#include <xxhash.h>
#include <bit>
#include <variant>

#include "format/keys.h"

namespace dormouse::format {
namespace {

// The type's tag, and bytes that sort as the values do.
struct Sortable {
  char type;
  std::string_view text{};
  uint64_t number = 0;
};

Sortable SortableOf(bool value) { return {'B', {}, value ? 1U : 0U}; }
Sortable SortableOf(double value) {
  const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);  // Not -0.0.
  return {'N', {}, value < 0 ? ~bits : bits | uint64_t{1} << 63};
}
Sortable SortableOf(int64_t value) { return SortableOf(static_cast<double>(value)); }
Sortable SortableOf(absl::Time value) {
  return {'T', {}, static_cast<uint64_t>(absl::ToUnixMicros(value)) ^ uint64_t{1} << 63};
}
Sortable SortableOf(const std::string& value) { return {'S', value}; }
Sortable SortableOf(const Bytes& value) { return {'Y', value.view()}; }
Sortable SortableOfAny(const Property& property) {
  return std::visit([](const auto& value) { return SortableOf(value); }, property);
}

bool IsText(const Sortable& value) { return value.type == 'S' || value.type == 'Y'; }

}  // namespace

std::string IndexPrefix(IndexTag tag) { return {static_cast<char>(tag)}; }

std::string TimePrefix(IndexTag tag, Micros time) {
  std::string key = IndexPrefix(tag);
  AppendTime(key, time);
  return key;
}

std::string KindPrefix(uint64_t kind) {
  std::string key = IndexPrefix(IndexTag::kKind);
  AppendNumber(key, kind);
  return key;
}

std::string PropertyPrefix(std::string_view name) {
  std::string key = IndexPrefix(IndexTag::kProperty);
  AppendNumber(key, name.size());
  return key.append(name);
}

std::string PropertyTypePrefix(std::string_view name, const Property& value) {
  return PropertyPrefix(name) + SortableOfAny(value).type;
}

std::string PropertyOrderPrefix(std::string_view name, const Property& value) {
  constexpr size_t kTextBytes = 32;
  const Sortable sortable = SortableOfAny(value);
  std::string key = PropertyTypePrefix(name, value);
  if (IsText(sortable)) {
    const std::string_view start = sortable.text.substr(0, kTextBytes);
    key.append(start).append(kTextBytes - start.size(), '\0');
  } else {
    AppendNumber(key, sortable.number);
  }
  return key;
}

std::string PropertyValuePrefix(std::string_view name, const Property& value) {
  std::string key = PropertyOrderPrefix(name, value);
  if (const Sortable sortable = SortableOfAny(value); IsText(sortable)) {
    AppendNumber(key, XXH3_64bits(sortable.text.data(), sortable.text.size()));
  }
  return key;
}

std::string PastPrefix(std::string prefix) {
  while (prefix.back() == '\xff') prefix.pop_back();
  prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  return prefix;
}

}  // namespace dormouse::format
