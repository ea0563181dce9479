// The benchmark's output.

#ifndef DORMOUSE_BENCH_SCALE_TABLE_H_
#define DORMOUSE_BENCH_SCALE_TABLE_H_

#include <chrono>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iostream>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "dormouse/histogram.h"
#include "tools/workload/system.h"
#include "tools/workload/text.h"

namespace dormouse::bench {

using workload::FormatCount;
using workload::FormatMebibytes;
using workload::Stopwatch;

inline void PrintHeading(std::string_view text) { std::cout << '\n' << text << '\n' << std::flush; }

inline void PrintRow(std::string_view name, std::initializer_list<std::string> cells) {
  std::cout << absl::StrFormat("  %-34s", name);
  for (const std::string& cell : cells) std::cout << absl::StrFormat(" %11s", cell);
  std::cout << '\n' << std::flush;
}

inline std::string FormatTime(Stopwatch::duration time) {
  return workload::FormatMicroseconds(std::chrono::duration<double, std::micro>(time).count());
}

inline std::string FormatQuantile(const Histogram& times, double fraction) {
  return workload::FormatMicroseconds(times.Quantile(fraction));
}

inline std::string FormatRate(uint64_t count, Stopwatch::duration time) {
  const double seconds = std::chrono::duration<double>(time).count();
  return FormatCount(std::llround(static_cast<double>(count) / seconds)) + "/s";
}

inline std::string FormatRatio(auto value, auto baseline) {
  return absl::StrFormat("%.2fx", static_cast<double>(value) / static_cast<double>(baseline));
}

// A row that sets one quantile against the same of a baseline.
inline void PrintComparison(std::string_view name, const Histogram& baseline,
                            const Histogram& times, double fraction) {
  PrintRow(name, {FormatQuantile(baseline, fraction), FormatQuantile(times, fraction),
                  FormatRatio(times.Quantile(fraction), baseline.Quantile(fraction))});
}

}  // namespace dormouse::bench

#endif  // DORMOUSE_BENCH_SCALE_TABLE_H_
