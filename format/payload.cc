#include "format/payload.h"

#define ZLIB_CONST
#include <zlib.h>

#include <cstring>
#include <span>

namespace dormouse::format {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;  // zlib's way of asking for the gzip wrapper.
constexpr int kMemoryLevel = 8;                  // zlib's default.
constexpr size_t kGzipWrapperSize = 18;
constexpr size_t kBestDeflateRatio = 1032;

// Runs the whole of `input` through `step` into `output`, and says whether the stream ended.
bool Pump(int (*step)(z_streamp, int), z_stream& stream, std::string_view input,
          std::span<char> output) {
  Bytef nowhere = 0;  // zlib refuses a null pointer, even with no room.
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(input.size());
  stream.next_out = output.empty() ? &nowhere : reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(output.size());
  return step(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_in == 0;
}

// Fails only when zlib has no memory.
bool Gzip(std::string_view bytes, std::string& payload) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindowBits, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return false;
  }
  payload.resize(1 + deflateBound(&stream, bytes.size()));
  payload[0] = static_cast<char>(Codec::kGzip);
  const bool ended = Pump(deflate, stream, bytes, std::span(payload).subspan(1));
  payload.resize(1 + stream.total_out);
  deflateEnd(&stream);
  return ended;
}

std::optional<Bytes> Gunzip(std::string_view gzip) {
  if (gzip.size() < kGzipWrapperSize) return std::nullopt;
  uint32_t size = 0;  // A gzip stream ends with it.
  std::memcpy(&size, gzip.data() + gzip.size() - sizeof size, sizeof size);
  if (size > kMaxPayloadBytes || size > gzip.size() * kBestDeflateRatio) return std::nullopt;
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) return std::nullopt;
  bool whole = false;
  Bytes bytes = Bytes::Build(size, [&](std::span<char> output) {
    whole = Pump(inflate, stream, gzip, output) && stream.avail_out == 0;
  });
  inflateEnd(&stream);
  return whole ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace

void EncodePayload(Codec codec, std::string_view bytes, std::string& payload) {
  if (codec == Codec::kGzip && Gzip(bytes, payload)) return;
  payload.assign(1, static_cast<char>(Codec::kPlain));
  payload += bytes;
}

std::optional<Bytes> DecodePayload(std::string_view payload) {
  if (payload.empty()) return std::nullopt;
  switch (static_cast<Codec>(payload[0])) {
    case Codec::kPlain:
      return Bytes(payload.substr(1));
    case Codec::kGzip:
      return Gunzip(payload.substr(1));
  }
  return std::nullopt;
}

}  // namespace dormouse::format
