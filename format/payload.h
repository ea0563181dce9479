// A payload is a codec byte and then the user's bytes, so that a store can mix encodings.

#ifndef DORMOUSE_FORMAT_PAYLOAD_H_
#define DORMOUSE_FORMAT_PAYLOAD_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "dormouse/bytes.h"

namespace dormouse::format {

// No setting allows a larger state or value.
inline constexpr size_t kMaxPayloadBytes = size_t{1} << 30;

// The numbers are on disk.
enum class Codec : uint8_t { kPlain, kGzip };

// Replaces the contents of `payload`, whose capacity it reuses.
void EncodePayload(Codec codec, std::string_view bytes, std::string& payload);
// None if it is malformed.
std::optional<Bytes> DecodePayload(std::string_view payload);

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_PAYLOAD_H_
