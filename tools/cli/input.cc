#include "tools/cli/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/terminal/lines.h"

namespace dormouse::cli {

absl::StatusOr<std::unique_ptr<Input>> Input::Open(const std::optional<std::string>& path) {
  if (!path && isatty(STDIN_FILENO) != 0) {
    return MakeError(Error::kInvalid, "give a file to read, or redirect standard input");
  }
  if (!path || *path == "-") {
    return std::unique_ptr<Input>(new Input(STDIN_FILENO, "standard input"));
  }
  const int descriptor = open(path->c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0) return std::unique_ptr<Input>(new Input(descriptor, *path));
  const int error = errno;
  return MakeError(
      error == ENOENT ? Error::kNotFound : Error::kIoError,
      absl::StrFormat("cannot open %s: %s", *path, std::generic_category().message(error)));
}

Input::~Input() {
  if (descriptor_ != STDIN_FILENO) close(descriptor_);
}

uint64_t Input::size() const {
  struct stat file{};
  return fstat(descriptor_, &file) == 0 && S_ISREG(file.st_mode) ? file.st_size : 0;
}

absl::StatusOr<std::string> Input::ReadAll(const char* setting, uint64_t max_bytes) const {
  std::string all;
  std::vector<char> buffer(size_t{64} << 10);
  while (all.size() <= max_bytes) {
    DM_ASSIGN_OR_RETURN(const size_t count, terminal::ReadSome(descriptor_, buffer));
    if (count == 0) return all;
    all.append(buffer.data(), count);
  }
  return MakeError(Error::kTooLarge, absl::StrFormat("%s holds more than %s, which is %d", name_,
                                                     setting, max_bytes));
}

}  // namespace dormouse::cli
