// Keys and messages, how a holder hears of them, and how long what is finished with is kept.

#include <string>
#include <utility>
#include <vector>

#include "tests/api/store/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::ElementsAre;

template <class Kind>
std::vector<std::string> Payloads(const std::vector<Kind>& messages) {
  std::vector<std::string> payloads;
  payloads.reserve(messages.size());
  for (const Message& message : messages) payloads.emplace_back(message.payload.view());
  return payloads;
}

class Messages : public StoreFixture {
 protected:
  void PostMany(InstanceId id, int count) {
    std::vector<Pending<bool>> posts;
    posts.reserve(count);
    for (int number = 0; number < count; ++number) {
      posts.push_back(store_.PostAsync({.id = id, .payload = std::to_string(number)}));
    }
    for (Pending<bool>& post : posts) ASSERT_OK(post.Wait());
  }
};

TEST_F(Messages, AReplyThatComesBeforeItsKeyWaitsForIt) {
  ASSERT_OK(store_.Post({.key = "order/7", .payload = "early"}));
  Reopen({.clock = clock_});
  auto claim = owner_.ClaimAsync({.wait = kLongWait});
  ASSERT_OK(Hold(owner_, Id(1)).Save({.add_keys = {"order/7"}, .unlock = true}));
  EXPECT_THAT(Payloads(Only(claim.Wait()).messages), ElementsAre("early"));
}

TEST_F(Messages, ATakenKeyNamesItsHolderAndIsFreeOnceThatCompletes) {
  Lock first = Hold(owner_, Id(1));
  Lock second = Hold(owner_, Id(2));
  ASSERT_OK(first.Save({.add_keys = {"order/7"}}));
  const Changes changes{.state = "second", .add_keys = {"order/7"}, .unlock = true};
  const absl::Status refusal = second.Save(changes);
  EXPECT_ERROR(refusal, Error::kKeyTaken, "order/7");
  EXPECT_ERROR(refusal, Error::kKeyTaken, Id(1).ToString());
  EXPECT_EQ(Get(Id(2)).state.view(), "first");
  ASSERT_OK(first.Save({.status = ExecutionStatus::kClosed}));
  EXPECT_OK(second.Save(changes));
}

TEST_F(Messages, ALockedInstanceWithAHugeInboxCanBeTerminatedAndDeleted) {
  Lock stuck = Hold(owner_, Id(1));
  ASSERT_OK(stuck.Save({.add_keys = {"k"}}));
  PostMany(Id(1), 10'000);
  ASSERT_OK(store_.Control(Action::kTerminate, Id(1), {.reason = "stuck", .force = true}));
  EXPECT_ERROR(stuck.Save({}), Error::kLockLost);
  EXPECT_EQ(Must(store_.Stats()).dead_letters, 10'000U);
  ASSERT_OK(store_.Control(Action::kDelete, Id(1)));
  ASSERT_OK(Hold(owner_, Id(1)).Save({.add_keys = {"k"}}));
  EXPECT_EQ(Get(Id(1)).message_count, 0U);
}

TEST_F(Messages, AFullInboxRefusesAPostAndMakesADeadLetterOfASend) {
  Reopen({.settings = {.max_messages = 3}, .clock = clock_});
  Lock lock = Hold(owner_, Id(1));
  PostMany(Id(1), 3);
  EXPECT_ERROR(store_.Post({.id = Id(1)}), Error::kTooLarge, "max_messages");
  ASSERT_OK(Hold(owner_, Id(2)).Save({.send = {{.id = Id(1), .payload = "sent"}}}));
  const DeadLetter letter = Must(store_.DeadLetters()).messages.at(0);
  EXPECT_EQ(letter.cause, Undeliverable::kTooLarge);
  EXPECT_ERROR(store_.Repost(letter.number), Error::kTooLarge, "max_messages");

  ASSERT_OK(lock.Save({.ack = 1}));
  ASSERT_OK(store_.Repost(letter.number));
  Reopen({.settings = {.max_messages = 1}, .clock = clock_});
  EXPECT_THAT(Payloads(Must(owner_.Load(Id(1))).messages), ElementsAre("1", "2", "sent"));
}

TEST_F(Messages, ThoseThatWaitForOneKeyHaveTheSameLimit) {
  Reopen({.settings = {.max_messages = 1}, .clock = clock_});
  ASSERT_OK(store_.Post({.key = "k"}));
  EXPECT_ERROR(store_.Post({.key = "k"}), Error::kTooLarge, "max_messages");
  EXPECT_OK(store_.Post({.key = "other"}));
}

TEST_F(Messages, ALoadShowsAHundredAndRefreshGoesOnFromThere) {
  Sleep(Id(1), kStart);
  PostMany(Id(1), 230);
  Loaded loaded = Must(owner_.Load(Id(1)));
  EXPECT_EQ(loaded.messages.size(), 100U);
  EXPECT_EQ(loaded.message_count, 230U);
  const News next = Must(loaded.lock.Refresh());
  ASSERT_EQ(next.messages.size(), 100U);
  EXPECT_EQ(next.messages[0].payload.view(), "100");
  ASSERT_OK(loaded.lock.Save({.ack = 150}));
  const News last = Must(loaded.lock.Refresh());
  ASSERT_EQ(last.messages.size(), 30U);
  EXPECT_EQ(last.messages[0].payload.view(), "200");
  EXPECT_EQ(last.message_count, 80U);
}

TEST_F(Messages, ALoadShowsNoMoreOnceItHasFourMebibytes) {
  Sleep(Id(1), kStart);
  const Bytes payload = std::string(2 << 20, 'x');
  for (int i = 0; i < 3; ++i) ASSERT_OK(store_.Post({.id = Id(1), .payload = payload}));
  Loaded loaded = Must(owner_.Load(Id(1)));
  EXPECT_EQ(loaded.messages.size(), 2U);
  EXPECT_EQ(Must(loaded.lock.Refresh()).messages.size(), 1U);
}

TEST_F(Messages, APageOfDeadLettersEndsAtSixteenMebibytes) {
  const Outgoing large{.id = Id(2), .payload = std::string(4 << 20, 'x')};
  ASSERT_OK(Hold(owner_, Id(1)).Save({.send = std::vector(5, large)}));
  const DeadLetterListing page = Must(store_.DeadLetters());
  EXPECT_EQ(page.messages.size(), 4U);
  EXPECT_EQ(Must(store_.DeadLetters({.cursor = page.cursor})).messages.size(), 1U);
}

// "web-2" holds instance 1, which has the key "k", and is waiting for news of it.
class Refreshing : public StoreFixture {
 protected:
  Refreshing() {
    EXPECT_OK(lock_.Save({.add_keys = {"k"}}));
    EXPECT_TRUE(StillWaits(pending_));
  }

  Owner holder_ = RegisterMortal("web-2");
  Lock lock_ = Hold(holder_, Id(1));
  Pending<News> pending_ = lock_.RefreshAsync(absl::InfiniteDuration());
};

TEST_F(Refreshing, WakesForAMessageAndShowsItOnce) {
  ASSERT_OK(store_.Post({.key = "k", .payload = "posted"}));
  EXPECT_THAT(Payloads(Must(pending_.Wait()).messages), ElementsAre("posted"));
  pending_ = lock_.RefreshAsync(kLongWait);
  EXPECT_TRUE(StillWaits(pending_));
  ASSERT_OK(Hold(owner_, Id(2)).Save({.send = {{.id = Id(1), .payload = "sent"}}}));
  const News news = Must(pending_.Wait());
  EXPECT_THAT(Payloads(news.messages), ElementsAre("sent"));
  EXPECT_EQ(news.message_count, 2U);
}

TEST_F(Refreshing, WakesForAnEarlyMessageThatItsOwnSaveCollects) {
  ASSERT_OK(store_.Post({.key = "later", .payload = "early"}));
  EXPECT_TRUE(StillWaits(pending_));
  ASSERT_OK(lock_.Save({.add_keys = {"later"}}));
  EXPECT_THAT(Payloads(Must(pending_.Wait()).messages), ElementsAre("early"));
}

TEST_F(Refreshing, WakesOnceForARequestToCancel) {
  ASSERT_OK(store_.Control(Action::kCancel, Id(1)));
  EXPECT_TRUE(Must(pending_.Wait()).cancel_requested);
  EXPECT_TRUE(Must(lock_.Refresh(kShortWait)).cancel_requested) << "as it stands";
  EXPECT_TRUE(StillWaits(lock_.RefreshAsync(kLongWait)));
}

TEST_F(Refreshing, WakesForAnOperatorsSuspensionButNotItsOwn) {
  ASSERT_OK(lock_.Save({.suspend = "own"}));
  EXPECT_TRUE(StillWaits(pending_));
  ASSERT_OK(lock_.Save({.resume = true}));
  ASSERT_OK(store_.Control(Action::kSuspend, Id(1), {.reason = "audit"}));
  EXPECT_EQ(Must(pending_.Wait()).suspension_reason, "audit");
}

TEST_F(Refreshing, EndsWhenTheLockIsTakenAway) {
  ASSERT_OK(store_.Control(Action::kUnlock, Id(1)));
  EXPECT_ERROR(pending_.Wait(), Error::kLockLost);
}

TEST_F(Refreshing, EndsWhenTheInstanceIsDeleted) {
  ASSERT_OK(store_.Control(Action::kDelete, Id(1), {.force = true}));
  EXPECT_ERROR(pending_.Wait(), Error::kLockLost);
}

TEST_F(Refreshing, EndsWithItsOwnReleaseAndHoldsUpNoWaitingLoad) {
  Pending<Loaded> load = owner_.LoadAsync(Id(1), {.locked_action = LockedAction::kWait});
  ASSERT_OK(lock_.Release());
  EXPECT_ERROR(pending_.Wait(), Error::kLockLost);
  EXPECT_OK(load.Wait());
}

TEST_F(Refreshing, EndsWhenTheLeaseLapses) {
  clock_->Advance(absl::Minutes(1));
  EXPECT_ERROR(pending_.Wait(), Error::kLeaseExpired);
}

TEST_F(Refreshing, EndsWhenTheStoreCloses) {
  ASSERT_OK(store_.Close());
  EXPECT_ERROR(pending_.Wait(), Error::kClosed);
}

class Retention : public StoreFixture {
 protected:
  // Instance 1 is completed, 2 uninitialized, 3 asleep, and there is one dead letter.
  void Litter() {
    ASSERT_OK(
        Hold(owner_, Id(1)).Save({.status = ExecutionStatus::kClosed, .send = {{.id = Id(99)}}}));
    ASSERT_OK(Must(owner_.Create(Id(2), "order")).lock.Release());
    Sleep(Id(3), kStart);
  }
  uint64_t Kept() {
    const Stats stats = Must(store_.Stats());
    return stats.instances + stats.dead_letters;
  }
};

TEST_F(Retention, IsOffByDefault) {
  Reopen({.settings = {.completion = CompletionAction::kKeep}, .clock = clock_});
  Litter();
  clock_->Advance(absl::Hours(24 * 3650));
  EXPECT_EQ(Kept(), 4U);
}

TEST_F(Retention, IsKeptInTheStoreAndPurgesWhatIsFinishedWithAtItsAge) {
  Reopen({.settings = {.completion = CompletionAction::kKeep, .retention = absl::Hours(1)}});
  Reopen({.clock = clock_});
  Litter();
  const Loaded being_started = Must(owner_.Create(Id(4), "order"));
  clock_->Advance(absl::Hours(1) - kTick);
  EXPECT_EQ(Kept(), 5U);
  clock_->Advance(kTick);
  EXPECT_EQ(Kept(), 2U);
  EXPECT_OK(store_.Get(Id(3)));
  EXPECT_OK(store_.Get(Id(4)));
}

TEST_F(Retention, RunsByItselfOnTheRealClock) {
  Reopen({.settings = {.completion = CompletionAction::kKeep, .retention = kShortWait},
          .detection_period = kShortWait});
  Litter();
  EXPECT_TRUE(Eventually([&] { return Kept() == 1; }));
  EXPECT_OK(store_.Get(Id(3)));
}

}  // namespace
}  // namespace dormouse::test
