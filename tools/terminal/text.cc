#include "tools/terminal/text.h"

#include <utf8proc.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace dormouse::terminal {
namespace {

struct Character {
  int32_t code = -1;  // Negative for a byte that is not UTF-8.
  std::string_view bytes{};
};

// REQUIRES: !text.empty().
Character TakeCharacter(std::string_view& text) {
  int32_t code = -1;
  const utf8proc_ssize_t size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                                 static_cast<utf8proc_ssize_t>(text.size()), &code);
  const Character character{.code = size > 0 ? code : -1,
                            .bytes = text.substr(0, size > 0 ? size : 1)};
  text.remove_prefix(character.bytes.size());
  return character;
}

bool IsUnprintable(int32_t code) {
  // Persian, the Indian scripts and emoji need the two joiners.
  if (code == 0x200c || code == 0x200d) return false;
  const utf8proc_category_t category = utf8proc_category(code);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

bool IsPlain(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isprint); }

}  // namespace

std::string Escape(std::string_view text) {
  if (IsPlain(text)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    const auto [code, bytes] = TakeCharacter(text);
    if (code >= 0 && !IsUnprintable(code)) {
      out += bytes;
    } else if (const size_t at = std::string_view("\t\n\r").find(bytes); at != std::string::npos) {
      out.append(1, '\\').append(1, "tnr"[at]);
    } else if (bytes.size() == 1) {
      absl::StrAppendFormat(&out, "\\x%02x", static_cast<uint8_t>(bytes[0]));
    } else if (code <= 0xffff) {
      absl::StrAppendFormat(&out, "\\u%04x", code);
    } else {
      absl::StrAppendFormat(&out, "\\U%08x", code);
    }
  }
  return out;
}

size_t Width(std::string_view escaped) {
  if (IsPlain(escaped)) return escaped.size();
  size_t width = 0;
  while (!escaped.empty()) width += utf8proc_charwidth(TakeCharacter(escaped).code);
  return width;
}

std::string FormatCount(uint64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

std::string FormatCount(uint64_t count, std::string_view noun) {
  return absl::StrFormat("%s %s%s", FormatCount(count), noun, count == 1 ? "" : "s");
}

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrFormat("%d B", bytes);
  auto value = static_cast<double>(bytes);
  std::string_view unit;
  for (const std::string_view larger : {"KiB", "MiB", "GiB", "TiB"}) {
    value /= 1024;
    unit = larger;
    if (value < 1023.95) break;
  }
  return absl::StrFormat("%.1f %s", value, unit);
}

}  // namespace dormouse::terminal
