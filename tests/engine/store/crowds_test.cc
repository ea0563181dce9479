// Much work at once: it is done in steps, in bounded memory, while other calls go on.

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tests/engine/store/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::AnyOf;
using ::testing::Each;

class Crowds : public DiskFixture {
 protected:
  static constexpr uint64_t kCrowd = 5000;
  static constexpr uint64_t kSmallBudget = 1 << 20;
  static constexpr uint64_t kBystander = kCrowd + 1;

  // Makes the crowd and one bystander, and reopens the store with none of them in memory.
  void Gather(const std::function<Changes(uint64_t)>& changes_of, uint64_t budget = kSmallBudget) {
    Open({.settings = {.completion = CompletionAction::kKeep}, .clock = clock_});
    PutMany(*owner_, 1, kCrowd, changes_of);
    ASSERT_OK(Put(*owner_, kBystander, {.state = "s"}));
    Open({.memory_budget = budget, .clock = clock_, .listener = log_.Listener()});
  }
  static Changes Completed(uint64_t /*number*/) {
    return {.state = "s", .status = ExecutionStatus::kClosed};
  }

  // `work` brings about an event of this kind for each of the crowd. Another thread keeps saving
  // the bystander, and some of its saves must come between the first and the last of them.
  void ExpectSavesDuring(EventKind kind, const std::function<void()>& work) {
    Lock lock = LockOf(kBystander);
    const auto saves = std::make_shared<std::atomic<int>>(0);
    const std::jthread bystander([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        EXPECT_OK(lock.Save({}));
        ++*saves;
        absl::SleepFor(absl::Microseconds(200));
      }
    });
    // Now and then a read is slow, so that the bystander has its chance even on a busy machine.
    disk_->SetHook([saves, reads = std::make_shared<std::atomic<int>>(0)](Operation operation,
                                                                          const std::string& path) {
      if (IsTableRead(operation, path) && ++*reads % 64 == 0) {
        const int before = *saves;
        for (int i = 0; i < 100 && *saves == before; ++i) absl::SleepFor(absl::Microseconds(200));
      }
      return absl::OkStatus();
    });
    work();
    ASSERT_TRUE(log_.Hears(kind, kCrowd));

    uint64_t done = 0;
    int between = 0;
    for (const Event& event : log_.events()) {
      done += event.kind == kind ? 1 : 0;
      between += event.id == Id(kBystander) && done > 0 && done < kCrowd ? 1 : 0;
    }
    EXPECT_EQ(done, kCrowd);
    EXPECT_GE(between, 2);
  }

  // Claims until there is nothing left, and clears each timer.
  static void Drain(Owner& owner, const std::function<void(const Loaded&)>& visit) {
    for (std::vector<Loaded> batch; !(batch = Must(owner.Claim({.max = 256}))).empty();) {
      for (Loaded& woken : batch) {
        visit(woken);
        EXPECT_OK(woken.lock.Save({.clear_timers = {"t"}, .unlock = true}));
      }
    }
  }

  // Closes the store while the call that `start` makes is in the middle of a read.
  template <class T>
  absl::StatusOr<T> CloseDuring(const std::function<Pending<T>()>& start) {
    Barrier read(*disk_, Operation::kRead, ".sst");
    Pending<T> pending = start();
    EXPECT_TRUE(read.AwaitArrival());
    auto closed = std::async(std::launch::async, [this] { return store_->Close(); });
    EXPECT_TRUE(StillWaits(pending));
    read.Open();
    EXPECT_OK(closed.get());
    EXPECT_TRUE(pending.ready());
    absl::StatusOr<T> result = pending.Wait();
    EXPECT_THAT(ErrorOf(result.status()), AnyOf(std::optional<Error>(), Error::kClosed));
    return result;
  }

  const EventLog log_;
};

TEST_F(Crowds, OfADeadOwnersLocksAreTakenBackWhileSavesGoOn) {
  Gather([](uint64_t /*number*/) { return Changes{.state = "s"}; });
  Owner dying = Must(store_->Register({.machine = "dying", .auto_renew = false}));
  std::vector<Lock> locks;
  while (locks.size() < kCrowd) locks.push_back(Must(dying.Load(Id(locks.size() + 1))).lock);
  ExpectSavesDuring(EventKind::kLockLost, [&] { clock_->Advance(absl::Minutes(1)); });
  EXPECT_EQ(Must(store_->Count({.locked_by = "dying"})), 0U);
}

TEST_F(Crowds, OfTimersInOneInstantAreClaimedInTurnWhileSavesGoOn) {
  const absl::Time due = kStart + absl::Seconds(1);
  Gather([&](uint64_t /*number*/) { return Changes{.state = "s", .set_timers = {{"t", due}}}; });
  EXPECT_TRUE(Must(owner_->Claim()).empty());
  ExpectSavesDuring(EventKind::kWoken, [&] {
    clock_->Advance(absl::Seconds(1));
    InstanceId last;
    Drain(*owner_,
          [&](const Loaded& woken) { EXPECT_LT(std::exchange(last, woken.id), woken.id); });
  });
}

TEST_F(Crowds, OfCompletedInstancesArePurgedWhileSavesGoOn) {
  Gather(Completed);
  ExpectSavesDuring(EventKind::kDeleted,
                    [&] { EXPECT_EQ(Must(store_->Purge({})).instances, kCrowd); });
  EXPECT_EQ(Must(store_->Count()), 1U);
}

TEST_F(Crowds, APurgeThatIsCutShortKeepsItsProgressAndSaysThatThereIsMore) {
  Gather(Completed, 256 << 10);
  std::mutex mutex;
  std::vector<std::shared_ptr<SimulatedDisk>> cuts;
  disk_->SetHook([&](Operation operation, const std::string& path) {
    if (operation == Operation::kSync && path.ends_with(".log")) {
      const std::lock_guard lock(mutex);
      cuts.push_back(disk_->AfterPowerCut(1));
    }
    return absl::OkStatus();
  });
  EXPECT_OK(store_->Purge({}));
  Close();
  disk_->SetHook(nullptr);

  ASSERT_GT(cuts.size(), 3U);
  disk_ = cuts[cuts.size() / 2];
  Open({.clock = clock_});
  const uint64_t left = Must(store_->Count({.status = ExecutionStatus::kClosed}));
  ASSERT_GT(left, 1U);
  EXPECT_LT(left, kCrowd);
  const Purged most = Must(store_->Purge({.max = left - 1}));
  EXPECT_EQ(most.instances, left - 1);
  EXPECT_TRUE(most.more);
  EXPECT_FALSE(Must(store_->Purge({.max = 1})).more);
  EXPECT_EQ(Must(store_->Count()), 1U);
  EXPECT_OK(store_->Get(Id(kBystander)));
}

TEST_F(Crowds, ClosingDuringAPurgeLeavesTheRestForNextTime) {
  Gather(Completed);
  const bool finished = CloseDuring<Purged>([&] { return store_->PurgeAsync({}); }).ok();
  Open({.clock = clock_});
  const uint64_t left = Must(store_->Count()) - 1;
  EXPECT_TRUE(!finished || left == 0);
  EXPECT_EQ(Must(store_->Purge({})).instances, left);
  EXPECT_EQ(Must(store_->Stats()).instances, 1U);
}

TEST_F(Crowds, ClosingDuringAQueryGivesTheWholeAnswerOrNone) {
  Gather(Overdue);
  const auto count =
      CloseDuring<uint64_t>([&] { return store_->CountAsync({.created = {.from = kStart}}); });
  EXPECT_EQ(count.value_or(kCrowd + 1), kCrowd + 1);
}

TEST_F(Crowds, FourClaimersAndAReaderAllFinishInLittleMemory) {
  Gather(Overdue, 256 << 10);
  std::vector<std::atomic<int>> claims(kCrowd);
  const std::jthread reader([&](const std::stop_token& stop) {
    for (uint64_t i = 0; !stop.stop_requested(); ++i) EXPECT_OK(store_->Get(Id(1 + i % kCrowd)));
  });
  std::vector<std::jthread> claimers;
  while (claimers.size() < 4) {
    claimers.emplace_back([&] {
      Owner owner = Host(*store_);
      Drain(owner, [&](const Loaded& woken) { ++claims.at(woken.id.low - 1); });
    });
  }
  claimers.clear();
  EXPECT_THAT(std::vector<int>(claims.begin(), claims.end()), Each(1));
}

TEST_F(Crowds, DueTimersPileNothingUpBehindASlowHost) {
  Gather(Overdue);
  Loaded slow = Only(owner_->Claim());
  const Stats before = Must(store_->Stats());
  for (int minute = 0; minute < 500; ++minute) {
    clock_->Advance(absl::Minutes(1));
    ASSERT_TRUE(Must(owner_->WaitRunnable(absl::ZeroDuration())));
  }
  const Stats after = Must(store_->Stats());
  EXPECT_LE(after.unwritten_bytes, before.unwritten_bytes);
  EXPECT_LE(after.memory_bytes, kSmallBudget);

  uint64_t claimed = 0;
  Drain(*owner_, [&](const Loaded& /*woken*/) { ++claimed; });
  EXPECT_EQ(claimed, kCrowd - 1);
}

TEST_F(Crowds, OfSleepersStayWithinTheMemoryBudget) {
  constexpr uint64_t kBudget = 4 << 20;
  Open({.durability = Durability::kProcess, .memory_budget = kBudget, .clock = clock_});
  const Bytes state = std::string(1000, 's');
  uint64_t peak = 0;
  for (uint64_t number = 1; number <= 3 * kCrowd; ++number) {
    ASSERT_OK(Put(*owner_, number,
                  {.state = state,
                   .set_timers = {{"t", kStart + absl::Milliseconds(number)}},
                   .add_keys = {std::to_string(number)}}));
    if (number % 100 == 0) peak = std::max(peak, Must(store_->Stats()).memory_bytes);
  }
  EXPECT_GT(peak, kBudget / 2);
  EXPECT_LE(peak, kBudget / 4 * 5);
}

TEST_F(Crowds, RetentionGivesBackTheDiskThatCompletedInstancesTook) {
  constexpr uint64_t kStates = 1000;
  Open({.settings = {.completion = CompletionAction::kKeep, .retention = absl::Seconds(50)},
        .memory_budget = 2 << 20,
        .clock = clock_});
  std::string noise(32 << 10, 0);  // It does not compress.
  std::ranges::generate(noise, std::independent_bits_engine<std::mt19937, 7, unsigned>());
  for (uint64_t number = 1; number <= kStates; ++number) {
    ASSERT_OK(Put(*owner_, number, {.state = noise, .status = ExecutionStatus::kClosed}));
    clock_->Advance(absl::Seconds(1));
  }
  EXPECT_EQ(Must(store_->Count()), 49U);
  EXPECT_TRUE(Eventually([&] { return disk_->used_bytes() < kStates * noise.size() / 2; }))
      << disk_->used_bytes();
}

}  // namespace
}  // namespace dormouse::test
