#include "tools/workload/text.h"

#include "absl/strings/str_format.h"

namespace dormouse::workload {
namespace {

std::string Row(std::string_view name, std::string_view p50, std::string_view p99,
                std::string_view p999) {
  return absl::StrFormat("  %-28s %10s %10s %10s\n", name, p50, p99, p999);
}

}  // namespace

std::string FormatMebibytes(uint64_t bytes) {
  return FormatCount((bytes + (1 << 19)) >> 20) + " MiB";
}

std::string FormatMicroseconds(double microseconds) {
  double value = microseconds;
  std::string_view unit = "us";
  for (const std::string_view larger : {"ms", "s"}) {
    if (value < 999.5) break;
    value /= 1e3;
    unit = larger;
  }
  const int decimals = (value < 9.995 ? 1 : 0) + (value < 99.95 ? 1 : 0);
  return absl::StrFormat("%.*f %s", decimals, value, unit);
}

std::string LatencyHeading() { return Row("", "median", "99%", "99.9%"); }

std::string LatencyRow(std::string_view name, const Latency& latency) {
  return Row(name, FormatMicroseconds(latency.p50), FormatMicroseconds(latency.p99),
             FormatMicroseconds(latency.p999));
}

}  // namespace dormouse::workload
