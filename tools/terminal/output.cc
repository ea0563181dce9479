#include "tools/terminal/output.h"

#include <poll.h>
#include <unistd.h>

#include <string>

#include "tools/terminal/lines.h"
#include "tools/terminal/text.h"

namespace dormouse::terminal {
namespace {

struct Output {
  std::string buffer;
  absl::Status status;
  const bool on_terminal = isatty(STDOUT_FILENO) != 0;

  static Output& Get() {
    static Output output;
    return output;
  }
};

}  // namespace

absl::Status Print(std::string_view text) {
  constexpr size_t kBufferBytes = 64 << 10;
  Output& output = Output::Get();
  if (!output.status.ok()) return output.status;
  if (text.size() < kBufferBytes && !output.on_terminal) {
    output.buffer += text;
    return output.buffer.size() < kBufferBytes ? absl::OkStatus() : Flush();
  }
  if (Flush().ok()) output.status = WriteAll(STDOUT_FILENO, text);
  return output.status;
}

absl::Status Flush() {
  Output& output = Output::Get();
  if (output.status.ok()) output.status = WriteAll(STDOUT_FILENO, output.buffer);
  output.buffer.clear();
  return output.status;
}

absl::Status PrintLine(std::string_view text) { return Print(Escape(text) + '\n'); }

void Note(std::string_view text) {
  Flush().IgnoreError();  // The next call repeats it.
  WriteAll(STDERR_FILENO, Escape(text) + '\n').IgnoreError();
}

bool OnTerminal() { return Output::Get().on_terminal; }

bool ReaderHasLeft() {
  pollfd output{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  return !Output::Get().status.ok() && poll(&output, 1, 0) == 1 &&
         (output.revents & (POLLERR | POLLHUP)) != 0;
}

}  // namespace dormouse::terminal
