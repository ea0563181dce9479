#include "tools/terminal/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "absl/strings/str_format.h"
#include "tools/terminal/text.h"

namespace dormouse::terminal {

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), enabled_(!label_.empty() && isatty(STDERR_FILENO) != 0) {}

void ProgressBar::Update(uint64_t done, uint64_t total) {
  if (!enabled_) return;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_drawing_) return;
  next_drawing_ = now + std::chrono::milliseconds(100);

  std::string line = label_ + ' ';
  if (total == 0) {
    line += FormatCount(done);
  } else {
    constexpr int kCells = 30;
    const double part = static_cast<double>(std::min(done, total)) / static_cast<double>(total);
    absl::StrAppendFormat(&line, "[%-*s] %3d%%", kCells,
                          std::string(static_cast<size_t>(part * kCells), '#'),
                          static_cast<int>(part * 100));
  }
  // A line that wrapped could not be drawn over.
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    line.resize(std::min<size_t>(line.size(), size.ws_col - 1));
  }
  absl::FPrintF(stderr, "\r%s\x1b[K", line);
  drawn_ = true;
}

std::function<void(uint64_t, uint64_t)> ProgressBar::Callback() {
  return [this](uint64_t done, uint64_t total) { Update(done, total); };
}

void ProgressBar::Erase() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace dormouse::terminal
