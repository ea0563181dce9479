#include "dormouse/histogram.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "tests/support/testing.h"
#include "tools/workload/text.h"

namespace dormouse {
namespace {

using std::chrono::nanoseconds;

TEST(Histogram, QuantilesAreWithinOnePercentAtEveryScale) {
  for (const uint64_t seed : test::Seeds(20)) {
    std::mt19937_64 random(seed);
    std::vector<int64_t> samples(1 + random() % 2000);
    std::array<Histogram, 2> halves;
    for (int64_t& sample : samples) {
      const uint64_t shift = 1 + random() % 63;
      sample = static_cast<int64_t>(random() >> shift);
      halves[random() % 2].Add(nanoseconds(sample));
    }
    halves[0].Merge(halves[1]);
    ASSERT_EQ(halves[0].Count(), samples.size());

    std::ranges::sort(samples);
    for (const double fraction : {0.001, 0.1, 0.25, 0.5, 0.9, 0.99, 0.999, 1.0}) {
      const double rank = std::ceil(fraction * static_cast<double>(samples.size()));
      const double exact = static_cast<double>(samples[static_cast<size_t>(rank) - 1]) / 1e3;
      EXPECT_NEAR(halves[0].Quantile(fraction), exact, exact / 100) << seed << '/' << fraction;
    }
  }
}

TEST(Histogram, TakesTheExtremes) {
  Histogram histogram;
  EXPECT_EQ(histogram.Quantile(0.5), 0);
  histogram.Add(nanoseconds::min());
  histogram.Add(nanoseconds::max());
  EXPECT_EQ(histogram.Quantile(0.5), 0);
  EXPECT_NEAR(histogram.Quantile(1), 9.223e15, 9.223e13);
}

TEST(Text, FormatsFigures) {
  EXPECT_EQ(FormatCount(999), "999");
  EXPECT_EQ(FormatCount(1'234'567), "1,234,567");
  EXPECT_EQ(FormatMicroseconds(0.841), "0.84 us");
  EXPECT_EQ(FormatMicroseconds(212.4), "212 us");
  EXPECT_EQ(FormatMicroseconds(999.7), "1.00 ms");
  EXPECT_EQ(FormatMicroseconds(12.5e6), "12.5 s");
}

}  // namespace
}  // namespace dormouse
