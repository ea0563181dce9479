#include "engine/io/errno_status.h"

#include <cerrno>
#include <system_error>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::io {

absl::Status ErrnoStatus(std::string_view action, std::string_view path, int number) {
  Error error = Error::kIoError;
  if (number == ENOENT || number == ENOTDIR) error = Error::kNotFound;
  if (number == ENOSPC || number == EDQUOT) error = Error::kNoSpace;
  return MakeError(error, absl::StrFormat("cannot %s %s: %s", action, path,
                                          std::generic_category().message(number)));
}

absl::Status InUse(std::string_view path, std::optional<int64_t> process) {
  return MakeError(Error::kInUse,
                   absl::StrFormat("%s is in use%s", path,
                                   process ? absl::StrFormat(" by process %d", *process) : ""));
}

}  // namespace dormouse::io
