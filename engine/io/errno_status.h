// The errors of a FileSystem.

#ifndef DORMOUSE_ENGINE_IO_ERRNO_STATUS_H_
#define DORMOUSE_ENGINE_IO_ERRNO_STATUS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"

namespace dormouse::io {

// "cannot <action> <path>: <the system's words>", as `not_found`, `no_space` or `io_error`.
absl::Status ErrnoStatus(std::string_view action, std::string_view path, int number);

// `in_use`, for a path that is locked already.
absl::Status InUse(std::string_view path, std::optional<int64_t> process = {});

}  // namespace dormouse::io

#endif  // DORMOUSE_ENGINE_IO_ERRNO_STATUS_H_
