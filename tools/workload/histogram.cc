#include "tools/workload/histogram.h"

#include <cmath>
#include <numeric>

#include "absl/strings/str_format.h"

namespace dormouse::workload {
namespace {

std::string Row(std::string_view name, std::string_view p50, std::string_view p99,
                std::string_view p999) {
  return absl::StrFormat("  %-28s %10s %10s %10s\n", name, p50, p99, p999);
}

}  // namespace

void Histogram::Merge(const Histogram& other) {
  for (size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
}

uint64_t Histogram::Count() const { return std::reduce(buckets_.begin(), buckets_.end()); }

double Histogram::Quantile(double fraction) const {
  const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(Count())));
  uint64_t seen = 0;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    seen += buckets_[i];
    if (static_cast<double>(seen) < rank) continue;
    const size_t shift = std::max<size_t>(i >> kPrecisionBits, 1) - 1;
    const uint64_t lowest = uint64_t{i - (shift << kPrecisionBits)} << shift;
    const uint64_t middle = lowest + (uint64_t{1} << shift) / 2;
    return static_cast<double>(middle) / 1e3;
  }
  return 0;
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
