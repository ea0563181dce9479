// What each call waits for, and what the store does when its disk is slow or failing.

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "tests/engine/store/fixture.h"

namespace dormouse::test {
namespace {

class Durable : public DiskFixture {
 protected:
  std::string StateAfterPowerCut(uint64_t number) {
    return std::string(Must(Must(OpenOn(disk_->AfterPowerCut(1))).Get(Id(number))).state.view());
  }
  // How many instances a host finds to claim on this disk.
  static size_t Runnable(const std::shared_ptr<SimulatedDisk>& disk) {
    Store store = Must(OpenOn(disk));
    return Must(Host(store).Claim({.max = 10})).size();
  }
};

TEST_F(Durable, ASaveAndEveryAnswerThatSawItWaitForTheSync) {
  Open();
  ASSERT_OK(Put(*owner_, 1, {.state = "old"}));
  ASSERT_OK(Put(*owner_, 2, {.state = "other", .add_keys = {"spare"}}));
  Lock lock = LockOf(1);
  Lock other = LockOf(2);
  ASSERT_OK(other.Save({.free_keys = {"spare"}}));  // Now the key's absence is in memory.

  Barrier sync(*disk_, Operation::kSync, ".log");
  Commit save = lock.SaveAsync({.state = "new",
                                .status = ExecutionStatus::kExecuting,
                                .add_keys = {"spare"},
                                .unlock = true});
  Pending<Instance> get = store_->GetAsync(Id(1));
  Pending<bool> runnable = owner_->WaitRunnableAsync(absl::ZeroDuration());
  Commit taken = other.SaveAsync({.add_keys = {"spare"}});
  Pending<std::vector<Loaded>> claim = owner_->ClaimAsync();
  Pending<Loaded> load = owner_->LoadAsync(Id(1));
  ASSERT_TRUE(sync.AwaitArrival());
  EXPECT_FALSE(save.ready() || get.ready() || runnable.ready() || taken.ready() || claim.ready() ||
               load.ready());
  EXPECT_EQ(StateAfterPowerCut(1), "old");

  sync.Open();
  EXPECT_OK(save.Wait());
  EXPECT_EQ(StateAfterPowerCut(1), "new");
  EXPECT_EQ(Must(get.Wait()).state, "new");
  EXPECT_TRUE(Must(runnable.Wait()));
  EXPECT_ERROR(taken.Wait(), Error::kKeyTaken);
  EXPECT_ERROR(load.Wait(), Error::kLocked);
  EXPECT_EQ(Must(claim.Wait()).size(), 1U);
}

TEST_F(Durable, SoDoADuplicateARefreshAQueryAndTheListener) {
  const EventLog log;
  Open({.listener = log.Listener()});
  ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
  Lock lock = LockOf(1);
  const Outgoing message{.id = Id(1), .message_id = "once"};

  Barrier sync(*disk_, Operation::kSync, ".log");
  Pending<News> news = lock.RefreshAsync(kLongWait);
  Pending<bool> first = store_->PostAsync(message);
  Pending<bool> repeat = store_->PostAsync(message);
  Commit suspend = store_->ControlAsync(Action::kSuspend, Id(1));
  EXPECT_TRUE(StillWaits(suspend));
  Pending<uint64_t> count = store_->CountAsync({.suspended = true});
  Pending<Explanation> explanation = store_->ExplainAsync(Id(1));
  absl::SleepFor(absl::Milliseconds(150));  // Longer than the listener may take.
  EXPECT_FALSE(news.ready() || first.ready() || repeat.ready() || count.ready() ||
               explanation.ready());
  EXPECT_EQ(log.Count(EventKind::kSuspended), 0U);

  sync.Open();
  EXPECT_EQ(Must(news.Wait()).message_count, 1U);
  EXPECT_FALSE(Must(first.Wait()));
  EXPECT_TRUE(Must(repeat.Wait()));
  EXPECT_EQ(Must(count.Wait()), 1U);
  EXPECT_TRUE(log.Hears(EventKind::kSuspended));
}

TEST_F(Durable, LocksDoNotWaitForTheDiskButReachItByThemselves) {
  Open();
  ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
  Barrier sync(*disk_, Operation::kSync, ".log");
  EXPECT_OK(LockOf(1).Release());
  EXPECT_OK(owner_->Create(Id(2), "t"));
  const Lock held = LockOf(1);
  EXPECT_ERROR(owner_->Load(Id(1)), Error::kLocked);
  EXPECT_EQ(Runnable(disk_->AfterPowerCut(1)), 0U);
  sync.Open();
  EXPECT_TRUE(Eventually([&] { return Runnable(disk_->AfterPowerCut(1)) == 1; }));
}

TEST_F(Durable, AClaimIsWithTheKernelBeforeItReturns) {
  Open();
  ASSERT_OK(Put(*owner_, 1, {.state = "s", .set_timers = {{"t", absl::UnixEpoch()}}}));
  const Barrier sync(*disk_, Operation::kSync, ".log");
  const std::vector<Loaded> claimed = Must(owner_->Claim());
  Store after = Must(OpenOn(disk_->AfterProcessDeath()));
  EXPECT_THAT(Must(Host(after).Claim()).at(0).reasons,
              testing::ElementsAre(Reason::kRecovered, Reason::kTimer));
}

TEST_F(Durable, ProcessDurabilityAcknowledgesAWriteAndSyncsLater) {
  Open({.durability = Durability::kProcess});
  Barrier sync(*disk_, Operation::kSync, ".log");
  ASSERT_OK(Put(*owner_, 1, {.state = "s", .status = ExecutionStatus::kExecuting}));
  EXPECT_EQ(Runnable(disk_->AfterProcessDeath()), 1U);
  EXPECT_EQ(Runnable(disk_->AfterPowerCut(1)), 0U);
  sync.Open();
  EXPECT_TRUE(Eventually([&] { return Runnable(disk_->AfterPowerCut(1)) == 1; }));
}

TEST_F(Durable, AsynchronousCallsNeverTouchTheDiskOnTheCallersThread) {
  Open();
  ASSERT_OK(Put(*owner_, 1, {.state = "s", .status = ExecutionStatus::kExecuting}));
  ASSERT_OK(Put(*owner_, 2, {.state = "s", .add_keys = {"k"}}));
  Open();  // Nothing is in memory, and the journal is too small for the save below.
  std::atomic<int> touches = 0;
  disk_->SetHook([&, caller = std::this_thread::get_id()](Operation, const std::string&) {
    touches += std::this_thread::get_id() == caller ? 1 : 0;
    return absl::OkStatus();
  });
  EXPECT_EQ(Must(owner_->ClaimAsync().Wait()).size(), 1U);
  Loaded loaded = Must(owner_->LoadByKeyAsync("k").Wait());
  Commit large = loaded.lock.SaveAsync({.state = std::string(3 << 20, 'x')});
  Commit last = loaded.lock.SaveAsync({.state = "last", .add_keys = {"new"}, .unlock = true});
  EXPECT_EQ(Must(store_->GetAsync(Id(2)).Wait()).state, "last");
  EXPECT_OK(large.Wait());
  EXPECT_OK(last.Wait());
  EXPECT_EQ(touches, 0);
  disk_->SetHook(nullptr);
  Close();  // A thread of the store may still be inside the hook.
}

TEST_F(Durable, AFailedSyncIsOfUnknownOutcomeAndTheStoreRecoversByItself) {
  for (const char* suffix : {".log", ".sst"}) {
    SCOPED_TRACE(suffix);
    disk_ = std::make_shared<SimulatedDisk>();
    Open({.memory_budget = 64 << 10});
    ASSERT_OK(Put(*owner_, 1, {.state = "0"}));
    Lock lock = LockOf(1);
    // The journal's failure must meet a save, and not the background's sync of the lock.
    disk_->SetHook([suffix, saver = std::this_thread::get_id(),
                    failed = std::make_shared<std::atomic<bool>>()](Operation operation,
                                                                    const std::string& path) {
      const bool fail = operation == Operation::kSync && path.ends_with(suffix) &&
                        (path.ends_with(".sst") || std::this_thread::get_id() == saver) &&
                        !failed->exchange(true);
      return fail ? MakeError(Error::kIoError, "EIO") : absl::OkStatus();
    });
    size_t acknowledged = 1;
    absl::Status status;
    while ((status = lock.Save({.state = std::string(acknowledged + 1000, 'x')})).ok()) {
      acknowledged += 1000;
    }
    if (suffix == std::string(".log")) {
      EXPECT_ERROR(status, Error::kOutcomeUnknown, "EIO");
    }

    ASSERT_TRUE(Eventually([&] { return ErrorOf(owner_->Renew()) == Error::kLeaseExpired; }));
    owner_.emplace(Host(*store_));
    const std::vector<Loaded> claimed = Must(owner_->Claim());
    ASSERT_EQ(claimed.size(), 1U);
    EXPECT_GT(claimed[0].fence, lock.fence());
    EXPECT_THAT(claimed[0].state.size(), testing::AnyOf(acknowledged, acknowledged + 1000));
    EXPECT_EQ(StateAfterPowerCut(1), claimed[0].state.view());
  }
}

TEST_F(Durable, WhenWriteBackStallsCallsAreBusyAndNothingPilesUp) {
  constexpr size_t kBudget = 1 << 20;
  const Bytes state = std::string(10'000, 'x');
  Open({.memory_budget = kBudget, .busy_timeout = absl::Milliseconds(20), .clock = clock_});
  owner_ = Must(store_->Register({.machine = "m", .auto_renew = false}));
  ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
  Lock lock = LockOf(1);
  Barrier flush(*disk_, Operation::kSync, ".sst");
  const uint64_t saved = SaveUntilStalled(flush, state);
  const uint64_t busy_before = Must(store_->Stats()).busy_answers;
  EXPECT_ERROR(Put(*owner_, saved + 1, {.state = state}), Error::kBusy);
  EXPECT_LT(saved * state.size(), kBudget);
  EXPECT_ERROR(lock.SaveAsync({.state = "later", .unlock = true}).Wait(), Error::kBusy);
  EXPECT_OK(store_->Get(Id(saved)));
  for (int renewal = 0; renewal < 10; ++renewal) {
    clock_->Advance(absl::Seconds(30));
    EXPECT_OK(owner_->Renew());
  }
  const Stats stalled = Must(store_->Stats());
  EXPECT_GE(stalled.pressure, 1);
  EXPECT_EQ(stalled.busy_answers, busy_before + 2);
  EXPECT_GT(stalled.write_back_lag, absl::ZeroDuration());
  flush.Open();
  EXPECT_TRUE(Eventually([&] { return lock.Save({.state = "later"}).ok(); }));
  EXPECT_EQ(Must(store_->Stats()).lost_leases, 0U);
}

}  // namespace
}  // namespace dormouse::test
