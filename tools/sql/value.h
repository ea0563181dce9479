// What a cell of a table holds, and its forms as text.

#ifndef DORMOUSE_TOOLS_SQL_VALUE_H_
#define DORMOUSE_TOOLS_SQL_VALUE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "absl/time/time.h"
#include "dormouse/id.h"

namespace dormouse::sql {

using Null = std::monostate;

struct Blob {
  std::string_view bytes;
};

// It does not own its text or bytes. In SQLite an id is its lower-case text, and a time is text
// such as `2030-02-01 00:00:00.997000Z`, in the years 1 to 9999.
using Value = std::variant<Null, int64_t, double, std::string_view, Blob, InstanceId, absl::Time>;

// A value for each column of a table, in order.
using Row = std::span<const Value>;

// A time in that form, to the microsecond. REQUIRES: it is in those years.
class TimeText {
 public:
  TimeText() = default;
  explicit TimeText(absl::Time time);

  std::string_view view() const { return {text_.data(), text_.size()}; }

 private:
  std::array<char, 27> text_{};
};

// Reads that form, or with a T, fewer parts, no dashes, or no zone (for UTC) or another one.
std::optional<absl::Time> ParseTime(std::string_view text);

// None unless `text` is 8-4-4-4-12 hex digits.
std::optional<InstanceId> ParseGuid(std::string_view text);

// A store's strings hold any bytes, and a table's text only Unicode. One that is not UTF-8, or that
// starts with json::kBinaryMark, goes into a table as it does into JSON: the mark, and its base64.
bool NeedsMark(std::string_view bytes);
std::string Marked(std::string_view bytes);
// The bytes that `text` stands for. None if it has the mark but no base64.
std::optional<std::string> Unmarked(std::string_view text);

// The first `units` UTF-16 units of `text`, or one fewer. REQUIRES: it is UTF-8.
std::string_view CutToUnits(std::string_view text, size_t units);
// REQUIRES: `text` is UTF-8.
std::string ToUtf16Le(std::string_view text);

void AppendHex(std::string_view bytes, std::string& out);

// With nothing escaped. A Blob is 0x and its hex, a double reads back exactly, and Null is NULL.
std::string ToText(const Value& value);

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_VALUE_H_
