#include "tools/sql/saved/binary_xml.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/strings/ascii.h"

namespace dormouse::sql::saved {
namespace {

constexpr uint8_t kEndElement = 0x01;
constexpr uint8_t kArray = 0x03;
constexpr uint8_t kShortElement = 0x40;
constexpr uint8_t kFirstText = 0x80;  // An odd one also ends its element.

// clang-format off
// Of a text record's value, for numbers, times, GUIDs and the like.
std::optional<uint64_t> FixedSize(int record) {
  switch (record) {
    case 0x80: case 0x82: case 0x84: case 0x86: case 0xA4: case 0xA6: case 0xA8: return 0;
    case 0x88: case 0xB4: return 1;
    case 0x8A: return 2;
    case 0x8C: case 0x90: return 4;
    case 0x8E: case 0x92: case 0x96: case 0xAE: case 0xB2: return 8;
    case 0x94: case 0xAC: case 0xB0: return 16;
    default: return std::nullopt;
  }
}

// For characters and bytes, which have their length in front.
int LengthBytes(int record) {
  switch (record) {
    case 0x98: case 0x9E: case 0xB6: return 1;
    case 0x9A: case 0xA0: case 0xB8: return 2;
    case 0x9C: case 0xA2: case 0xBA: return 4;
    default: return 0;
  }
}
// clang-format on

// Steps over records. It may pass the end, where it finds zeros.
class Walker {
 public:
  explicit Walker(std::string_view bytes) : bytes_(bytes) {}

  bool at_end() const { return at_ >= bytes_.size(); }
  bool past_end() const { return at_ > bytes_.size(); }
  uint8_t Byte() { return ++at_ > bytes_.size() ? 0 : bytes_[at_ - 1]; }

  // Steps over what follows the first byte of a record. False if its kind is unknown.
  bool SkipBody(uint8_t record) {
    if (record >= kFirstText) return SkipText(record & ~1);
    if (record == 0x05 || record == 0x09 || record == 0x41) {
      SkipString();  // A prefix.
    } else if (record != 0x02 && record != 0x04 && record != 0x08 &&
               (record < 0x26 || record > kShortElement) && (record < 0x5E || record > 0x77)) {
      return record == kEndElement || record == kArray;
    }
    SkipString();
    return true;
  }

  // Steps over the values that follow an array's element.
  bool SkipItems() {
    const std::optional<uint64_t> size = FixedSize(Byte() & ~1);
    const uint64_t count = Varint();
    at_ += size.value_or(0) * count;
    return size || past_end();
  }

 private:
  uint64_t Varint() {
    uint64_t number = 0;
    for (int shift = 0; shift < 35; shift += 7) {
      const uint64_t byte = Byte();
      number |= (byte & 0x7F) << shift;
      if (byte < 0x80) break;
    }
    return number;
  }

  void SkipString() {
    const uint64_t length = Varint();
    at_ += length;
  }

  bool SkipText(int record) {
    std::optional<uint64_t> size = FixedSize(record);
    for (int i = 0; i < LengthBytes(record); ++i)
      size = size.value_or(0) | uint64_t{Byte()} << (8 * i);
    at_ += size.value_or(0);
    return size.has_value();
  }

  const std::string_view bytes_;
  uint64_t at_ = 0;
};

// An element with a name of letters, so that other bytes are seldom mistaken for one.
bool StartsAsBinaryXml(std::string_view bytes) {
  if (bytes.size() < 2 || bytes[0] != kShortElement) return false;
  const size_t length = static_cast<uint8_t>(bytes[1]);
  return length >= 3 && length < 32 &&
         std::ranges::all_of(bytes.substr(2, length), absl::ascii_isalnum);
}

}  // namespace

bool IsUnfinishedBinaryXml(std::string_view bytes) {
  if (!StartsAsBinaryXml(bytes)) return false;
  Walker walker(bytes);
  bool in_array = false;
  for (size_t depth = 0; !walker.at_end();) {
    const uint8_t record = walker.Byte();
    if (!walker.SkipBody(record)) return false;
    if (in_array && record == kEndElement && !walker.SkipItems()) return false;
    if (record == kArray || record == kEndElement) in_array = record == kArray;
    if (record >= kShortElement && record < kFirstText) {
      ++depth;
    } else if (record == kEndElement || (record >= kFirstText && record % 2 == 1)) {
      if (--depth == 0) return walker.past_end();
    }
  }
  return true;
}

}  // namespace dormouse::sql::saved
