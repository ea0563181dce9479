// How far long work has got.

#ifndef DORMOUSE_TOOLS_TERMINAL_PROGRESS_BAR_H_
#define DORMOUSE_TOOLS_TERMINAL_PROGRESS_BAR_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

namespace dormouse::terminal {

// Drawn on standard error, and only if that is a terminal and the work lasts half a second. Use it
// from one thread at a time.
class ProgressBar {
 public:
  // `label` is such as "Verifying". If it is empty, nothing is drawn.
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Erase(); }

  // Cheap enough to call for every item. With a `total` of 0, it shows only the count.
  void Update(uint64_t done, uint64_t total);
  // For work that cannot be counted: shows how long it has taken.
  void Tick();
  // Update, as a dormouse::Progress. It must not outlive this.
  std::function<void(uint64_t, uint64_t)> Callback();

  // Call it before printing. A later Update draws the bar again.
  void Erase();

 private:
  bool IsDue();
  void Draw(std::string_view figure);

  const std::string label_;
  const bool enabled_;
  bool drawn_ = false;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_drawing_ = start_ + std::chrono::milliseconds(500);
};

// Ticks a bar from another thread, for as long as it lives.
class Stopwatch {
 public:
  explicit Stopwatch(std::string label);

 private:
  std::jthread thread_;
};

// Returns `work()`, and meanwhile shows how long it has taken.
auto WhileWaiting(std::string label, const auto& work) {
  const Stopwatch stopwatch(std::move(label));
  return work();
}

}  // namespace dormouse::terminal

#endif  // DORMOUSE_TOOLS_TERMINAL_PROGRESS_BAR_H_
