#include "tools/terminal/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <utility>

#include "absl/strings/str_format.h"
#include "tools/terminal/text.h"

namespace dormouse::terminal {

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), enabled_(!label_.empty() && isatty(STDERR_FILENO) != 0) {}

void ProgressBar::Update(uint64_t done, uint64_t total) {
  constexpr int kCells = 30;
  if (!IsDue()) return;
  if (total == 0) return Draw(FormatCount(done));
  const double part = static_cast<double>(std::min(done, total)) / static_cast<double>(total);
  Draw(absl::StrFormat("[%-*s] %3d%%", kCells, std::string(static_cast<size_t>(part * kCells), '#'),
                       static_cast<int>(part * 100)));
}

void ProgressBar::Tick() {
  if (IsDue()) Draw(absl::StrFormat("%ds", (next_drawing_ - start_) / std::chrono::seconds(1)));
}

bool ProgressBar::IsDue() {
  if (!enabled_) return false;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_drawing_) return false;
  next_drawing_ = now + std::chrono::milliseconds(100);
  return true;
}

void ProgressBar::Draw(std::string_view figure) {
  std::string line = absl::StrFormat("%s %s", label_, figure);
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

Stopwatch::Stopwatch(std::string label)
    : thread_([label = std::move(label)](const std::stop_token& stop) {
        ProgressBar bar(label);
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any sleeper;
        const auto stopped = [&] { return stop.stop_requested(); };
        while (!sleeper.wait_for(lock, stop, std::chrono::milliseconds(250), stopped)) bar.Tick();
      }) {}

}  // namespace dormouse::terminal
