#include "tools/terminal/lines.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::terminal {
namespace {

// Repeats a read or a write until it moves some bytes, meets the end or fails. Some parents, such
// as Node.js, hand down descriptors that do not block.
absl::StatusOr<size_t> Transfer(const char* what, int descriptor, int16_t event, auto call) {
  while (true) {
    const ssize_t count = call();
    if (count >= 0) return static_cast<size_t>(count);
    if (errno == EAGAIN) {
      pollfd ready{.fd = descriptor, .events = event, .revents = 0};
      poll(&ready, 1, -1);
    } else if (errno != EINTR) {
      return MakeError(Error::kIoError, absl::StrFormat("cannot %s: %s", what,
                                                        std::generic_category().message(errno)));
    }
  }
}

}  // namespace

absl::StatusOr<std::optional<std::string>> LineReader::Next() {
  std::string line;
  while (!ended_) {
    const size_t end = unread_.find('\n');
    const std::string_view piece = unread_.substr(0, end);
    if (!skipping_) {
      if (piece.size() > max_bytes_ - line.size()) {
        skipping_ = true;
        return MakeError(
            Error::kTooLarge,
            absl::StrFormat("the line is longer than --max-line-bytes, which is %d", max_bytes_));
      }
      line += piece;
    }
    if (end == std::string_view::npos) {
      DM_RETURN_IF_ERROR(Refill());
    } else {
      unread_.remove_prefix(end + 1);
      if (!std::exchange(skipping_, false)) return line;
    }
  }
  if (line.empty()) return std::nullopt;
  return line;
}

absl::Status LineReader::Refill() {
  DM_ASSIGN_OR_RETURN(const size_t count, ReadSome(descriptor_, buffer_));
  unread_ = {buffer_.data(), count};
  ended_ = count == 0;
  return absl::OkStatus();
}

bool IsBlank(std::string_view line) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line.find_first_not_of(" \t\r") == std::string_view::npos;
}

absl::StatusOr<size_t> ReadSome(int descriptor, std::span<char> buffer) {
  const auto call = [&] { return read(descriptor, buffer.data(), buffer.size()); };
  return Transfer("read the input", descriptor, POLLIN, call);
}

absl::Status WriteAll(int descriptor, std::string_view text) {
  const auto call = [&] { return write(descriptor, text.data(), text.size()); };
  while (!text.empty()) {
    DM_ASSIGN_OR_RETURN(const size_t count,
                        Transfer("write the output", descriptor, POLLOUT, call));
    text.remove_prefix(count);
  }
  return absl::OkStatus();
}

}  // namespace dormouse::terminal
