#ifndef DORMOUSE_TOOLS_SQL_INFLATER_H_
#define DORMOUSE_TOOLS_SQL_INFLATER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's.

namespace dormouse::sql {

// Undoes gzip that came from outside, and so believes nothing that a stream says of its size.
class Inflater {
 public:
  explicit Inflater(uint64_t max_bytes);
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  // The bytes last until the next call. An error's message is such as "is truncated: ...".
  absl::StatusOr<std::string_view> Inflate(std::string_view gzip);

 private:
  const uint64_t max_bytes_;
  const std::unique_ptr<z_stream_s> stream_;
  std::string buffer_;
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_INFLATER_H_
