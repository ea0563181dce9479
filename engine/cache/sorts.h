// The two sorts of value that are kept in a Table.

#ifndef DORMOUSE_ENGINE_CACHE_SORTS_H_
#define DORMOUSE_ENGINE_CACHE_SORTS_H_

#include <cstddef>
#include <optional>
#include <variant>

#include "engine/cache/table.h"
#include "engine/schedule/schedule.h"
#include "format/keys.h"
#include "format/record.h"

namespace dormouse::cache {

// About what it takes from the allocator.
inline size_t HeapBytes(size_t size) { return size == 0 ? 0 : size + size / 32 + 32; }

// The state is kept with the record, which spares each load a second lookup.
struct Resident : format::Record {
  std::optional<Bytes> state{};  // None if it has not been read, or does not exist.
  bool state_changed = false;    // In this generation.
};

struct Instances {
  using Key = InstanceId;
  using Value = Resident;
  using Extra = schedule::Alarm;
  using Stored = std::optional<format::Record>;  // Index entries are derived from it.

  static size_t HeapBytes(InstanceId /*id*/) { return 0; }
  static size_t HeapBytes(const format::Record& record) {
    size_t bytes = 0;
    for (const Bytes& part : record.parts) bytes += cache::HeapBytes(part.size());
    return bytes;
  }
  static size_t HeapBytes(const Stored& stored) { return stored ? HeapBytes(*stored) : 0; }
  static size_t HeapBytes(const Resident& resident) {
    return HeapBytes(static_cast<const format::Record&>(resident)) +
           cache::HeapBytes(resident.state ? resident.head.state_size() : 0);
  }

  static size_t UnchangedBytes(const std::optional<Resident>& value) {
    return value && value->state && !value->state_changed ? value->head.state_size() : 0;
  }

  // REQUIRES: it is known.
  static Stored StartGeneration(std::optional<Resident>& value, bool /*known*/) {
    if (!value) return std::nullopt;
    value->state_changed = false;
    return static_cast<const format::Record&>(*value);
  }
};

struct Rows {
  using Key = format::RowKey;
  using Value = Bytes;
  using Extra = std::monostate;
  using Stored = bool;  // Whether the database may hold it.

  static size_t HeapBytes(const format::RowKey& row) { return row.key.size() + 16; }
  static size_t HeapBytes(const Bytes& value) { return cache::HeapBytes(value.size()); }
  static size_t HeapBytes(bool /*stored*/) { return 0; }

  static size_t UnchangedBytes(const std::optional<Bytes>& /*value*/) { return 0; }
  static bool StartGeneration(const std::optional<Bytes>& value, bool known) {
    return !known || value;
  }
};

using InstanceTable = Table<Instances>;
using RowTable = Table<Rows>;

}  // namespace dormouse::cache

#endif  // DORMOUSE_ENGINE_CACHE_SORTS_H_
