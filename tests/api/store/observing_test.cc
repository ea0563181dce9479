// What a store says of itself: to a listener, and through Explain, Activatable and Stats.

#include <future>
#include <initializer_list>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/api/store/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Such as "created saved unloaded/save". The cause `host` is left out.
std::string Story(const std::vector<Event>& events, InstanceId id) {
  std::string story;
  for (const Event& event : events) {
    if (event.id != id) continue;
    story.append(story.empty() ? "" : " ").append(NameOf(event.kind));
    if (event.cause != Cause::kHost) story.append("/").append(NameOf(event.cause));
  }
  return story;
}

class Listening : public StoreFixture {
 protected:
  Listening() { Reopen({.clock = clock_, .listener = log_.Listener()}); }

  const EventLog log_;
};

TEST_F(Listening, HearsAnInstancesLifeInOrder) {
  Sleep(Id(1), kStart + absl::Hours(1));
  ASSERT_OK(Must(owner_.Load(Id(1))).lock.Release("oops"));
  clock_->Advance(absl::Hours(1));
  ASSERT_OK(store_.Post({.id = Id(1)}));
  Lock lock = Only(owner_.Claim()).lock;
  EXPECT_ERROR(lock.Save({.ack = 2}), Error::kInvalid);
  ASSERT_OK(lock.Save({.status = ExecutionStatus::kClosed, .spawn = {{Id(2), "refund"}}}));

  ASSERT_TRUE(log_.Hears(EventKind::kCreated, 2));
  ASSERT_TRUE(log_.Hears(EventKind::kCompleted));
  const std::vector<Event> events = log_.events();
  EXPECT_EQ(Story(events, Id(1)),
            "created saved saved unloaded/save loaded unloaded/failure woken saved completed/save");
  EXPECT_EQ(Story(events, Id(2)), "created/save");
  for (const Event& event : events) EXPECT_EQ(event.type, event.id == Id(1) ? "order" : "refund");
  EXPECT_EQ(events.at(0).time, kStart);
  EXPECT_EQ(events.at(6).time, kStart + absl::Hours(1));
  EXPECT_THAT(events.at(6).reasons, ElementsAre(Reason::kMessage, Reason::kTimer));
}

TEST_F(Listening, HearsWhatOperatorsDo) {
  const Lock lock = Hold(owner_, Id(1));
  for (const Action action :
       {Action::kSuspend, Action::kResume, Action::kCancel, Action::kTerminate}) {
    ASSERT_OK(store_.Control(action, Id(1), {.force = true}));
  }
  ASSERT_OK(store_.Purge({}));
  ASSERT_TRUE(log_.Hears(EventKind::kDeleted));
  EXPECT_EQ(Story(log_.events(), Id(1)),
            "created saved suspended/operator resumed/operator cancel_requested/operator "
            "lock_lost/operator completed/operator deleted/purge");
}

TEST_F(Listening, HearsOfALapseThoughNobodyTouchesTheInstance) {
  Owner mortal = RegisterMortal("web-2");
  const Lock lock = Hold(mortal, Id(1));
  clock_->Advance(absl::Minutes(1));
  ASSERT_TRUE(log_.Hears(EventKind::kLockLost));
  EXPECT_EQ(Story(log_.events(), Id(1)), "created saved lock_lost/lease_lapsed");
}

TEST_F(Listening, HearsOfAStepOfTheClockButNotOfTimePassing) {
  clock_->Advance(absl::Hours(1));
  clock_->Set(clock_->Now().wall - absl::Milliseconds(900));
  clock_->Set(kStart);
  Sleep(Id(1), kStart);
  ASSERT_TRUE(log_.Hears(EventKind::kUnloaded));
  EXPECT_EQ(log_.Count(EventKind::kClockStepped), 1U);
}

TEST_F(Listening, HearsAgainAndAgainOfATypeThatNobodyServes) {
  Reopen({.detection_period = absl::Milliseconds(5), .clock = clock_, .listener = log_.Listener()});
  Sleep(Id(1), kStart);
  ASSERT_OK(Must(owner_.Load(Id(1))).lock.Save({.spawn = {{Id(2), "refund"}, {Id(3), "refund"}}}));
  ASSERT_TRUE(log_.Hears(EventKind::kActivatable, 3));
  for (const Event& event : log_.events()) {
    if (event.kind != EventKind::kActivatable) continue;
    EXPECT_EQ(event.type, "refund");
  }
}

TEST_F(Listening, RunsOnItsOwnThreadAndMayBlockOnTheStore) {
  const auto listener = [this, caller = std::this_thread::get_id()](const Event& event) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    if (event.kind != EventKind::kUnloaded) return;
    EXPECT_EQ(Must(store_.Count()), 1U);
    EXPECT_OK(store_.Control(Action::kCancel, event.id));
  };
  Reopen({.clock = clock_, .listener = listener});
  Sleep(Id(1), kStart + absl::Hours(1));
  Loaded woken = Only(owner_.Claim({.wait = kLongWait}));
  EXPECT_THAT(woken.reasons, ElementsAre(Reason::kCancel));
  EXPECT_OK(woken.lock.Save({.status = ExecutionStatus::kCanceled}));
  EXPECT_OK(store_.Close());
}

TEST_F(Listening, OneThatFallsBehindHoldsNothingUpAndIsToldWhatItMissed) {
  constexpr size_t kLoads = 40'000;
  std::promise<void> go_on;
  Reopen({.clock = clock_,
          .listener = [keep = log_.Listener(), held = go_on.get_future().share()](const Event& e) {
            keep(e);
            held.wait();
          }});
  Sleep(Id(1), kStart);
  EXPECT_TRUE(log_.Hears(EventKind::kCreated));
  for (size_t i = 0; i < kLoads; ++i) EXPECT_OK(owner_.Load(Id(1)));
  go_on.set_value();

  ASSERT_TRUE(log_.Hears(EventKind::kMissed));
  ASSERT_OK(store_.Control(Action::kCancel, Id(1)));
  ASSERT_TRUE(log_.Hears(EventKind::kCancelRequested));
  EXPECT_GE(log_.events().size(), 65'536U);
  EXPECT_LT(log_.Count(EventKind::kLoaded), kLoads);
}

class Explaining : public StoreFixture {
 protected:
  void ExpectText(bool runnable, std::initializer_list<const char*> parts) {
    const Explanation explanation = Must(store_.Explain(Id(1)));
    EXPECT_EQ(explanation.runnable, runnable) << explanation.text;
    for (const char* part : parts) EXPECT_THAT(explanation.text, HasSubstr(part));
  }
  void Save(Changes changes) {
    changes.unlock = true;
    ASSERT_OK(Must(owner_.Load(Id(1))).lock.Save(std::move(changes)));
  }
  std::string StoryOf(InstanceId id) { return Story(Must(store_.Explain(id)).events, id); }
};

TEST_F(Explaining, OneThatIsNotRunning) {
  EXPECT_ERROR(store_.Explain(Id(1)), Error::kNotFound);
  ASSERT_OK(owner_.Create(Id(1), "order"));
  ExpectText(false, {"never", "saved"});
  Lock lock = Hold(owner_, Id(1));
  ExpectText(false, {"running", "unlock", "web-1", "2030-01-01T00:00:00"});
  ASSERT_OK(lock.Release());
  ExpectText(false, {"message"});
  Save({.set_timers = {{"payment", kStart + absl::Hours(2)}}});
  ExpectText(false, {"payment", "2030-01-01T02:00:00"});
  ASSERT_OK(store_.Control(Action::kSuspend, Id(1), {.reason = "audit"}));
  ExpectText(false, {"suspended", "audit", "Resume"});
  ASSERT_OK(store_.Control(Action::kTerminate, Id(1), {.reason = "fraud"}));
  ExpectText(false, {"faulted", "fraud"});
}

TEST_F(Explaining, EachReasonToRun) {
  Sleep(Id(1), kStart);
  ExpectText(true, {"runnable", "timer"});
  Save({.status = ExecutionStatus::kExecuting, .clear_timers = {"wake"}});
  ExpectText(true, {"executing"});
  Save({.status = ExecutionStatus::kIdle, .send = {{.id = Id(1)}}});
  ExpectText(true, {"message"});
  ASSERT_OK(store_.Control(Action::kCancel, Id(1)));
  ExpectText(true, {"message", "cancel"});
  const Loaded held = Must(owner_.Load(Id(1)));
  ASSERT_OK(store_.Control(Action::kUnlock, Id(1)));
  ExpectText(true, {"recovered"});
}

TEST_F(Explaining, OneThatNobodyServes) {
  Sleep(Id(1), kStart);
  EXPECT_FALSE(Must(store_.Explain(Id(1))).activatable);
  Save({.type = "refund", .version = "2.1", .affinity = "web-9"});
  ExpectText(true, {"refund", "2.1", "web-9"});
  EXPECT_TRUE(Must(store_.Explain(Id(1))).activatable);
}

TEST_F(Explaining, OneThatKeepsFailing) {
  Reopen({.settings = {.max_attempts = 3}, .clock = clock_});
  Sleep(Id(1), kStart);
  for (int i = 0; i < 2; ++i) ASSERT_OK(Only(owner_.Claim()).lock.Release("bad state"));
  ExpectText(false, {"2030-01-01T00:00:01", "bad state"});
  clock_->Advance(absl::Seconds(1));
  ASSERT_OK(Only(owner_.Claim()).lock.Release());
  ExpectText(false, {"quarantined", "bad state", "Resume"});
  EXPECT_THAT(StoryOf(Id(1)), ::testing::EndsWith("woken unloaded/release suspended/attempts"));
}

TEST_F(Explaining, WhyOneWasUnloadedBeforeItWasEverSaved) {
  Owner leaving = Register("web-2");
  Owner lapsing = RegisterMortal("web-3");
  std::vector<Lock> locks;
  for (Owner* owner : {&owner_, &owner_, &owner_, &leaving, &lapsing, &owner_}) {
    locks.push_back(Must(owner->Create(Id(locks.size() + 1), "order")).lock);
  }
  locks[0] = Lock();
  ASSERT_OK(locks[1].Release("the constructor threw"));
  ASSERT_OK(store_.Control(Action::kUnlock, Id(3)));
  ASSERT_OK(leaving.Unregister());
  clock_->Advance(absl::Minutes(1));
  for (int opening = 0; opening < 2; ++opening) {
    EXPECT_EQ(StoryOf(Id(1)), "created unloaded/release");
    EXPECT_EQ(StoryOf(Id(2)), "created unloaded/failure");
    EXPECT_EQ(StoryOf(Id(3)), "created lock_lost/operator");
    EXPECT_EQ(StoryOf(Id(4)), "created unloaded/unregistered");
    EXPECT_EQ(StoryOf(Id(5)), "created lock_lost/lease_lapsed");
    EXPECT_THAT(Must(store_.Explain(Id(2))).text, HasSubstr("the constructor threw"));
    Reopen({.clock = clock_});
  }
  EXPECT_EQ(StoryOf(Id(6)), "created unloaded/store_closed");
}

TEST_F(Explaining, KeepsTheLastEightEventsWithTheirTimes) {
  Lock lock = Hold(owner_, Id(1));
  for (int save = 1; save <= 20; ++save) {
    clock_->Advance(absl::Milliseconds(1));
    ASSERT_OK(lock.Save({}));
  }
  const std::vector<Event> events = Must(store_.Explain(Id(1))).events;
  ASSERT_EQ(events.size(), 8U);
  EXPECT_EQ(events.front().time, kStart + absl::Milliseconds(13));
  EXPECT_EQ(events.back().time, kStart + absl::Milliseconds(20));
}

using Detecting = StoreFixture;

TEST_F(Detecting, WaitsUntilTheLastOwnerOfARunnableTypeHasGone) {
  Reopen({.detection_period = absl::Milliseconds(5), .clock = clock_});
  Sleep(Id(1), kStart);
  EXPECT_TRUE(Must(store_.Activatable(kShortWait)).empty());
  auto pending = store_.ActivatableAsync(absl::InfiniteDuration());
  EXPECT_TRUE(StillWaits(pending));
  ASSERT_OK(owner_.Unregister());
  EXPECT_THAT(Must(pending.Wait()), ElementsAre("order"));
}

TEST_F(Detecting, WaitsUntilATimerIsDueOrTheStoreCloses) {
  Reopen({.detection_period = absl::Milliseconds(5), .clock = clock_});
  ASSERT_OK(Hold(owner_, Id(1)).Save({.type = "refund", .set_timers = {{"t", kStart + kTick}}}));
  auto pending = store_.ActivatableAsync(kLongWait);
  EXPECT_TRUE(StillWaits(pending));
  clock_->Advance(kTick);
  EXPECT_THAT(Must(pending.Wait()), ElementsAre("refund"));
  EXPECT_EQ(Must(store_.Stats()).kinds.at(0).runnable_since, kStart + kTick);

  const Owner refunds = Must(store_.Register({.machine = "web-2", .types = {"refund"}}));
  pending = store_.ActivatableAsync(kLongWait);
  ASSERT_OK(store_.Close());
  EXPECT_ERROR(pending.Wait(), Error::kClosed);
}

using Statistics = StoreFixture;

TEST_F(Statistics, LatenessRunsFromTheDueTimeOrTheSaveToTheFirstClaim) {
  Sleep(Id(1), kStart - absl::Hours(1));
  clock_->Advance(absl::Milliseconds(2));
  ASSERT_OK(Only(owner_.Claim()).lock.Release());
  clock_->Advance(absl::Seconds(1));
  ASSERT_OK(Only(owner_.Claim()).lock.Save({.set_timers = {{"wake", kStart + absl::Seconds(5)}}}));
  clock_->Advance(kStart + absl::Milliseconds(5300) - clock_->Now().wall);
  ASSERT_OK(Only(owner_.Claim()).lock.Save({.clear_timers = {"wake"}, .send = {{.id = Id(1)}}}));
  EXPECT_THAT(Only(owner_.Claim()).reasons, ElementsAre(Reason::kMessage));

  const Distribution lateness = Must(store_.Stats()).timer_lateness_us;
  EXPECT_EQ(lateness.count, 2U);
  EXPECT_NEAR(lateness.p50, 2000, 20);
  EXPECT_NEAR(lateness.p99, 300'000, 3000);
}

TEST_F(Statistics, OneLoadAndOneSaveInSixteenAreTimed) {
  Sleep(Id(1), kStart);
  Reopen({.durability = Durability::kProcess});
  EXPECT_EQ(Must(store_.Stats()).save_us.count, 0U);
  for (int i = 0; i < 1600; ++i) ASSERT_OK(Must(owner_.Load(Id(1))).lock.Save({.unlock = true}));
  const Stats stats = Must(store_.Stats());
  for (const Distribution& times : {stats.load_us, stats.save_us}) {
    EXPECT_NEAR(static_cast<double>(times.count), 100, 50);
    EXPECT_EQ(std::reduce(times.buckets.begin(), times.buckets.end()), times.count);
    EXPECT_GT(times.p50, 0);
    EXPECT_LE(times.p50, times.p999);
  }
}

TEST_F(Statistics, ALeaseThatLapsesIsLostAndOneThatEndsIsNot) {
  Owner lapsing = RegisterMortal("web-2");
  const Lock lock = Hold(lapsing, Id(1));
  ASSERT_OK(Register("web-3").Unregister());
  Stats stats = Must(store_.Stats());
  EXPECT_THAT((std::vector{stats.owners, stats.locked, stats.lost_leases}), ElementsAre(2, 1, 0));
  clock_->Advance(absl::Minutes(1));
  stats = Must(store_.Stats());
  EXPECT_THAT((std::vector{stats.owners, stats.locked, stats.lost_leases}), ElementsAre(1, 0, 1));
  Reopen({});
  EXPECT_EQ(Must(store_.Stats()).lost_leases, 0U);
}

TEST_F(Statistics, ASaveShowsInMemoryAndLagUntilItIsWrittenBack) {
  constexpr uint64_t kSize = 2 << 20;
  const Stats before = Must(store_.Stats());
  ASSERT_OK(Hold(owner_, Id(1)).Save({.state = std::string(kSize, 'x')}));
  const Stats after = Must(store_.Stats());
  EXPECT_GE(after.unwritten_bytes, kSize);
  EXPECT_GE(after.memory_bytes, before.memory_bytes + kSize);
  EXPECT_GT(after.pressure, before.pressure);
  EXPECT_LT(after.pressure, 1);
  EXPECT_GE(after.journal_bytes, kSize);
  EXPECT_GT(after.disk_bytes, after.journal_bytes);
  EXPECT_TRUE(Eventually([&] { return Must(store_.Stats()).write_back_lag >= kShortWait; }));

  Reopen({});
  const Stats reopened = Must(store_.Stats());
  EXPECT_LT(reopened.unwritten_bytes, kSize / 8);
  EXPECT_LT(reopened.memory_bytes, after.memory_bytes);
}

}  // namespace
}  // namespace dormouse::test
