// Builds and reads the variable parts of a record.

#ifndef DORMOUSE_FORMAT_PARTS_H_
#define DORMOUSE_FORMAT_PARTS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "dormouse/bytes.h"
#include "dormouse/instance.h"
#include "format/record.h"

namespace dormouse::format {

// Building a larger part is `too_large`, whatever the store's settings allow.
inline constexpr size_t kMaxPartBytes = size_t{256} << 20;

// An entry of a NameList. The name points into the part, or into whatever the builder was given.
struct Item {
  std::string_view name;
  int64_t number = 0;
};
using Items = absl::InlinedVector<Item, 4>;

// Whether bytes from the disk are safe to give to the readers below.
bool VerifyPart(Part part, const Bytes& bytes);

Items ReadSomeItems(const Bytes& part);  // REQUIRES: it is not empty.
inline Items ReadItems(const Bytes& part) { return part.empty() ? Items() : ReadSomeItems(part); }
// The number that goes with `name`. REQUIRES: the list is sorted.
std::optional<int64_t> FindItem(const Bytes& part, std::string_view name);
absl::StatusOr<Bytes> BuildItems(std::span<const Item> items);

Named<Property> ReadProperties(const Bytes& part);
absl::StatusOr<Bytes> BuildProperties(const Named<Property>& properties);

// Each gives the defaults for an empty part.
const Notes& NotesOf(const Bytes& part);
const Inbox& InboxOf(const Bytes& part);
NotesT ReadNotes(const Bytes& part);
InboxT ReadInbox(const Bytes& part);
Bytes BuildPart(const NotesT& notes);
Bytes BuildPart(const InboxT& inbox);

// Rounds up, so that a timer is never early. REQUIRES: `time` is within the years 1 to 9999.
Micros CeilToMicros(absl::Time time);

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_PARTS_H_
