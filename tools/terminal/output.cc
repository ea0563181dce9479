#include "tools/terminal/output.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "dormouse/errors.h"
#include "tools/terminal/text.h"

namespace dormouse::terminal {
namespace {

int output_errno = 0;

absl::Status OutputStatus() {
  if (output_errno == 0) return absl::OkStatus();
  return MakeError(Error::kIoError,
                   "cannot write the output: " + std::generic_category().message(output_errno));
}

}  // namespace

absl::Status Print(std::string_view text) {
  if (output_errno == 0 && std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
    output_errno = errno;
  }
  return OutputStatus();
}

absl::Status Flush() {
  if (output_errno == 0 && std::fflush(stdout) != 0) output_errno = errno;
  return OutputStatus();
}

absl::Status PrintLine(std::string_view text) { return Print(Escape(text) + '\n'); }

void Note(std::string_view text) {
  Flush().IgnoreError();  // The next call repeats it.
  std::fputs((Escape(text) + '\n').c_str(), stderr);
}

bool ReaderHasLeft() { return output_errno == EPIPE; }

}  // namespace dormouse::terminal
