// JSON text, and nothing of what it means. This is the only part that knows nlohmann-json, whose
// header is slow to compile and whose own tree drops repeated names and rounds long integers.

#ifndef DORMOUSE_API_JSON_SYNTAX_H_
#define DORMOUSE_API_JSON_SYNTAX_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace dormouse::json {

// One parsed value. An object keeps all its members, in order.
struct Value {
  enum class Kind : uint8_t { kNull, kBool, kInteger, kReal, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  std::string name{};          // If it is a member of an object.
  std::string text{};          // A string's content, a bool, or a number in its shortest form.
  std::vector<Value> items{};  // Of an array or an object.
};

// These bound the stack and the memory that one document can take.
inline constexpr size_t kMaxDepth = 64;
inline constexpr size_t kMaxValues = 1'000'000;

// Parses one UTF-8 document. Bad syntax or more than kMaxDepth levels is `invalid`, and more than
// `max_values` values is `too_large`.
absl::StatusOr<Value> Parse(std::string_view text, size_t max_values = kMaxValues);

// Appends `text` as a string, with every control character (C0, DEL and C1) escaped. Returns false,
// and appends nothing, if it is not UTF-8.
bool AppendString(std::string_view text, std::string& out);

// Appends digits that read back as `value` and never look like an integer; null if it is not
// finite.
void AppendReal(double value, std::string& out);

}  // namespace dormouse::json

#endif  // DORMOUSE_API_JSON_SYNTAX_H_
