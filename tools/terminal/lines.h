// Lines in and out of file descriptors, for a program that talks to another through pipes.

#ifndef DORMOUSE_TOOLS_TERMINAL_LINES_H_
#define DORMOUSE_TOOLS_TERMINAL_LINES_H_

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace dormouse::terminal {

class LineReader {
 public:
  LineReader(int descriptor, size_t max_bytes) : descriptor_(descriptor), max_bytes_(max_bytes) {}

  // The next line, without its LF, as soon as it is whole; none at the end. The last needs no LF.
  // A line gives `too_large` as soon as it passes `max_bytes`, and the next call skips the rest of
  // it. The only other error is `io_error`.
  absl::StatusOr<std::optional<std::string>> Next();

 private:
  absl::Status Refill();

  const int descriptor_;
  const size_t max_bytes_;
  std::vector<char> buffer_ = std::vector<char>(size_t{64} << 10);
  std::string_view unread_;  // In `buffer_`.
  bool skipping_ = false;
  bool ended_ = false;  // Remembered, since a terminal would wait for more.
};

// Whether a line of JSON Lines holds nothing. Like the parser, it skips a byte-order mark, which
// any line may have, since files get concatenated.
bool IsBlank(std::string_view line);

// How many bytes it read, which is 0 only at the end; or `io_error`.
absl::StatusOr<size_t> ReadSome(int descriptor, std::span<char> buffer);

// Hands all of `text` to the kernel, or gives `io_error`.
absl::Status WriteAll(int descriptor, std::string_view text);

}  // namespace dormouse::terminal

#endif  // DORMOUSE_TOOLS_TERMINAL_LINES_H_
