// Hosts that crash, and disks that fail at the worst moment.

#include <atomic>
#include <functional>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "tests/engine/store/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;

// Lets `skip` of the operations that `counts` picks go by, and fails the next.
class Fault {
 public:
  Fault(SimulatedDisk& disk, int skip, bool (*counts)(Operation, const std::string&))
      : left_(std::make_shared<std::atomic<int>>(skip)) {
    disk.SetHook([counts, left = left_](Operation operation, const std::string& path) {
      const bool fail = counts(operation, path) && (*left)-- == 0;
      return fail ? MakeError(Error::kIoError, "EIO on " + path) : absl::OkStatus();
    });
  }
  bool fired() const { return *left_ < 0; }

 private:
  const std::shared_ptr<std::atomic<int>> left_;
};

bool IsJournalSync(Operation operation, const std::string& path) {
  return operation == Operation::kSync && path.ends_with(".log");
}
// Only the journal's, as RocksDB sleeps for a second after each write of its own that fails.
bool IsJournalWrite(Operation operation, const std::string& path) {
  return (operation == Operation::kWrite && path.ends_with(".log")) ||
         IsJournalSync(operation, path);
}

class Crashes : public DiskFixture {
 protected:
  Crashes() { Open({.clock = clock_}); }

  // The host dies, and another opens what it left.
  void Crash() {
    disk_ = disk_->AfterProcessDeath();
    Open({.clock = clock_});
  }
  void CutPower() {
    disk_ = disk_->AfterPowerCut(1);
    Open({.clock = clock_});
  }
};

TEST_F(Crashes, ADeadHostsWorkRunsAtOnceThoughItsLeaseHadTimeLeft) {
  ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
  Lock stale = LockOf(1);
  ASSERT_OK(stale.Save({}));
  CutPower();
  const Loaded woken = Only(owner_->Claim());
  EXPECT_THAT(woken.reasons, ElementsAre(Reason::kRecovered));
  EXPECT_GT(woken.fence, stale.fence());
  EXPECT_ERROR(stale.Save({}), Error::kClosed);
  EXPECT_EQ(Must(store_->Stats()).lost_leases, 1U);
}

TEST_F(Crashes, OnlyATimerThatNoSaveClearedComesBack) {
  PutMany(*owner_, 1, 3, Overdue);
  ASSERT_OK(LockOf(1).Save({.clear_timers = {"t"}, .unlock = true}));
  std::vector<Loaded> woken = Must(owner_->Claim({.max = 10}));
  ASSERT_OK(woken.at(0).lock.Save({.clear_timers = {"t"}, .unlock = true}));
  CutPower();
  const Loaded again = Only(owner_->Claim({.max = 10}));
  EXPECT_EQ(again.id, Id(3));
  EXPECT_THAT(again.due_timers, ElementsAre("t"));
}

TEST_F(Crashes, TheLastMessagesOfADeletedInstanceAreDeliveredOrDeadLetters) {
  ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
  ASSERT_OK(Put(*owner_, 2,
                {.status = ExecutionStatus::kClosed,
                 .send = {{.id = Id(1), .payload = "done"}, {.id = Id(9), .payload = "astray"}}}));
  CutPower();
  EXPECT_ERROR(store_->Get(Id(2)), Error::kNotFound);
  EXPECT_EQ(Only(owner_->Claim()).messages.at(0).payload, "done");
  EXPECT_EQ(Must(store_->DeadLetters()).messages.at(0).payload, "astray");
}

TEST_F(Crashes, AStartThatDiedBeforeItsFirstSaveCanBeExplainedRetriedOrRemoved) {
  const Loaded retried = Must(owner_->LoadOrCreate("a", {Id(1), "t"}));
  const Loaded abandoned = Must(owner_->LoadOrCreate("b", {Id(2), "t"}));
  ASSERT_OK(Put(*owner_, 3, {.state = "this takes them to the disk"}));
  CutPower();
  const std::vector<Event> events = Must(store_->Explain(Id(1))).events;
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(events[1].kind, EventKind::kLockLost);
  EXPECT_EQ(events[1].cause, Cause::kProcessDied);

  EXPECT_OK(Must(owner_->LoadOrCreate("a", {Id(4), "t"})).lock.Save({.state = "started"}));
  const Listing stubs = Must(store_->List({.initialized = false}));
  ASSERT_EQ(stubs.instances.size(), 1U);
  EXPECT_EQ(stubs.instances[0].id, Id(2));
  EXPECT_EQ(Must(store_->Purge({})).instances, 1U);
  EXPECT_ERROR(owner_->LoadByKey("b"), Error::kKeyNotFound);
}

TEST_F(Crashes, AnInstanceThatKillsItsHostIsQuarantinedAndItsBatchIsNot) {
  Open({.settings = {.max_attempts = 4}, .clock = clock_});
  PutMany(*owner_, 1, 3, Overdue);
  int crashes = 0;
  for (int round = 0; round < 20; ++round) {
    for (Loaded& woken : Must(owner_->Claim({.max = 10}))) {
      if (woken.id == Id(1)) {
        ++crashes;
        Crash();
        break;
      }
      ASSERT_OK(woken.lock.Save({.status = ExecutionStatus::kClosed}));
    }
    clock_->Advance(absl::Seconds(1));
  }
  EXPECT_EQ(crashes, 4);
  EXPECT_EQ(Must(store_->Get(Id(1))).suspension_reason, "quarantined");
  EXPECT_EQ(Must(store_->Count()), 1U);
}

TEST_F(Crashes, AFailedWriteWhileTakingBackLocksLeavesNoneBehind) {
  constexpr size_t kLocks = 250;
  PutMany(*owner_, 1, kLocks, [](uint64_t /*number*/) { return Changes{.state = "s"}; });
  std::vector<Lock> locks;
  while (locks.size() < kLocks) locks.push_back(LockOf(locks.size() + 1));
  ASSERT_OK(locks.back().Save({}));
  const auto crashed = disk_->AfterPowerCut(1);

  int failures = 0;
  for (;; ++failures) {
    disk_ = crashed->AfterProcessDeath();
    const Fault fault(*disk_, failures, IsJournalWrite);
    // A failure may show in any of these, or in none.
    if (absl::StatusOr<Store> store = OpenOn(disk_); store.ok()) {
      store->Activatable().IgnoreError();
      store->Close().IgnoreError();
    }
    if (!fault.fired()) break;
    CutPower();
    ASSERT_EQ(Must(owner_->Claim({.max = 1000})).size(), kLocks) << failures;
  }
  EXPECT_GE(failures, 2);
}

TEST_F(Crashes, StateKeysAndTimersChangeTogetherWhicheverWriteFails) {
  ASSERT_OK(
      Put(*owner_, 1, {.state = "old", .set_timers = {{"old", kStart}}, .add_keys = {"old"}}));
  Close();
  const auto before = disk_;

  int failures = 0;
  for (;; ++failures) {
    disk_ = before->AfterProcessDeath();
    Open({.clock = clock_});
    Lock lock = LockOf(1);
    const Fault fault(*disk_, failures, IsJournalWrite);
    const absl::Status saved = lock.Save({.state = "new",
                                          .set_timers = {{"new", kStart - kTick}},
                                          .clear_timers = {"old"},
                                          .add_keys = {"new"},
                                          .free_keys = {"old"}});
    store_->Close().IgnoreError();
    if (!fault.fired()) break;

    SCOPED_TRACE(failures);
    disk_ = disk_->AfterPowerCut(failures);
    Open({.clock = clock_});
    const std::string side(Must(store_->Get(Id(1))).state.view());
    EXPECT_TRUE(side == "new" || !saved.ok());
    EXPECT_THAT(Only(owner_->Claim({.max = 10})).due_timers, ElementsAre(side));
    EXPECT_THAT(Must(owner_->LoadByKey(side)).keys, ElementsAre(side));
    EXPECT_ERROR(owner_->LoadByKey(side == "new" ? "old" : "new"), Error::kKeyNotFound);
  }
  EXPECT_GE(failures, 2);
}

using Faults = DiskFixture;

TEST_F(Faults, ARecoveryEndsWaitsAndSnapshotsButDoesNotLookLikeAClose) {
  const EventLog log;
  Open({.listener = log.Listener()});
  ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
  Snapshot snapshot = Must(store_->TakeSnapshot());
  auto claim = owner_->ClaimAsync({.wait = absl::InfiniteDuration()});
  EXPECT_TRUE(StillWaits(claim));
  const Fault fault(*disk_, 0, IsJournalSync);
  EXPECT_ERROR(store_->Control(Action::kSuspend, Id(1)), Error::kOutcomeUnknown);
  EXPECT_THAT(ErrorOf(claim.Wait().status()), AnyOf(Error::kBusy, Error::kLeaseExpired));

  ASSERT_TRUE(Eventually([&] { return ErrorOf(owner_->Renew()) == Error::kLeaseExpired; }));
  EXPECT_EQ(Must(store_->Stats()).recoveries, 1U);
  EXPECT_TRUE(log.Hears(EventKind::kMissed));
  const Snapshot later = Must(store_->TakeSnapshot());
  EXPECT_ERROR(snapshot.Count(), Error::kInvalid);
}

TEST_F(Faults, ReleasesWithLargeErrorsOnADiskWithNoRoomAtAllBringNothingDown) {
  constexpr uint64_t kLocks = 100;
  Open({.clock = clock_});
  PutMany(*owner_, 1, kLocks + 1, Overdue);
  std::vector<Loaded> held = Must(owner_->Claim({.max = kLocks}));
  ASSERT_EQ(held.size(), kLocks);
  disk_->SetCapacity(0);
  for (Loaded& loaded : held) EXPECT_OK(loaded.lock.Release(std::string(64 << 10, 'e')));
  absl::SleepFor(absl::Milliseconds(150));  // The journal now tries to write them.
  EXPECT_OK(owner_->Renew());
  EXPECT_OK(store_->Get(Id(kLocks + 1)));

  disk_->SetCapacity(1 << 30);
  EXPECT_TRUE(Eventually([&] { return store_->Post({.id = Id(1)}).ok(); }));
  EXPECT_EQ(Must(store_->Stats()).recoveries, 0U);
  EXPECT_EQ(Must(Must(OpenOn(disk_->AfterPowerCut(1))).Stats()).instances, kLocks + 1);
  EXPECT_EQ(Must(store_->Count({.locked = true})), 0U);
}

TEST_F(Faults, ADamagedStateFailsOneClaimAndItsInstanceCanStillBeEnded) {
  Open();
  PutMany(*owner_, 1, 3, [](uint64_t number) {
    Changes changes = Overdue(number);
    changes.state = std::string(20'000, static_cast<char>('0' + number));  // A block each.
    changes.add_keys = {std::to_string(number)};
    return changes;
  });
  Close();
  for (const auto& [path, contents] : ReadAll(*disk_)) {
    const size_t found = contents.find(std::string(20'000, '1'));
    if (!path.ends_with(".sst") || found == std::string::npos) continue;
    ASSERT_OK(Must(disk_->Open(path, io::OpenMode::kWrite))->Write(found + 100, "rot"));
  }
  Open({.clock = clock_});
  EXPECT_ERROR(owner_->Claim({.max = 10}), Error::kCorrupt, ".sst");
  const std::vector<Loaded> rest = Must(owner_->Claim({.max = 10}));
  EXPECT_EQ(rest.size(), 2U);
  EXPECT_TRUE(Must(owner_->Claim()).empty());

  EXPECT_ERROR(owner_->Load(Id(1)), Error::kCorrupt);
  EXPECT_OK(store_->Explain(Id(1)));
  EXPECT_OK(store_->Control(Action::kTerminate, Id(1)));
  EXPECT_OK(store_->Control(Action::kDelete, Id(1)));
  EXPECT_OK(Put(*owner_, 1, {.state = "afresh", .add_keys = {"1"}}));
}

TEST_F(Faults, ALockReleasesItselfThoughAReadFailsAtFirst) {
  Open();
  PutMany(*owner_, 1, 300, [](uint64_t /*number*/) {
    return Changes{.state = "s", .bookmarks = std::vector(4, std::string(1000, 'b'))};
  });
  Open({.memory_budget = 64 << 10});
  Lock lock = LockOf(1);
  // These push its record out of memory.
  for (uint64_t number = 2; number <= 300; ++number) ASSERT_OK(LockOf(number).Release());
  const Fault fault(*disk_, 0, IsTableRead);
  lock = Lock();
  ASSERT_TRUE(Eventually([&] { return fault.fired(); }));
  EXPECT_TRUE(Eventually([&] { return !Must(store_->Get(Id(1))).locked_by; }));
}

TEST_F(Faults, ARenewalDoesNotWaitBehindAnotherOwnersUnregistering) {
  Open();
  PutMany(*owner_, 1, 500, Overdue);
  Open();
  Owner leaving = Host(*store_);
  Barrier read(*disk_, Operation::kRead, ".sst");
  Pending<Loaded> load = leaving.LoadAsync(Id(1));
  ASSERT_TRUE(read.AwaitArrival());
  Commit left = leaving.UnregisterAsync();
  Commit renewed = owner_->RenewAsync();
  EXPECT_TRUE(Eventually([&] { return renewed.ready(); }));
  read.Open();
  EXPECT_OK(renewed.Wait());
  EXPECT_OK(load.Wait());
  EXPECT_OK(left.Wait());
}

TEST_F(Faults, WhicheverReadFailsInAPagedClaimNoTimerIsLostOrOutOfTurn) {
  std::vector<uint64_t> expected(200);
  std::iota(expected.begin(), expected.end(), 1);
  Open();
  PutMany(*owner_, 1, expected.size(), Overdue);
  Close();
  const auto before = disk_;

  int failures = 0;
  for (;; ++failures) {
    disk_ = before->AfterProcessDeath();
    Open({.memory_budget = 64 << 10, .clock = clock_});
    const Fault fault(*disk_, failures, IsTableRead);
    std::vector<uint64_t> claimed;
    std::vector<Lock> locks;
    for (int errors = 0; errors < 2;) {
      absl::StatusOr<std::vector<Loaded>> batch = owner_->Claim({.max = 50});
      if (!batch.ok()) {
        EXPECT_ERROR(batch, Error::kIoError, "EIO");
        ++errors;
        continue;
      }
      if (batch->empty()) break;
      for (Loaded& woken : *batch) {
        claimed.push_back(woken.id.low);
        locks.push_back(std::move(woken.lock));
      }
    }
    ASSERT_EQ(claimed, expected) << failures;
    if (!fault.fired()) break;
  }
  EXPECT_GT(failures, 10);
}

}  // namespace
}  // namespace dormouse::test
