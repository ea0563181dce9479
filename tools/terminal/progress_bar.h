// How far long work has got.

#ifndef DORMOUSE_TOOLS_TERMINAL_PROGRESS_BAR_H_
#define DORMOUSE_TOOLS_TERMINAL_PROGRESS_BAR_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

namespace dormouse::terminal {

// Drawn on standard error, and only if that is a terminal. Use it from one thread at a time.
class ProgressBar {
 public:
  // `label` is such as "Verifying". If it is empty, nothing is drawn.
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Erase(); }

  // Cheap enough to call for every item. With a `total` of 0, it shows only the count.
  void Update(uint64_t done, uint64_t total);
  // Update, as a dormouse::Progress. It must not outlive this.
  std::function<void(uint64_t, uint64_t)> Callback();

  // Call it before printing. A later Update draws the bar again.
  void Erase();

 private:
  const std::string label_;
  const bool enabled_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_drawing_;
};

}  // namespace dormouse::terminal

#endif  // DORMOUSE_TOOLS_TERMINAL_PROGRESS_BAR_H_
