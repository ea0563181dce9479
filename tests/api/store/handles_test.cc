// The lives of Store, Owner, Lock and Pending, and where callbacks run.

#include <poll.h>

#include <atomic>
#include <future>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "tests/api/store/fixture.h"

namespace dormouse::test {
namespace {

using Handles = StoreFixture;

TEST_F(Handles, ALockReleasesItself) {
  {
    const Lock lock = Hold(owner_, Id(1));
    EXPECT_EQ(lock.id(), Id(1));
    EXPECT_TRUE(IsLocked(Id(1)));
  }
  EXPECT_TRUE(Must(owner_.Load(Id(1))).reasons.empty()) << "released, not lost";
}

TEST_F(Handles, MovingALockHandsItOn) {
  std::optional<Lock> from = Hold(owner_, Id(1));
  const Fence fence = from->fence();
  Lock to = std::move(*from);
  EXPECT_ERROR(from->Save({}), Error::kInvalid);
  from.reset();
  EXPECT_EQ(to.fence(), fence);
  EXPECT_OK(to.Save({}));
}

TEST_F(Handles, AssigningToALockReleasesWhatItHeld) {
  Lock lock = Hold(owner_, Id(1));
  lock = Hold(owner_, Id(2));
  EXPECT_FALSE(IsLocked(Id(1)));
  EXPECT_TRUE(IsLocked(Id(2)));
}

TEST_F(Handles, AnEmptyLockIsInvalid) {
  EXPECT_ERROR(Lock().Save({}), Error::kInvalid);
  EXPECT_ERROR(Lock().SaveAsync({}).Wait(), Error::kInvalid);
}

TEST_F(Handles, ASupersededLockLeavesItsSuccessorAlone) {
  Lock old = Hold(owner_, Id(1));
  ASSERT_OK(store_.Control(Action::kUnlock, Id(1)));
  Loaded successor = Must(owner_.Load(Id(1)));
  EXPECT_GT(successor.lock.fence(), old.fence());
  EXPECT_ERROR(old.Save({.state = "late"}), Error::kLockLost);
  old = Lock();
  EXPECT_OK(successor.lock.Save({}));
}

TEST_F(Handles, ARefusedUnlockingSaveKeepsTheLockForTheDestructor) {
  ASSERT_OK(Hold(owner_, Id(1)).Save({.add_keys = {"taken"}}));
  Reopen({.clock = clock_});  // The key must now be read from disk, so its refusal comes later.
  Lock lock = Hold(owner_, Id(2));
  EXPECT_ERROR(lock.SaveAsync({.add_keys = {"taken"}, .unlock = true}).Wait(), Error::kKeyTaken,
               Id(1).ToString());
  EXPECT_ERROR(lock.SaveAsync({.type = "", .unlock = true}).Wait(), Error::kInvalid);
  EXPECT_ERROR(lock.Save({.free_keys = {"absent"}, .unlock = true}), Error::kKeyNotFound);
  EXPECT_TRUE(IsLocked(Id(2)));
  lock = Lock();
  EXPECT_FALSE(IsLocked(Id(2)));
}

TEST_F(Handles, DestroyingALockDoesNotOvertakeItsSaves) {
  Commit commit = Hold(owner_, Id(1)).SaveAsync({.state = "second", .add_keys = {"unread"}});
  EXPECT_OK(commit.Wait());
  EXPECT_EQ(Get(Id(1)).state.view(), "second");
  EXPECT_FALSE(IsLocked(Id(1)));
}

TEST_F(Handles, ALoadSharesTheBufferThatWasSaved) {
  const Bytes state = std::string(4096, 's');
  ASSERT_OK(Hold(owner_, Id(1)).Save({.state = state, .unlock = true}));
  EXPECT_EQ(static_cast<const void*>(Must(owner_.Load(Id(1))).state.data()), state.data());
}

TEST_F(Handles, AnOwnerUnregistersItselfAndReleasesItsLocks) {
  std::optional<Owner> owner = Register("web-2");
  Lock lock = Hold(*owner, Id(1));
  owner.reset();
  EXPECT_ERROR(lock.Save({}), Error::kLeaseExpired);
  EXPECT_TRUE(Must(owner_.Load(Id(1))).reasons.empty()) << "released, not lost";
}

TEST_F(Handles, AssigningToAnOwnerEndsTheOneItWas) {
  std::optional<Owner> from = Register("web-2");
  Lock ended = Hold(owner_, Id(1));
  Lock kept = Hold(*from, Id(2));
  owner_ = std::move(*from);
  EXPECT_ERROR(from->Renew(), Error::kInvalid);
  from.reset();
  EXPECT_ERROR(ended.Save({}), Error::kLeaseExpired);
  EXPECT_OK(kept.Save({}));
}

TEST_F(Handles, AssigningToAStoreClosesTheOneItWas) {
  store_ = Must(Store::Open(scratch_ / "other"));
  EXPECT_ERROR(owner_.Renew(), Error::kClosed);
  EXPECT_OK(Store::Open(path_));
}

TEST_F(Handles, OutliveTheStore) {
  Lock lock = Hold(owner_, Id(1));
  Commit commit = lock.SaveAsync({.state = "last"});
  {
    const Store destroyed = std::move(store_);
  }
  EXPECT_OK(commit.Wait());
  EXPECT_ERROR(lock.Save({}), Error::kClosed);
  EXPECT_ERROR(owner_.LoadAsync(Id(1)).Wait(), Error::kClosed);

  Reopen({});
  const Loaded loaded = Must(owner_.Load(Id(1)));
  EXPECT_EQ(loaded.state.view(), "last");
  EXPECT_TRUE(loaded.reasons.empty()) << "released, not lost";
}

TEST_F(Handles, ClosingTwiceIsHarmless) {
  EXPECT_OK(store_.Close());
  EXPECT_OK(store_.Close());
  EXPECT_ERROR(store_.Get(Id(1)), Error::kClosed);
}

using Async = StoreFixture;

TEST_F(Async, EachCallHasATwin) {
  Owner owner = Must(store_.RegisterAsync({.machine = "web-2", .types = {"order"}}).Wait());
  Loaded made = Must(owner.CreateAsync(Id(1), "order").Wait());
  EXPECT_OK(made.lock.SaveAsync({.state = "s", .add_keys = {"k"}}).Wait());
  EXPECT_OK(made.lock.ReleaseAsync("oops").Wait());
  EXPECT_EQ(Must(owner.LoadAsync(Id(1)).Wait()).last_error, "oops");
  EXPECT_EQ(Must(owner.LoadByKeyAsync("k").Wait()).id, Id(1));
  const Loaded held = Must(owner.LoadOrCreateAsync("k", {Id(2), "order"}).Wait());
  EXPECT_OK(store_.ControlAsync(Action::kUnlock, held.id).Wait());
  EXPECT_EQ(Must(store_.GetAsync(Id(1)).Wait()).locked_by, std::nullopt);
  EXPECT_TRUE(Must(owner.WaitRunnableAsync(absl::ZeroDuration()).Wait()));
  EXPECT_EQ(Must(owner.ClaimAsync().Wait()).size(), 1U);
  EXPECT_OK(owner.RenewAsync().Wait());
  EXPECT_OK(owner.UnregisterAsync().Wait());
  EXPECT_ERROR(owner.Renew(), Error::kLeaseExpired);
}

TEST_F(Async, SoHasEachCallThatNeedsNoOwner) {
  Lock lock = Hold(owner_, Id(1));
  EXPECT_FALSE(Must(store_.PostAsync({.id = Id(1), .payload = "hello"}).Wait()));
  EXPECT_EQ(Must(lock.RefreshAsync().Wait()).message_count, 1U);
  ASSERT_OK(lock.Save({.send = {{.id = Id(2)}, {.id = Id(3)}}}));
  EXPECT_OK(lock.ReleaseUnstartedAsync().Wait());
  const DeadLetterListing dead = Must(store_.DeadLettersAsync().Wait());
  EXPECT_OK(store_.RepostAsync(dead.messages.at(0).number, Id(1)).Wait());
  EXPECT_EQ(Must(store_.PurgeAsync({}).Wait()).dead_letters, 1U);
  EXPECT_EQ(Must(store_.ListAsync({}).Wait()).instances.at(0).message_count, 2U);
  EXPECT_EQ(Must(Must(store_.TakeSnapshotAsync().Wait()).CountAsync().Wait()), 1U);
  EXPECT_TRUE(Must(store_.ExplainAsync(Id(1)).Wait()).runnable);
  EXPECT_TRUE(Must(store_.ActivatableAsync().Wait()).empty());
  EXPECT_EQ(Must(store_.StatsAsync().Wait()).instances, 1U);
}

// Each closing adds table files, and an opening leaves all but a few of them unopened.
TEST_F(Async, ALoadByKeyFindsWhatIsInATableThatIsNotOpen) {
  for (uint64_t number = 1; number <= 3; ++number) {
    ASSERT_OK(Hold(owner_, Id(number)).Save({.add_keys = {std::to_string(number)}}));
    Reopen({});
  }
  EXPECT_ERROR(owner_.LoadByKeyAsync("2.5").Wait(), Error::kKeyNotFound);
  for (uint64_t number = 1; number <= 3; ++number) {
    const Loaded loaded = Must(owner_.LoadByKeyAsync(std::to_string(number)).Wait());
    EXPECT_EQ(loaded.id, Id(number));
    EXPECT_EQ(loaded.state.view(), "first");
  }
}

TEST_F(Async, AValueIsHandedOverOnceAndACommitRepeats) {
  Pending<Loaded> pending = owner_.CreateAsync(Id(1), "order");
  Loaded loaded = Must(pending.Wait());
  EXPECT_TRUE(pending.ready());
  EXPECT_ERROR(pending.Wait(), Error::kInvalid);

  Commit commit = loaded.lock.SaveAsync({.free_keys = {"absent"}});
  EXPECT_ERROR(commit.Wait(), Error::kKeyNotFound);
  EXPECT_ERROR(commit.Wait(), Error::kKeyNotFound);
}

TEST_F(Async, ACommitCompletesThoughNobodyWaits) {
  Lock lock = Hold(owner_, Id(1));
  Commit commit = lock.SaveAsync({.state = "second"});
  while (!commit.ready()) std::this_thread::yield();
  EXPECT_OK(commit.Wait());
}

TEST_F(Async, DroppedSavesStillHappenInOrder) {
  Lock lock = Hold(owner_, Id(1));
  for (int i = 1; i <= 100; ++i) static_cast<void>(lock.SaveAsync({.state = std::to_string(i)}));
  EXPECT_EQ(Get(Id(1)).state.view(), "100");
}

TEST_F(Async, ADroppedLoadGivesItsLockBack) {
  Lock lock = Hold(owner_, Id(1));
  const LoadOptions queue{.locked_action = LockedAction::kWait, .timeout = kLongWait};
  static_cast<void>(owner_.LoadAsync(Id(1), queue));
  Pending<Loaded> behind = owner_.LoadAsync(Id(1), queue);
  ASSERT_OK(lock.Release());
  EXPECT_OK(behind.Wait());
}

TEST_F(Async, ACallbackRunsOnAnotherThreadEvenIfTheAnswerIsThere) {
  Pending<Instance> pending = store_.GetAsync(Id(1));
  while (!pending.ready()) std::this_thread::yield();
  std::promise<std::thread::id> ran;
  std::move(pending).Then([&](const absl::StatusOr<Instance>& result) {
    EXPECT_ERROR(result, Error::kNotFound);
    ran.set_value(std::this_thread::get_id());
  });
  EXPECT_NE(ran.get_future().get(), std::this_thread::get_id());
  EXPECT_OK(store_.Close());
}

TEST_F(Async, ACallbackMayBlockOnTheStore) {
  std::promise<absl::Status> saved;
  owner_.CreateAsync(Id(1), "order").Then([&](absl::StatusOr<Loaded> loaded) {
    Lock lock = Must(std::move(loaded)).lock;
    EXPECT_OK(lock.SaveAsync({.state = "first"}).Wait());
    saved.set_value(lock.Save({.state = "second"}));
  });
  EXPECT_OK(saved.get_future().get());
  EXPECT_EQ(Get(Id(1)).state.view(), "second");
  EXPECT_OK(store_.Close());
}

TEST_F(Async, ACallbackMayCloseOrDestroyTheStore) {
  for (const bool destroy : {false, true}) {
    Reopen({});
    std::promise<void> done;
    const std::future<void> finished = done.get_future();
    Pending<bool> waiting = owner_.WaitRunnableAsync(kLongWait);
    owner_.RenewAsync().Then([&, done = std::move(done)](const absl::Status& /*status*/) mutable {
      if (destroy) {
        const Store destroyed = std::move(store_);
      } else {
        EXPECT_OK(store_.Close());
      }
      done.set_value();
    });
    finished.wait();
    EXPECT_ERROR(waiting.Wait(), Error::kClosed);
  }
}

TEST_F(Async, CallbacksRunOneAtATimeAndCloseRunsThemAll) {
  Lock lock = Hold(owner_, Id(1));
  std::atomic<int> running = 0;
  int ran = 0;
  for (int i = 0; i < 200; ++i) {
    lock.SaveAsync({}).Then([&](const absl::Status& status) {
      EXPECT_OK(status);
      EXPECT_EQ(++running, 1);
      std::this_thread::yield();
      ++ran;
      --running;
    });
  }
  EXPECT_OK(store_.Close());
  EXPECT_EQ(ran, 200);
}

TEST_F(Async, AfterCloseACallbackRunsAtOnce) {
  ASSERT_OK(store_.Close());
  absl::Status seen;
  owner_.RenewAsync().Then([&](const absl::Status& status) { seen = status; });
  EXPECT_ERROR(seen, Error::kClosed);
}

class Polled : public StoreFixture {
 protected:
  Polled() { Reopen({.polled = true, .clock = clock_}); }

  bool Readable(absl::Duration wait) {
    pollfd watched{.fd = store_.descriptor(), .events = POLLIN, .revents = 0};
    return poll(&watched, 1, static_cast<int>(absl::ToInt64Milliseconds(wait))) == 1;
  }
};

TEST_F(Polled, CallbacksRunOnlyInPollOnItsThread) {
  Lock lock = Hold(owner_, Id(1));
  EXPECT_FALSE(Readable(absl::ZeroDuration()));
  std::optional<std::thread::id> ran;
  lock.SaveAsync({.state = "second"}).Then([&](const absl::Status& status) {
    EXPECT_OK(status);
    ran = std::this_thread::get_id();
  });
  ASSERT_TRUE(Readable(kLongWait));
  EXPECT_FALSE(ran.has_value());
  EXPECT_EQ(store_.Poll(), 1U);
  EXPECT_EQ(ran, std::this_thread::get_id());
  EXPECT_FALSE(Readable(absl::ZeroDuration()));
  EXPECT_EQ(store_.Poll(), 0U);
}

TEST_F(Polled, APendingClaimSignalsRunnableWork) {
  Sleep(Id(1), kStart + absl::Hours(1));
  std::vector<Loaded> claimed;
  owner_.ClaimAsync({.wait = absl::InfiniteDuration()})
      .Then([&](absl::StatusOr<std::vector<Loaded>> result) { claimed = Must(std::move(result)); });
  EXPECT_FALSE(Readable(kShortWait));
  clock_->Advance(absl::Hours(1));
  ASSERT_TRUE(Readable(kLongWait));
  EXPECT_EQ(store_.Poll(), 1U);
  EXPECT_EQ(claimed.size(), 1U);
}

TEST_F(Polled, WaitNeedsNoPollAndCloseRunsWhatIsLeft) {
  Lock lock = Hold(owner_, Id(1));
  EXPECT_OK(lock.SaveAsync({}).Wait());
  bool ran = false;
  lock.SaveAsync({}).Then([&](const absl::Status& status) { ran = status.ok(); });
  EXPECT_OK(store_.Close());
  EXPECT_TRUE(ran);
}

}  // namespace
}  // namespace dormouse::test
