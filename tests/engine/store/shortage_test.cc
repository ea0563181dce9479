// One call, or one instance, must not take more than its share of a disk, of memory or of time.

#include <algorithm>
#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "tests/engine/store/fixture.h"

namespace dormouse::test {
namespace {

using Shortage = DiskFixture;

TEST_F(Shortage, AWriteBackThatMeetsAFullDiskWaitsAndEndsNoLease) {
  Open({.memory_budget = 1 << 20});
  const auto refusals = std::make_shared<std::atomic<int>>(0);
  disk_->SetHook([refusals](Operation operation, const std::string& path) {
    if (operation != Operation::kWrite || !path.ends_with(".sst")) return absl::OkStatus();
    ++*refusals;
    return MakeError(Error::kNoSpace, "ENOSPC");
  });
  ASSERT_OK(Put(*owner_, 1, {.state = std::string(500'000, 'x')}));
  Lock lock = LockOf(1);
  ASSERT_TRUE(Eventually([&] { return *refusals >= 3; }));
  EXPECT_OK(owner_->Renew());
  EXPECT_OK(store_->Get(Id(1)));

  disk_->SetHook(nullptr);
  EXPECT_TRUE(Eventually([&] { return Must(store_->Stats()).unwritten_bytes < 100'000; }));
  EXPECT_OK(lock.Save({.state = "after"}));
  EXPECT_EQ(Must(store_->Stats()).recoveries, 0U);
}

TEST_F(Shortage, LoadingAStateLargerThanTheFreeSpaceDoesNotFillTheDisk) {
  const Bytes large = std::string(12 << 20, 'x');
  Open();
  ASSERT_OK(Put(*owner_, 1, {.state = large}));
  Close();
  disk_->SetCapacity(disk_->used_bytes() + (8 << 20));
  Open();
  Lock lock = LockOf(1);
  EXPECT_OK(lock.Save({.bookmarks = {{"small"}}}));
  EXPECT_ERROR(lock.Save({.state = large}), Error::kNoSpace);
  EXPECT_OK(lock.Save({.state = "small"}));
}

TEST_F(Shortage, StatsAnswerOnAStalledStoreThatHasLocksToSweep) {
  Open({.memory_budget = 1 << 20, .busy_timeout = absl::Milliseconds(20)});
  Owner leaving = Host(*store_);
  const Loaded held = Must(leaving.Create(Id(1), "t"));
  const Barrier flush(*disk_, Operation::kSync, ".sst");
  SaveUntilStalled(flush, std::string(10'000, 'x'));
  ASSERT_OK(leaving.Unregister());
  EXPECT_GE(Must(store_->Stats()).pressure, 1);
  EXPECT_OK(owner_->WaitRunnable(absl::ZeroDuration()));
}

TEST_F(Shortage, AClaimCountsMetadataAgainstItsShareOfMemory) {
  Open({.memory_budget = 4 << 20});
  for (uint64_t number = 1; number <= 4; ++number) {
    ASSERT_OK(Put(*owner_, number,
                  {.state = "s",
                   .status = ExecutionStatus::kExecuting,
                   .metadata = {{"large", std::string(200'000, 'x')}}}));
  }
  EXPECT_EQ(Must(owner_->Claim({.max = 4})).size(), 2U);  // An eighth of the budget.
}

TEST_F(Shortage, EarlyMessagesKeepTheirOrderWhileManyBetweenThemExpire) {
  const auto clock = std::make_shared<ManualClock>(kStart);
  Open({.clock = clock});
  std::vector<Bytes> lasting;
  for (int round = 0; round < 3; ++round) {
    ASSERT_OK(store_->Post({.key = "k", .payload = lasting.emplace_back(std::to_string(round))}));
    for (int i = 0; i < 40; ++i) ASSERT_OK(store_->Post({.key = "k", .ttl = absl::Seconds(1)}));
    clock->Advance(absl::Seconds(1));
  }
  ASSERT_OK(store_->Post({.key = "other"}));
  Open({.clock = clock});
  const Loaded created = Must(owner_->LoadOrCreate("k", {Id(1), "t"}));
  EXPECT_TRUE(std::ranges::equal(created.messages, lasting, {}, &Message::payload));
  clock->Advance(absl::Hours(25));  // Finds any entry of the expiry index that was left behind.
  const Stats stats = Must(store_->Stats());
  EXPECT_EQ(stats.early_messages, 0U);
  EXPECT_EQ(stats.dead_letters, 121U);
}

TEST_F(Shortage, ABackOffBegunUnderAFastClockDoesNotOutlastItsCorrection) {
  Open({.clock = std::make_shared<ManualClock>(kStart + absl::Hours(10'000))});
  ASSERT_OK(Put(*owner_, 1, {.state = "s", .status = ExecutionStatus::kExecuting}));
  for (int attempt = 1; attempt <= 2; ++attempt) ASSERT_EQ(Must(owner_->Claim()).size(), 1U);
  const auto corrected = std::make_shared<ManualClock>(kStart);
  Open({.detection_period = absl::Milliseconds(5), .clock = corrected});
  EXPECT_TRUE(Eventually([&] {
    corrected->Advance(absl::Milliseconds(100));
    return !Must(owner_->Claim()).empty();
  }));
}

}  // namespace
}  // namespace dormouse::test
