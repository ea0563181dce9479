#include "tools/sql/saved/cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "api/json/syntax.h"
#include "tools/sql/saved/binary_xml.h"
#include "tools/sql/saved/dates.h"

namespace dormouse::sql::saved {
namespace {

// How bcp writes an empty value, since it writes nothing for NULL.
constexpr std::string_view kBcpEmpty("\0", 1);

bool IsWord(std::string_view text, const char* word) {
  return absl::EqualsIgnoreCase({text.data(), text.size()}, word);
}

const char* ParseText(std::string_view field, bool null_is_word, std::string& scratch,
                      Value& value) {
  if (null_is_word ? field == "NULL" : field.empty()) return nullptr;
  value = field == kBcpEmpty ? field.substr(0, 0) : field;
  if (std::ranges::all_of(field, [](char c) { return absl::ascii_isascii(c); })) return nullptr;
  scratch.clear();
  if (json::AppendString(field, scratch)) return nullptr;
  return "is not valid UTF-8 or UTF-16: give bcp -w, or -c -C 65001";
}

const char* ParseBlob(std::string_view field, std::string& bytes, Value& value) {
  static constexpr uint8_t kNotHex = 0x10;
  static constexpr auto kDigits = [] {
    std::array<uint8_t, 256> digits{};
    digits.fill(kNotHex);
    for (uint8_t i = 0; i < 16; ++i)
      digits["0123456789abcdef"[i]] = digits["0123456789ABCDEF"[i]] = i;
    return digits;
  }();
  if (field.starts_with("0x") || field.starts_with("0X")) field.remove_prefix(2);
  if (field == kBcpEmpty) field.remove_prefix(1);
  bytes.resize(field.size() / 2);
  int seen = 0;
  const char* in = field.data();
  for (char& byte : bytes) {
    const int high = kDigits[static_cast<uint8_t>(*in++)];
    const int low = kDigits[static_cast<uint8_t>(*in++)];
    seen |= high | low;
    byte = static_cast<char>(high << 4 | low);
  }
  if (seen >= kNotHex) return "is not hex";
  if (field.size() % 2 != 0) return "is truncated: it has an odd number of hex digits";
  if (IsUnfinishedBinaryXml(bytes)) return "is truncated: its binary XML ends inside an element";
  value = Blob{bytes};
  return nullptr;
}

const char* ParseInteger(Type type, std::string_view field, Value& value) {
  if (field.ends_with(".0")) field.remove_suffix(2);  // Data frames do this to columns with NULLs.
  int64_t number = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), number);
  const bool whole = error == std::errc() && end == field.data() + field.size();
  if (type == Type::kBit && !(whole && (number == 0 || number == 1))) {
    number = IsWord(field, "true") ? 1 : 0;
    if (number == 0 && !IsWord(field, "false")) return "is not 0 or 1";
  } else if (!whole) {
    return "is not a whole number";
  } else if (type == Type::kTinyint && (number < 0 || number > 255)) {
    return "is not from 0 to 255";
  }
  value = number;
  return nullptr;
}

}  // namespace

std::string_view Trim(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

bool IsNullWord(std::string_view text) { return text.size() == 4 && IsWord(text, "NULL"); }

const char* ParseCell(Type type, std::string_view field, bool null_is_word, std::string& scratch,
                      Value& value) {
  value = Null();
  if (HoldsText(type)) return ParseText(field, null_is_word, scratch, value);
  field = Trim(field);
  if (field.empty() || IsNullWord(field)) return nullptr;
  if (type == Type::kBlob) return ParseBlob(field, scratch, value);
  if (type == Type::kDatetime) return ParseDatetime(field, value.emplace<absl::Time>());
  if (type != Type::kGuid) return ParseInteger(type, field, value);
  const absl::StatusOr<InstanceId> id = InstanceId::Parse(field);
  if (!id.ok()) return "is not a GUID";
  value = *id;
  return nullptr;
}

}  // namespace dormouse::sql::saved
