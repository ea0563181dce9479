// A client whose answers are lost, whose connection breaks or whose server goes.

#include <future>

#include "tests/api/remote/fixture.h"
#include "tests/api/remote/relay.h"

namespace dormouse::test {
namespace {

class Recovering : public Served {
 protected:
  Relay relay_{scratch_ / "relay", path_ + "/socket"};
  Store client_ = Must(Connect(relay_.address()));
  Owner owner_ = Register(client_);
  Lock lock_ = Hold(owner_, kFirst);
};

TEST_F(Recovering, ASaveWhoseAnswerWasLostGetsItAndHasOneEffect) {
  const Lock recipient = Hold(owner_, kSecond);
  for (const bool restart : {false, true}) {
    const uint64_t before = Get(kSecond).message_count;
    relay_.Mute();
    Commit first = lock_.SaveAsync({.send = {{.id = kSecond}}});
    Commit last = lock_.SaveAsync({.send = {{.id = kSecond}}, .unlock = true});
    ASSERT_TRUE(Eventually([&] { return !Get(kFirst).locked_by; }));
    EXPECT_FALSE(first.ready());
    relay_.SetDown(true);
    relay_.Cut();
    if (restart) Restart();
    relay_.SetDown(false);
    EXPECT_OK(first.Wait());
    EXPECT_OK(last.Wait());
    EXPECT_EQ(Get(kSecond).message_count, before + 2);
    lock_ = Must(owner_.Load(kFirst)).lock;
  }
}

TEST_F(Recovering, AClaimWhoseAnswerWasLostLeavesNoLockOrAttemptBehind) {
  ASSERT_OK(Hold(owner_, kSecond).Save({.status = ExecutionStatus::kExecuting, .unlock = true}));
  relay_.Mute();
  auto claim = owner_.ClaimAsync();
  ASSERT_TRUE(Eventually([&] { return Get(kSecond).locked_by.has_value(); }));
  relay_.Cut();
  Loaded claimed = Only(claim.Wait());
  EXPECT_EQ(claimed.attempts, 1U);
  EXPECT_OK(claimed.lock.Save({}));
  EXPECT_OK(lock_.Save({})) << "the locks that it knew of are kept";
}

TEST_F(Recovering, AStreamThatTheServerThinksAliveTakesNoWorkFromItsSuccessor) {
  ASSERT_OK(lock_.Release());
  auto claim = owner_.ClaimAsync({.wait = absl::InfiniteDuration()});
  ASSERT_OK(owner_.Renew());
  relay_.Cut(/*one_side=*/true);
  ASSERT_TRUE(Eventually([&] { return owner_.Renew().ok(); }));
  ASSERT_OK(store_.Post({.id = kFirst}));
  ASSERT_TRUE(Eventually([&] { return claim.ready(); }));
  EXPECT_EQ(Only(claim.Wait()).id, kFirst);
}

TEST_F(Recovering, NewsThatWasLostIsToldAgainAndOnlyThat) {
  ASSERT_OK(store_.Post({.id = kFirst, .payload = "heard"}));
  ASSERT_EQ(Must(lock_.Refresh()).messages.size(), 1U);
  ASSERT_OK(store_.Post({.id = kFirst, .payload = "lost"}));
  relay_.Mute();
  Pending<News> news = lock_.RefreshAsync(kLongWait);
  Commit after = lock_.SaveAsync({.state = "after"});
  ASSERT_TRUE(Eventually([&] { return Get(kFirst).state == "after"; }));
  relay_.Cut();
  const std::vector<Message> messages = Must(news.Wait()).messages;
  ASSERT_EQ(messages.size(), 1U);
  EXPECT_EQ(messages[0].payload.view(), "lost");
  EXPECT_OK(after.Wait());
}

TEST_F(Recovering, OnlyWhatIsSafeIsRepeated) {
  relay_.Mute();
  Pending<bool> named = client_.PostAsync({.id = kFirst, .message_id = "m"});
  Pending<bool> nameless = client_.PostAsync({.id = kFirst});
  Commit control = client_.ControlAsync(Action::kCancel, kFirst);
  ASSERT_TRUE(Eventually([&] { return Get(kFirst).cancel_requested; }));
  relay_.Cut();
  EXPECT_OK(named.Wait());
  EXPECT_ERROR(nameless.Wait(), Error::kOutcomeUnknown, "not safe to repeat");
  EXPECT_ERROR(control.Wait(), Error::kOutcomeUnknown);
  EXPECT_EQ(Get(kFirst).message_count, 2U);
}

TEST_F(Recovering, AfterALapseALostSaveIsInDoubtAndANewOneIsRefused) {
  relay_.Mute();
  Commit lost = lock_.SaveAsync({.state = "in time"});
  ASSERT_TRUE(Eventually([&] { return Get(kFirst).state == "in time"; }));
  clock_->Advance(absl::Minutes(1));
  relay_.Cut();
  EXPECT_ERROR(lost.Wait(), Error::kOutcomeUnknown);
  EXPECT_ERROR(lock_.Save({.state = "stale"}), Error::kLeaseExpired);
  EXPECT_EQ(Get(kFirst).state.view(), "in time");
}

TEST_F(Recovering, AServerThatDrainsLeavesNoCallInDoubtAndWaitsGoOnAtTheNext) {
  Pending<News> news = lock_.RefreshAsync(absl::InfiniteDuration());
  const uint64_t cursor = Must(client_.Follow(0, absl::ZeroDuration())).cursor;
  Pending<Happenings> following = client_.FollowAsync(cursor, absl::InfiniteDuration());
  Lock recipient = Hold(owner_, kSecond);
  std::atomic<bool> restarting = true;
  auto posted = std::async(std::launch::async, [&] {
    uint64_t count = 0;
    for (; restarting; ++count) EXPECT_OK(client_.Post({.id = kSecond}));
    return count;
  });
  for (int round = 0; round < 3; ++round) {
    const uint64_t before = Get(kSecond).message_count;
    EXPECT_TRUE(Eventually([&] { return Get(kSecond).message_count > before + 5; }));
    Serve();
  }
  restarting = false;
  const uint64_t count = posted.get();
  EXPECT_EQ(Get(kSecond).message_count, count);
  EXPECT_OK(following.Wait());
  EXPECT_FALSE(news.ready());
  ASSERT_OK(store_.Post({.id = kFirst}));
  EXPECT_EQ(Must(news.Wait()).messages.size(), 1U);
}

TEST_F(Recovering, CallsGiveUpOnALostServerAndALockThatWasDroppedIsReleasedLater) {
  Store hasty = Must(Store::Connect(
      relay_.address(), {.connect_timeout = kLongWait, .busy_timeout = absl::ZeroDuration()}));
  Owner owner = Register(hasty);
  Lock lock = Hold(owner, kSecond);
  relay_.SetDown(true);
  relay_.Cut();
  EXPECT_ERROR(hasty.Get(kFirst), Error::kBusy, "the server is lost");
  EXPECT_ERROR(lock.Save({.state = "never"}), Error::kBusy);
  EXPECT_ERROR(lock.Release(), Error::kBusy);
  relay_.SetDown(false);
  EXPECT_TRUE(Eventually([&] { return !Get(kSecond).locked_by; }));
  EXPECT_EQ(Get(kSecond).state.view(), "first");
}

TEST_F(Recovering, AnOwnerRenewsItself) {
  const Owner owner = Must(
      client_.Register({.machine = "a", .locks = {.lock_renewal_period = absl::Milliseconds(10)}}));
  const auto time_left = [&] { return Must(store_.Stats()).leases.at(0).time_left; };
  for (int round = 0; round < 3; ++round) {
    clock_->Advance(absl::Seconds(25));
    ASSERT_TRUE(Eventually([&] { return time_left() > absl::Seconds(30); }));
    relay_.Cut();
  }
  EXPECT_ERROR(owner_.Renew(), Error::kLeaseExpired) << "this one does not";
}

TEST_F(Recovering, ClosingEndsWaitsAndReleasesItsOwnLocksAlone) {
  Store other = Connect();
  Owner others = Register(other);
  Lock kept = Hold(others, kSecond);
  Pending<News> news = lock_.RefreshAsync(absl::InfiniteDuration());
  const uint64_t cursor = Must(client_.Follow(0, absl::ZeroDuration())).cursor;
  Pending<Happenings> following = client_.FollowAsync(cursor, absl::InfiniteDuration());
  Commit commit = lock_.SaveAsync({.state = "last"});
  EXPECT_OK(client_.Close());
  EXPECT_TRUE(following.ready());
  EXPECT_OK(commit.Wait());
  EXPECT_ERROR(news.Wait(), Error::kClosed);
  EXPECT_FALSE(Get(kFirst).locked_by);
  EXPECT_OK(kept.Save({}));
}

}  // namespace
}  // namespace dormouse::test
