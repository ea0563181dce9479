#include "format/parts.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <variant>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "format/flat.h"

namespace dormouse::format {
namespace {

// More than FlatBuffers adds to the text of one entry.
constexpr size_t kEntryOverhead = 64;

absl::Status PartTooLarge(const char* what) {
  return MakeError(
      Error::kTooLarge,
      absl::StrFormat("the %s of one instance may take %d MiB in all", what, kMaxPartBytes >> 20));
}

struct FlatProperty {
  PropertyType type;
  int64_t number = 0;
  std::string_view bytes{};
};

FlatProperty Flatten(bool value) { return {PropertyType::Bool, value ? 1 : 0}; }
FlatProperty Flatten(int64_t value) { return {PropertyType::Integer, value}; }
FlatProperty Flatten(double value) { return {PropertyType::Real, std::bit_cast<int64_t>(value)}; }
FlatProperty Flatten(const std::string& value) { return {PropertyType::Text, 0, value}; }
FlatProperty Flatten(absl::Time value) { return {PropertyType::Time, CeilToMicros(value)}; }
FlatProperty Flatten(const Bytes& value) { return {PropertyType::Bytes, 0, value.view()}; }
FlatProperty FlattenAny(const Property& property) {
  return std::visit([](const auto& value) { return Flatten(value); }, property);
}

Property Unflatten(const StoredProperty& stored) {
  switch (stored.type()) {
    case PropertyType::Bool:
      return stored.number() != 0;
    case PropertyType::Integer:
      return stored.number();
    case PropertyType::Real:
      return std::bit_cast<double>(stored.number());
    case PropertyType::Text:
      return std::string(ViewOf(stored.bytes()));
    case PropertyType::Time:
      return absl::FromUnixMicros(stored.number());
    case PropertyType::Bytes:
      break;
  }
  return Bytes(ViewOf(stored.bytes()));
}

template <class Table>
const Table& RootOrDefaults(const Bytes& part) {
  // The offset of the root, a list of no fields, and a table that points back at that list.
  alignas(8) static constexpr std::array<uint32_t, 3> kEmptyTable{8, 0x0004'0004, 4};
  return part.empty() ? *flatbuffers::GetRoot<Table>(kEmptyTable.data()) : Root<Table>(part);
}

}  // namespace

bool VerifyPart(Part part, const Bytes& bytes) {
  if (bytes.empty()) return true;
  if (part == kNotes) return Verify<Notes>(bytes);
  if (part == kInbox)
    return Verify<Inbox>(bytes) && InboxOf(bytes).first() <= InboxOf(bytes).next();
  if (part == kProperties) {
    if (!Verify<PropertyList>(bytes)) return false;
    const auto& properties = *Root<PropertyList>(bytes).properties();
    return std::all_of(properties.begin(), properties.end(),
                       [](const auto* property) { return property->type() <= PropertyType::MAX; });
  }
  if (!Verify<NameList>(bytes)) return false;
  const auto& list = Root<NameList>(bytes);
  // The verifier checks the alignment of a vector's length, but not of its elements.
  return list.names()->size() == list.numbers()->size() &&
         reinterpret_cast<uintptr_t>(list.numbers()->Data()) % alignof(int64_t) == 0;
}

Items ReadSomeItems(const Bytes& part) {
  Items items;
  const auto& names = *Root<NameList>(part).names();
  const auto& numbers = *Root<NameList>(part).numbers();
  items.reserve(names.size());
  for (uint32_t i = 0; i < names.size(); ++i) items.push_back({ViewOf(names[i]), numbers[i]});
  return items;
}

std::optional<int64_t> FindItem(const Bytes& part, std::string_view name) {
  if (part.empty()) return std::nullopt;
  const auto& names = *Root<NameList>(part).names();
  const auto name_at = [&](uint32_t i) { return ViewOf(names[i]); };
  const auto indexes = std::views::iota(uint32_t{0}, names.size());
  const auto found = std::ranges::lower_bound(indexes, name, {}, name_at);
  if (found == indexes.end() || name_at(*found) != name) return std::nullopt;
  return Root<NameList>(part).numbers()->Get(*found);
}

absl::StatusOr<Bytes> BuildItems(std::span<const Item> items) {
  if (items.empty()) return Bytes();
  size_t size = 0;
  for (const Item& item : items) size += item.name.size() + kEntryOverhead;
  if (size > kMaxPartBytes) return PartTooLarge("names of one sort");
  return Build([&](flatbuffers::FlatBufferBuilder& builder) {
    absl::InlinedVector<flatbuffers::Offset<flatbuffers::String>, 4> names;
    absl::InlinedVector<int64_t, 4> numbers;
    for (const Item& item : items) {
      names.push_back(builder.CreateString(item.name.data(), item.name.size()));
      numbers.push_back(item.number);
    }
    const auto name_vector = builder.CreateVector(names.data(), names.size());
    return CreateNameList(builder, name_vector,
                          builder.CreateVector(numbers.data(), numbers.size()));
  });
}

Named<Property> ReadProperties(const Bytes& part) {
  Named<Property> properties;
  if (part.empty()) return properties;
  for (const StoredProperty* stored : *Root<PropertyList>(part).properties()) {
    properties.emplace_hint(properties.end(), ViewOf(stored->name()), Unflatten(*stored));
  }
  return properties;
}

absl::StatusOr<Bytes> BuildProperties(const Named<Property>& properties) {
  if (properties.empty()) return Bytes();
  size_t size = 0;
  for (const auto& [name, value] : properties) {
    size += name.size() + FlattenAny(value).bytes.size() + kEntryOverhead;
  }
  if (size > kMaxPartBytes) return PartTooLarge("properties");
  return Build([&](flatbuffers::FlatBufferBuilder& builder) {
    std::vector<flatbuffers::Offset<StoredProperty>> stored;
    for (const auto& [name, value] : properties) {
      const FlatProperty flat = FlattenAny(value);
      const auto stored_name = builder.CreateString(name);
      flatbuffers::Offset<flatbuffers::String> bytes;
      if (!flat.bytes.empty()) bytes = builder.CreateString(flat.bytes.data(), flat.bytes.size());
      stored.push_back(CreateStoredProperty(builder, stored_name, flat.type, flat.number, bytes));
    }
    return CreatePropertyList(builder, builder.CreateVector(stored));
  });
}

const Notes& NotesOf(const Bytes& part) { return RootOrDefaults<Notes>(part); }
const Inbox& InboxOf(const Bytes& part) { return RootOrDefaults<Inbox>(part); }
NotesT ReadNotes(const Bytes& part) { return Unpack(NotesOf(part)); }
InboxT ReadInbox(const Bytes& part) { return Unpack(InboxOf(part)); }
Bytes BuildPart(const NotesT& notes) { return Pack(notes); }
Bytes BuildPart(const InboxT& inbox) { return Pack(inbox); }

Micros CeilToMicros(absl::Time time) {
  const Micros floor = absl::ToUnixMicros(time);
  return absl::FromUnixMicros(floor) == time ? floor : floor + 1;
}

}  // namespace dormouse::format
