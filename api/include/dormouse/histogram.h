#ifndef DORMOUSE_HISTOGRAM_H_
#define DORMOUSE_HISTOGRAM_H_

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace dormouse {

// Percentiles, in microseconds.
struct Latency {
  double p50 = 0;
  double p99 = 0;
  double p999 = 0;

  static void Fields(auto& self, auto&& visit) {
    visit("p50", self.p50);
    visit("p99", self.p99);
    visit("p999", self.p999);
  }
};

struct Distribution : Latency {
  uint64_t count = 0;
  double sum = 0;
  // The first counts samples under 1,024 ns, and each after it those under twice the bound before.
  std::vector<uint64_t> buckets{};

  static void Fields(auto& self, auto&& visit) {
    Latency::Fields(self, visit);
    visit("count", self.count);
    visit("sum", self.sum);
    visit("buckets", self.buckets);
  }
};

// Counts durations to within 1%, in constant memory. It holds no pointer, so it may live in memory
// that processes share. Use it from one thread at a time.
class Histogram {
 public:
  // A negative duration counts as zero.
  void Add(std::chrono::nanoseconds duration) {
    const auto value = static_cast<uint64_t>(std::max<int64_t>(duration.count(), 0));
    const int shift = std::max(0, 64 - std::countl_zero(value) - (kPrecisionBits + 1));
    ++buckets_[(static_cast<size_t>(shift) << kPrecisionBits) + (value >> shift)];
  }
  void Merge(const Histogram& other);

  uint64_t Count() const;
  // The least duration, in microseconds, that `fraction` of the samples do not exceed. 0 if empty.
  double Quantile(double fraction) const;
  Latency Summary() const { return {Quantile(0.5), Quantile(0.99), Quantile(0.999)}; }
  Distribution Describe() const;

 private:
  // Each power of two is cut into 64 equal buckets.
  static constexpr int kPrecisionBits = 6;
  // In microseconds.
  static double MiddleOf(size_t bucket);

  std::array<uint64_t, (64 - kPrecisionBits) << kPrecisionBits> buckets_{};
};

}  // namespace dormouse

#endif  // DORMOUSE_HISTOGRAM_H_
