// The column families, and the keys in each. Integers are big-endian, so that keys sort by them.

#ifndef DORMOUSE_FORMAT_KEYS_H_
#define DORMOUSE_FORMAT_KEYS_H_

#include <array>
#include <compare>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "dormouse/id.h"
#include "format/record.h"

namespace dormouse::format {

// The numbers are on disk.
enum class Family : uint8_t {
  kCatalog,
  kInstances,
  kBlobs,
  kLocks,
  kTimers,
  kKeys,
  kInbox,
  kIndex
};
constexpr auto Names(Family /*tag*/) {
  return std::array{"default", "instances", "blobs", "locks", "timers", "keys", "inbox", "index"};
}

// In every family: the position up to which it holds the journal.
inline constexpr std::string_view kPositionKey = "";
// In Family::kCatalog.
inline constexpr std::string_view kCatalogKey = "catalog";

// The pieces of a key. A time has its sign flipped, so that those before 1970 sort first.
void AppendNumber(std::string& key, uint64_t number);
void AppendTime(std::string& key, Micros time);
void AppendId(std::string& key, InstanceId id);
// REQUIRES: 8 bytes at `offset`.
uint64_t NumberAt(std::string_view key, size_t offset);
Micros TimeAt(std::string_view key, size_t offset);

// The key in Family::kInstances.
std::string EncodeId(InstanceId id);
std::optional<InstanceId> DecodeId(std::string_view bytes);
// The instance that a key of any index leads to.
std::optional<InstanceId> IdAtEnd(std::string_view key);

std::string EncodePosition(Position position);
std::optional<Position> DecodePosition(std::string_view bytes);

// In Family::kBlobs.
std::string StateKey(InstanceId id);

// A value that is read and written whole, by key.
struct RowKey {
  Family family{};
  std::string key{};

  friend auto operator<=>(const RowKey&, const RowKey&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const RowKey& row) {
    return Hash::combine(std::move(hash), row.family, row.key);
  }
};

RowKey MetadataRow(InstanceId id, std::string_view name);
RowKey KeyValueRow(InstanceId id, std::string_view key);
// Holds the id of the instance that has `key`, or else a Waiting.
RowKey KeyRow(std::string_view key);

struct QueueId {
  uint64_t number = 0;  // Of a Kind, or for Lane::Held of an Owner.
  Lane lane{};

  friend auto operator<=>(const QueueId&, const QueueId&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const QueueId& queue) {
    return Hash::combine(std::move(hash), queue.number, queue.lane);
  }
};

// The order within a queue.
struct Mark {
  int64_t time = 0;
  InstanceId id{};

  friend auto operator<=>(const Mark&, const Mark&) = default;
};
inline constexpr Mark kEndMark{.time = kNever};

// Where an instance waits. It is a key, with no value, in the family of its lane.
struct Place {
  QueueId queue{};
  Mark mark{};

  friend auto operator<=>(const Place&, const Place&) = default;
};

constexpr Family FamilyOf(Lane lane) {
  return lane == Lane::Held ? Family::kLocks : Family::kTimers;
}
std::string EncodePlace(const Place& place);
std::optional<Place> DecodePlace(std::string_view bytes);

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_KEYS_H_
