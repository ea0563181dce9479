// Figures, for people.

#ifndef DORMOUSE_TOOLS_WORKLOAD_TEXT_H_
#define DORMOUSE_TOOLS_WORKLOAD_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "dormouse/histogram.h"
#include "tools/terminal/text.h"

namespace dormouse::workload {

using terminal::FormatCount;

// "1,536 MiB".
std::string FormatMebibytes(uint64_t bytes);

// Three digits and a unit: "0.84 us", "212 us", "1.35 ms".
std::string FormatMicroseconds(double microseconds);

// The lines of a table of latencies.
std::string LatencyHeading();
std::string LatencyRow(std::string_view name, const Latency& latency);

}  // namespace dormouse::workload

#endif  // DORMOUSE_TOOLS_WORKLOAD_TEXT_H_
