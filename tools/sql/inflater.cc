#include "tools/sql/inflater.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::sql {

Inflater::Inflater(uint64_t max_bytes)
    : max_bytes_(std::min<uint64_t>(max_bytes, INT32_MAX)), stream_(std::make_unique<z_stream>()) {
  inflateInit2(stream_.get(), MAX_WBITS + 16);  // If it fails, so does each reset.
}

Inflater::~Inflater() { inflateEnd(stream_.get()); }

absl::StatusOr<std::string_view> Inflater::Inflate(std::string_view gzip) {
  z_stream& stream = *stream_;
  int code = inflateReset(&stream);
  stream.next_in = reinterpret_cast<const Bytef*>(gzip.data());
  stream.avail_in = static_cast<uInt>(gzip.size());
  while (code == Z_OK && stream.total_out <= max_bytes_) {
    if (stream.total_out == buffer_.size()) {
      buffer_.resize(std::min((2 * buffer_.size()) + 4096, max_bytes_ + 1));
    }
    stream.next_out = reinterpret_cast<Bytef*>(buffer_.data()) + stream.total_out;
    stream.avail_out = static_cast<uInt>(buffer_.size() - stream.total_out);
    code = inflate(&stream, Z_NO_FLUSH);
  }
  if (stream.total_out > max_bytes_) {
    return MakeError(Error::kTooLarge,
                     absl::StrFormat("inflates to more than max_state_bytes, %d", max_bytes_));
  }
  if (code == Z_BUF_ERROR) {
    return MakeError(
        Error::kInvalid,
        absl::StrFormat("is truncated: its gzip stream breaks off after %d bytes", gzip.size()));
  }
  if (code != Z_STREAM_END || stream.avail_in > 0) {
    const char* fault = code == Z_STREAM_END ? "there are bytes after its end" : zError(code);
    return MakeError(Error::kInvalid, absl::StrFormat("is not a sound gzip stream: %s",
                                                      stream.msg != nullptr ? stream.msg : fault));
  }
  return std::string_view(buffer_).substr(0, stream.total_out);
}

}  // namespace dormouse::sql
