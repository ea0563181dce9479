// A few of the seeds that `tools/dev soak` plays by the hundred.

#include <stdexcept>
#include <string>
#include <tuple>

#include "tests/engine/durability/kills.h"
#include "tests/engine/durability/simulation.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

void ForEachSeed(uint64_t count, const std::function<void(uint64_t)>& play) {
  for (const uint64_t seed : Seeds(count)) {
    try {
      play(seed);
    } catch (const std::runtime_error& failure) {
      FAIL() << failure.what() << "\nDORMOUSE_SEEDS=" << seed;
    }
  }
}

TEST(Crash, AtEveryOperationOfAShortWorkloadLosesNothing) {
  CrashTally tally;
  ASSERT_NO_FATAL_FAILURE(ForEachSeed(1, [&](uint64_t seed) { CrashEverywhere(seed, tally); }));
  for (size_t phase = 0; phase < tally.by_phase.size(); ++phase) {
    EXPECT_GT(tally.by_phase[phase], 0U) << Names(Phase{})[phase];
  }
  EXPECT_GT(tally.that_took_back_a_commit, 0U);
  EXPECT_GT(tally.backups_restored, 0U);
  RecordProperty("crashes", std::to_string(tally.crashes));
}

TEST(Crash, AtRandomPointsOfLongWorkloadsLosesNothing) {
  CrashTally tally;
  // Which operations are sampled depends on how the store's threads interleave.
  const auto covered = [&] {
    return tally.by_phase[static_cast<size_t>(Phase::kCommit)] > 0 &&
           tally.by_phase[static_cast<size_t>(Phase::kRecovery)] > 0 &&
           tally.with_saves_in_flight > 0;
  };
  ASSERT_NO_FATAL_FAILURE(ForEachSeed(1, [&](uint64_t seed) {
    for (uint64_t round = 0; round == 0 || (round < 20 && !covered()); ++round) {
      CrashAtRandom(seed + (round << 32), /*lives=*/2, tally);
    }
  }));
  EXPECT_TRUE(covered());
  RecordProperty("crashes", std::to_string(tally.crashes));
}

using Kill = ::testing::TestWithParam<std::tuple<std::string, std::string>>;

// With the small budget the writer is nearly always writing back. With the large one it leaves a
// long journal to recover.
INSTANTIATE_TEST_SUITE_P(Writer, Kill,
                         ::testing::Combine(::testing::Values("power", "process"),
                                            ::testing::Values("64KiB", "512MiB")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + std::get<1>(test.param);
                         });

TEST_P(Kill, LeavesAWholePrefixWithEveryAcknowledgedSave) {
  const std::string& durability = std::get<0>(GetParam());
  const std::string& budget = std::get<1>(GetParam());
  // Each parameter is given moments of its own.
  const uint64_t salt = std::hash<std::string>()(durability + budget);
  KillTally tally;
  ASSERT_NO_FATAL_FAILURE(ForEachSeed(1, [&](uint64_t seed) {
    KillWriters(seed + salt, /*kills=*/10, durability, budget, tally);
  }));
  EXPECT_GT(tally.saves, 100U);
  RecordProperty("while_opening", std::to_string(tally.while_opening));
}

}  // namespace
}  // namespace dormouse::test
