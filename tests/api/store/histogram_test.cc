#include "dormouse/histogram.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "tests/support/testing.h"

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

TEST(Histogram, DescribesItselfInBucketsThatDouble) {
  Histogram histogram;
  for (const int sample : {0, 1023, 1024, 2047, 4096}) histogram.Add(nanoseconds(sample));
  const Distribution distribution = histogram.Describe();
  EXPECT_EQ(distribution.count, 5U);
  EXPECT_NEAR(distribution.sum, 8.19, 0.0819);
  EXPECT_THAT(distribution.buckets, ::testing::ElementsAre(2, 2, 0, 1));
}

}  // namespace
}  // namespace dormouse
