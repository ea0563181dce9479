#ifndef DORMOUSE_ID_H_
#define DORMOUSE_ID_H_

#include <compare>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace dormouse {

// A UUID. `high` is the first sixteen hex digits of its text, so ids sort as their text does.
// The default is the nil UUID, which names no instance.
struct InstanceId {
  uint64_t high = 0;
  uint64_t low = 0;

  // A version 4 UUID from the kernel's random source.
  static InstanceId Random();
  // Reads the 8-4-4-4-12 form in either letter case, with or without braces. Else `invalid`.
  static absl::StatusOr<InstanceId> Parse(std::string_view text);
  // The 8-4-4-4-12 form in lower case.
  std::string ToString() const;

  bool nil() const { return high == 0 && low == 0; }

  friend auto operator<=>(const InstanceId&, const InstanceId&) = default;
  friend std::ostream& operator<<(std::ostream& out, const InstanceId& id);
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const InstanceId& id) {
    return Hash::combine(std::move(hash), id.high, id.low);
  }
};

// The GUID that the SQL Workflow Instance Store keeps in place of a name, such as a workflow's
// type: the MD5 of its UTF-16. From the first byte that is not UTF-8 on, the bytes count as they
// are.
InstanceId HashedName(std::string_view name);

// One registration of a host. Never reused.
enum class OwnerId : uint64_t {};

// Rises with every lock that a store grants, and is never reused: not after a crash, nor, given a
// sane clock, after going back to a backup or a copy. Give it to other systems so that they can
// turn away a holder that has been superseded.
enum class Fence : uint64_t {};

// A Snapshot that is open. The default stands for the store as it is now.
enum class SnapshotId : uint64_t {};

}  // namespace dormouse

#endif  // DORMOUSE_ID_H_
