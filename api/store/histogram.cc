#include "dormouse/histogram.h"

#include <cmath>
#include <numeric>

namespace dormouse {

void Histogram::Merge(const Histogram& other) {
  for (size_t i = 0; i < buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
}

uint64_t Histogram::Count() const { return std::reduce(buckets_.begin(), buckets_.end()); }

double Histogram::MiddleOf(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kPrecisionBits, 1) - 1;
  const uint64_t lowest = uint64_t{bucket - (shift << kPrecisionBits)} << shift;
  const uint64_t middle = lowest + (uint64_t{1} << shift) / 2;
  return static_cast<double>(middle) / 1e3;
}

Distribution Histogram::Describe() const {
  constexpr size_t kRowsUnder1024 = 10 - kPrecisionBits;
  Distribution distribution{Summary(), Count()};
  for (size_t i = 0; i < buckets_.size(); ++i) {
    if (buckets_[i] == 0) continue;
    const size_t bucket = std::max(i >> kPrecisionBits, kRowsUnder1024) - kRowsUnder1024;
    distribution.buckets.resize(bucket + 1);
    distribution.buckets[bucket] += buckets_[i];
    distribution.sum += static_cast<double>(buckets_[i]) * MiddleOf(i);
  }
  return distribution;
}

double Histogram::Quantile(double fraction) const {
  const double rank = std::max(1.0, std::ceil(fraction * static_cast<double>(Count())));
  uint64_t seen = 0;
  for (size_t i = 0; i < buckets_.size(); ++i) {
    seen += buckets_[i];
    if (static_cast<double>(seen) >= rank) return MiddleOf(i);
  }
  return 0;
}

}  // namespace dormouse
