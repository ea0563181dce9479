// The FORMAT file, which says that a directory is a store, and of which format.

#ifndef DORMOUSE_FORMAT_VERSION_H_
#define DORMOUSE_FORMAT_VERSION_H_

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace dormouse::format {

inline constexpr uint32_t kVersion = 1;
inline constexpr std::string_view kVersionPrefix = "dormouse store, format ";

inline std::string EncodeVersion() {
  return std::string(kVersionPrefix) + std::to_string(kVersion) + "\n";
}

// Reads only the first line, so that a later format may add to the file.
inline std::optional<uint32_t> DecodeVersion(std::string_view text) {
  if (!text.starts_with(kVersionPrefix)) return std::nullopt;
  uint32_t version = 0;
  const char* last = text.data() + text.size();
  const char* end = std::from_chars(text.data() + kVersionPrefix.size(), last, version).ptr;
  return version != 0 && end != last && *end == '\n' ? std::optional(version) : std::nullopt;
}

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_VERSION_H_
