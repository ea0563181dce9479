// An instance, less its state and its other large values.

#ifndef DORMOUSE_FORMAT_RECORD_H_
#define DORMOUSE_FORMAT_RECORD_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "dormouse/bytes.h"
#include "format/schema_generated.h"

namespace dormouse::format {

// From the Unix epoch, UTC.
using Micros = int64_t;
inline constexpr Micros kNever = std::numeric_limits<Micros>::max();
inline constexpr Micros kFirstTime = -62'135'596'800'000'000;  // 0001-01-01T00:00:00Z
inline constexpr Micros kLastTime = 253'402'300'799'999'999;   // 9999-12-31T23:59:59.999999Z

// A count of bytes from the start of the journal's stream of changes.
using Position = uint64_t;

// The variable parts of a record. Each is an immutable FlatBuffer, or empty, so a save pays only
// for those that it changes. The numbers are on disk.
enum Part : uint8_t {
  kTimers,      // NameList, sorted: due times.
  kKeys,        // NameList, sorted: KeyFlags, with the size of the value above them.
  kBookmarks,   // NameList, as saved.
  kMetadata,    // NameList, sorted: sizes. The values are rows.
  kProperties,  // PropertyList, sorted.
  kNotes,       // Notes.
  kInbox,       // Inbox.
};
inline constexpr std::array kParts{kTimers,     kKeys,  kBookmarks, kMetadata,
                                   kProperties, kNotes, kInbox};
inline constexpr size_t kPartCount = kParts.size();

enum KeyFlags : uint8_t { kKeyCompleted = 1, kKeyHasValue = 2 };
inline constexpr int kKeyFlagBits = 2;
// What a value of this size adds to its key's number. An empty value is no value.
constexpr int64_t KeyValueFlags(size_t size) {
  return size == 0 ? 0 : kKeyHasValue | static_cast<int64_t>(size) << kKeyFlagBits;
}

// An Event in 64 bits. Zero is none.
using PackedEvent = uint64_t;
inline constexpr size_t kHistorySize = 8;

// Cheap to copy.
struct Record {
  Head head;
  Hold hold;
  std::array<PackedEvent, kHistorySize> history{};  // The latest last.
  std::array<Bytes, kPartCount> parts;
};

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_RECORD_H_
