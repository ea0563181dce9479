// Calls that wait: for a lock, or for something to run.

#include <future>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "tests/api/store/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::ElementsAre;

absl::Duration Monotonic() { return Clock::System()->Now().monotonic; }

using NoLockedAction = StoreFixture;

TEST_F(NoLockedAction, FailsAtOnceAndNamesTheHolder) {
  Owner holder = Must(store_.Register({.machine = "web-2", .address = "port-7"}));
  const Lock lock = Hold(holder, Id(1));
  const auto refused = owner_.Load(Id(1), {.timeout = absl::InfiniteDuration()});
  for (const char* part : {"web-2", "port-7", "2030-01-01"}) {
    EXPECT_ERROR(refused, Error::kLocked, part);
  }
}

// "web-2" holds instance 1, which has the key "k". `waiter_` has the locked action under test.
class Contended : public StoreFixture, public ::testing::WithParamInterface<LockedAction> {
 protected:
  Contended() { EXPECT_OK(lock_.Save({.add_keys = {"k"}})); }

  Owner RegisterWaiter(bool auto_renew) {
    return Must(store_.Register({.machine = "web-3",
                                 .locks = {.lock_renewal_period = absl::Seconds(1),
                                           .lock_grace = absl::ZeroDuration(),
                                           .locked_action = GetParam()},
                                 .auto_renew = auto_renew}));
  }
  static Pending<Loaded> StartLoad(Owner& owner) {
    Pending<Loaded> pending = owner.LoadAsync(Id(1), {.timeout = kLongWait});
    EXPECT_TRUE(StillWaits(pending));
    return pending;
  }

  Owner holder_ = RegisterMortal("web-2");
  Lock lock_ = Hold(holder_, Id(1));
  Owner waiter_ = RegisterWaiter(true);
};

INSTANTIATE_TEST_SUITE_P(LockedAction, Contended,
                         ::testing::Values(LockedAction::kBasic, LockedAction::kAggressive,
                                           LockedAction::kWait),
                         [](const auto& test) { return std::string(NameOf(test.param)); });

TEST_P(Contended, GivesLockedAtTheDeadlineAndNoSooner) {
  const absl::Duration start = Monotonic();
  EXPECT_ERROR(waiter_.Load(Id(1), {.timeout = kShortWait}), Error::kLocked, "web-2");
  EXPECT_GE(Monotonic() - start, kShortWait);
  ASSERT_OK(lock_.Release());
  EXPECT_FALSE(IsLocked(Id(1))) << "a call that has given up takes nothing";
}

TEST_P(Contended, ACallCanChooseItsOwnAction) {
  EXPECT_ERROR(waiter_.Load(Id(1), {.locked_action = LockedAction::kNone,
                                    .timeout = absl::InfiniteDuration()}),
               Error::kLocked);
  Pending<Loaded> pending =
      owner_.LoadAsync(Id(1), {.locked_action = GetParam(), .timeout = absl::InfiniteDuration()});
  ASSERT_OK(lock_.Release());
  EXPECT_OK(pending.Wait());
}

TEST_P(Contended, ABlockingLoadSucceedsAfterARelease) {
  auto load = std::async(std::launch::async, [this] { return waiter_.Load(Id(1)); });
  EXPECT_EQ(load.wait_for(absl::ToChronoMilliseconds(kShortWait)), std::future_status::timeout);
  ASSERT_OK(lock_.Release());
  EXPECT_EQ(Must(load.get()).locked_by, "web-3");
}

TEST_P(Contended, SeesTheSaveThatUnlocked) {
  Pending<Loaded> pending = StartLoad(waiter_);
  ASSERT_OK(lock_.Save({.state = "second"}));
  EXPECT_TRUE(StillWaits(pending));
  ASSERT_OK(lock_.Save({.state = "third", .unlock = true}));
  EXPECT_EQ(Must(pending.Wait()).state.view(), "third");
}

TEST_P(Contended, SucceedsWhenTheHolderLapses) {
  Pending<Loaded> pending = StartLoad(waiter_);
  clock_->Advance(absl::Minutes(1) - kTick);
  EXPECT_TRUE(StillWaits(pending));
  clock_->Advance(kTick);
  EXPECT_THAT(Must(pending.Wait()).reasons, ElementsAre(Reason::kRecovered));
}

TEST_P(Contended, SucceedsWhenTheHolderUnregisters) {
  Pending<Loaded> pending = StartLoad(waiter_);
  ASSERT_OK(holder_.Unregister());
  EXPECT_OK(pending.Wait());
}

TEST_P(Contended, SucceedsAfterAnOperatorsUnlock) {
  Pending<Loaded> pending = StartLoad(waiter_);
  ASSERT_OK(store_.Control(Action::kUnlock, Id(1)));
  EXPECT_THAT(Must(pending.Wait()).reasons, ElementsAre(Reason::kRecovered));
}

TEST_P(Contended, EveryWaiterHearsOfACompletion) {
  Pending<Loaded> first = StartLoad(waiter_);
  Pending<Loaded> second = StartLoad(waiter_);
  Pending<Loaded> by_key = waiter_.LoadByKeyAsync("k");
  ASSERT_OK(lock_.Save({.status = ExecutionStatus::kClosed}));
  EXPECT_ERROR(first.Wait(), Error::kNotFound);
  EXPECT_ERROR(second.Wait(), Error::kNotFound);
  EXPECT_ERROR(by_key.Wait(), Error::kKeyNotFound);
}

TEST_P(Contended, ALoadOrCreateCreatesIfTheKeyIsFreedMeanwhile) {
  Pending<Loaded> pending = waiter_.LoadOrCreateAsync("k", {Id(2), "order"});
  EXPECT_TRUE(StillWaits(pending));
  ASSERT_OK(lock_.Save({.free_keys = {"k"}, .unlock = true}));
  EXPECT_EQ(Must(pending.Wait()).id, Id(2));
}

TEST_P(Contended, ACreateWaitsToTakeOver) {
  Loaded stub = Must(holder_.Create(Id(2), "order"));
  Pending<Loaded> pending = waiter_.CreateAsync(Id(2), "refund");
  EXPECT_TRUE(StillWaits(pending));
  ASSERT_OK(stub.lock.Release());
  EXPECT_EQ(Must(pending.Wait()).type, "refund");
}

TEST_P(Contended, EndsWhenTheWaitersOwnLeaseLapses) {
  Owner mortal = RegisterWaiter(false);
  Pending<Loaded> doomed = mortal.LoadAsync(Id(1), {.timeout = absl::InfiniteDuration()});
  Pending<Loaded> behind = StartLoad(waiter_);
  clock_->Advance(absl::Seconds(1));
  EXPECT_ERROR(doomed.Wait(), Error::kLeaseExpired);
  ASSERT_OK(lock_.Release());
  EXPECT_OK(behind.Wait());
}

TEST_P(Contended, EndsWhenTheStoreCloses) {
  Pending<Loaded> pending = StartLoad(waiter_);
  ASSERT_OK(store_.Close());
  EXPECT_TRUE(pending.ready());
  EXPECT_ERROR(pending.Wait(), Error::kClosed);
}

class Queued : public StoreFixture {
 protected:
  Pending<Loaded> Join(absl::Duration timeout = kLongWait) {
    return owner_.LoadAsync(Id(1), {.locked_action = LockedAction::kWait, .timeout = timeout});
  }

  Lock lock_ = Hold(owner_, Id(1));
};

TEST_F(Queued, FirstComeFirstServed) {
  std::vector<Pending<Loaded>> queue;
  queue.reserve(8);
  while (queue.size() < 8) queue.push_back(Join());
  for (size_t turn = 0; turn < queue.size(); ++turn) {
    ASSERT_OK(lock_.Save({.state = std::to_string(turn), .unlock = true}));
    Loaded loaded = Must(queue[turn].Wait());
    EXPECT_EQ(loaded.state.view(), std::to_string(turn));
    lock_ = std::move(loaded.lock);
  }
}

TEST_F(Queued, OneThatGivesUpLeavesTheRestInOrder) {
  Pending<Loaded> first = Join();
  Pending<Loaded> impatient = Join(kShortWait);
  Pending<Loaded> last = Join();
  EXPECT_ERROR(impatient.Wait(), Error::kLocked);
  ASSERT_OK(lock_.Release());
  const Fence fence = Must(first.Wait()).fence;
  EXPECT_GT(Must(last.Wait()).fence, fence);
}

TEST_F(Queued, NoLaterLoadOrClaimJumpsTheQueue) {
  Pending<Loaded> pending = Join();
  Commit unlocked = lock_.SaveAsync({.status = ExecutionStatus::kExecuting, .unlock = true});
  EXPECT_ERROR(owner_.Load(Id(1)), Error::kLocked);
  EXPECT_TRUE(Must(owner_.Claim()).empty());
  EXPECT_OK(pending.Wait());
  EXPECT_OK(unlocked.Wait());
}

TEST_F(Queued, NorDoesOneWhenTheHolderUnregisters) {
  ASSERT_OK(lock_.Save({.status = ExecutionStatus::kExecuting, .unlock = true}));
  for (int round = 0; round < 40; ++round) {
    Owner holder = Register("web-2");
    const Loaded held = Must(holder.Load(Id(1), {.locked_action = LockedAction::kWait}));
    Pending<Loaded> pending = Join();
    Commit left = holder.UnregisterAsync();
    if (round % 2 == 0) {
      EXPECT_ERROR(owner_.Load(Id(1)), Error::kLocked);
    } else {
      EXPECT_TRUE(Must(owner_.Claim()).empty());
    }
    EXPECT_OK(pending.Wait());
    EXPECT_OK(left.Wait());
  }
}

class Waking : public StoreFixture {
 protected:
  // Starts a claim that must find nothing yet.
  static Pending<std::vector<Loaded>> StartClaim(Owner& owner) {
    auto pending = owner.ClaimAsync({.wait = kLongWait});
    EXPECT_TRUE(StillWaits(pending));
    return pending;
  }
};

TEST_F(Waking, WaitsRunOutInRealTime) {
  const absl::Duration start = Monotonic();
  EXPECT_TRUE(Must(owner_.Claim({.wait = kShortWait})).empty());
  EXPECT_FALSE(Must(owner_.WaitRunnable(kShortWait)));
  EXPECT_GE(Monotonic() - start, 2 * kShortWait);

  const auto pending = StartClaim(owner_);
  clock_->Advance(2 * kLongWait);
  EXPECT_TRUE(StillWaits(pending));
}

TEST_F(Waking, OnRealTimersAndNeverEarly) {
  const std::shared_ptr<Clock> clock = Clock::System();
  Reopen({.clock = clock});
  const absl::Time start = clock->Now().wall + absl::Milliseconds(50);
  const auto due = [&](int number) { return start + number * absl::Microseconds(7321); };
  for (int number = 1; number <= 20; ++number) Sleep(Id(number), due(number));
  for (int number = 1; number <= 20; ++number) {
    if (number % 2 == 0) {
      EXPECT_TRUE(Must(owner_.WaitRunnable(kLongWait)));
      EXPECT_GE(clock->Now().wall, due(number));
    }
    Loaded woken = Only(owner_.Claim({.wait = kLongWait}));
    EXPECT_GE(clock->Now().wall, due(number));
    EXPECT_EQ(woken.id, Id(number));
    EXPECT_OK(woken.lock.Save({.clear_timers = woken.due_timers, .unlock = true}));
  }
}

TEST_F(Waking, OnARealTimerSoonerThanTheOneAwaited) {
  Reopen({});
  Sleep(Id(1), absl::Now() + absl::Hours(1));
  auto pending = StartClaim(owner_);
  Sleep(Id(2), absl::Now() + kShortWait);
  EXPECT_EQ(Only(pending.Wait()).id, Id(2));
}

TEST_F(Waking, OnARealLapse) {
  Reopen({});
  ASSERT_OK(Hold(owner_, Id(1)).Release());
  const absl::Duration start = Monotonic();
  const absl::Duration half = absl::Milliseconds(250);
  Owner mortal = Must(store_.Register({.machine = "web-2",
                                       .locks = {.lock_renewal_period = half, .lock_grace = half},
                                       .auto_renew = false}));
  const Loaded held = Must(mortal.Load(Id(1)));
  EXPECT_THAT(Only(owner_.Claim({.wait = kLongWait})).reasons, ElementsAre(Reason::kRecovered));
  EXPECT_GE(Monotonic() - start, 2 * half);
}

TEST_F(Waking, OnASaveThatUnlocksARunnableInstance) {
  Lock lock = Hold(owner_, Id(1));
  auto pending = StartClaim(owner_);
  ASSERT_OK(lock.Save({.status = ExecutionStatus::kExecuting}));
  EXPECT_TRUE(StillWaits(pending));
  ASSERT_OK(lock.Save({.unlock = true}));
  EXPECT_THAT(Only(pending.Wait()).reasons, ElementsAre(Reason::kExecuting));
}

TEST_F(Waking, OnALapseByTheManualClock) {
  Owner mortal = RegisterMortal("web-2");
  const Lock lock = Hold(mortal, Id(1));
  auto pending = StartClaim(owner_);
  clock_->Set(kStart + absl::Hours(1));
  EXPECT_TRUE(StillWaits(pending)) << "a step of the wall clock changes no lease";
  clock_->Advance(absl::Minutes(1));
  EXPECT_THAT(Only(pending.Wait()).reasons, ElementsAre(Reason::kRecovered));
}

TEST_F(Waking, WhenTheManualClockReachesATimer) {
  const absl::Time due = kStart + absl::Hours(24 * 4000);
  Sleep(Id(1), due);
  auto pending = StartClaim(owner_);
  clock_->Set(due - kTick);
  EXPECT_TRUE(StillWaits(pending));
  clock_->Advance(kTick);
  EXPECT_THAT(Only(pending.Wait()).due_timers, ElementsAre("wake"));
}

TEST_F(Waking, EveryWaitRunnableAndNothingIsLocked) {
  Sleep(Id(1), kStart + absl::Hours(1));
  Pending<bool> first = owner_.WaitRunnableAsync(kLongWait);
  Pending<bool> second = owner_.WaitRunnableAsync(kLongWait);
  EXPECT_TRUE(StillWaits(first));
  clock_->Set(kStart + absl::Hours(1));
  EXPECT_TRUE(Must(first.Wait()));
  EXPECT_TRUE(Must(second.Wait()));
  EXPECT_FALSE(IsLocked(Id(1)));
}

TEST_F(Waking, OnlyAnOwnerThatServesIt) {
  Owner refunds = Must(store_.Register({.machine = "web-2", .types = {"refund"}}));
  Owner newer =
      Must(store_.Register({.machine = "web-3", .types = {"order"}, .versions = {"2.*"}}));
  const auto wrong_type = StartClaim(refunds);
  const auto wrong_version = StartClaim(newer);
  auto pending = StartClaim(owner_);
  Sleep(Id(1), kStart);
  EXPECT_EQ(Only(pending.Wait()).id, Id(1));
  EXPECT_TRUE(StillWaits(wrong_type));
  EXPECT_TRUE(StillWaits(wrong_version));
}

TEST_F(Waking, AsManyClaimsAsThereAreInstances) {
  Sleep(Id(1), kStart + kTick);
  Sleep(Id(2), kStart + kTick);
  auto first = StartClaim(owner_);
  auto second = StartClaim(owner_);
  clock_->Advance(kTick);
  const Loaded one = Only(first.Wait());
  EXPECT_NE(Only(second.Wait()).id, one.id);
}

TEST_F(Waking, EndsWithTheLeaseOrTheStore) {
  Owner lapsing = RegisterMortal("web-2");
  Owner leaving = Register("web-3");
  auto lapsed = lapsing.ClaimAsync({.wait = absl::InfiniteDuration()});
  auto left = leaving.WaitRunnableAsync(absl::InfiniteDuration());
  auto closed = owner_.ClaimAsync({.wait = absl::InfiniteDuration()});
  clock_->Advance(absl::Minutes(1));
  EXPECT_ERROR(lapsed.Wait(), Error::kLeaseExpired);
  ASSERT_OK(leaving.Unregister());
  EXPECT_ERROR(left.Wait(), Error::kLeaseExpired);
  ASSERT_OK(store_.Close());
  EXPECT_ERROR(closed.Wait(), Error::kClosed);
}

}  // namespace
}  // namespace dormouse::test
