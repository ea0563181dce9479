// When instances are saved and unloaded, the host's bounds, and stopping.

#include <thread>

#include "tests/api/host/fixture.h"

namespace dormouse::test {
namespace {

TEST_F(HostTest, AnIdleInstanceIsSavedAndThenUnloaded) {
  Start({.settings = {.time_to_persist = absl::Seconds(10)}});
  Call(To(kOne, "a"));
  Pass(absl::Seconds(50));
  Post(kOne, "m");
  Pass(absl::Seconds(10) - kTick);
  EXPECT_THAT(script_.steps(), ElementsAre("a", "m"));
  EXPECT_EQ(Saved(kOne), "a.");
  EXPECT_EQ(Get(kOne).message_count, 1U);

  Pass(kTick);
  EXPECT_EQ(Saved(kOne), "a.m.");
  EXPECT_EQ(Get(kOne).message_count, 0U);
  Pass(absl::Seconds(50) - kTick);
  EXPECT_EQ(Get(kOne).locked_by, "web-1");
  Pass(kTick);
  EXPECT_EQ(Get(kOne).locked_by, std::nullopt);
  EXPECT_EQ(script_.in_memory, 0);
}

TEST_F(HostTest, UnloadingAtOnceTakesOneSave) {
  script_.On("go", [](Context& context) { context.Unload(); });
  Start({.settings = kUnloadAtOnce});
  Call(To(kOne, "a"));
  Start();
  Call(To(kTwo, "go"));
  EXPECT_EQ(Must(store_.Count({.locked = true})), 0U);
  EXPECT_EQ(meddler_->saves(), 2);
}

TEST_F(HostTest, TheLongestIdleMakesRoom) {
  Start({.settings = kNeverUnload, .max_resident = 2});
  for (const InstanceId id : {kOne, kTwo, kOne, InstanceId{0, 3}}) Call(To(id, "a"));
  EXPECT_EQ(Get(kOne).locked_by, "web-1");
  EXPECT_EQ(Get(kTwo).locked_by, std::nullopt);
}

TEST_F(HostTest, ACrowdOfTimersAndCallsPassesThroughTheCap) {
  script_.On("a", [](Context& context) { context.Delay(absl::Hours(1)); });
  Start({.settings = kNeverUnload, .max_resident = 5});
  for (const uint64_t wave : {1, 2}) {
    for (uint64_t i = 0; i < 100; ++i) Ask(To(InstanceId{wave, i}, "a"));
    CatchUp();
    clock_->Advance(absl::Hours(1));
  }
  CatchUp();
  EXPECT_EQ(script_.keys("a").size(), 200U);
  EXPECT_EQ(script_.keys("delay").size(), 200U);
  EXPECT_LE(script_.most_in_memory, 5);
}

TEST_F(HostTest, AnInstanceThatNeverRestsGivesOthersATurn) {
  const auto again = [](Context& context) { context.Delay(absl::ZeroDuration()); };
  script_.On("spin", again);
  script_.On("delay", again);
  Start({.max_resident = 1});
  Call(To(kOne, "spin"));
  EXPECT_EQ(Call(To(kTwo, "a")), "a.");
  EXPECT_TRUE(script_.AwaitRuns("delay", script_.keys("delay").size() + 1));
}

TEST_F(HostTest, ASlowHandlerHoldsUpNoOtherInstanceAndCallsAreBounded) {
  const Gate gate;
  script_.On("hold", gate);
  Start({.threads = 2, .max_calls = 2});
  const Answer held = Ask(To(kOne, "hold"));
  EXPECT_EQ(Call(To(kTwo, "a")), "a.");
  const Answer behind = Ask(To(kOne, "b"));
  EXPECT_ERROR(host_->Call(To(kTwo, "no")), Error::kBusy, "max_calls");
  gate.Open();
  EXPECT_EQ(behind.Text(), "hold.b.");
  EXPECT_EQ(Call(To(kTwo, "c")), "a.c.");
}

TEST_F(HostTest, StoppingSavesWhatHasBegunAndRefusesTheRest) {
  const Gate gate;
  script_.On("hold", gate);
  script_.On("slow", [](Context& context) { context.DelayReply(absl::Hours(1)); });
  Start({.threads = 1});
  Call(To(kOne, "a"));
  Post(kOne, "unsaved");
  const Answer delayed = Ask(To(kOne, "slow"));
  const Answer delayed_first = Ask(To("new", "slow"));
  CatchUp();
  const Answer running = Ask(To(kTwo, "hold"));
  ASSERT_TRUE(script_.AwaitRuns("hold"));
  const Answer queued = Ask(To(kTwo, "no"));
  const InstanceId claimed{0, 3};
  Put(claimed, {.set_timers = {{"due", kStart}}});
  ASSERT_TRUE(Eventually([&] { return Get(claimed).locked_by.has_value(); }));

  std::jthread stopper([&] { EXPECT_OK(host_->Stop()); });
  EXPECT_ERROR(delayed.Wait(), Error::kClosed);
  gate.Open();
  stopper.join();
  EXPECT_EQ(running.Text(), "hold.");
  EXPECT_ERROR(queued.Wait(), Error::kClosed);
  EXPECT_ERROR(delayed_first.Wait(), Error::kClosed);
  EXPECT_ERROR(host_->Call(To(kOne, "no")), Error::kClosed);
  EXPECT_ERROR(host_->CatchUp(), Error::kClosed);

  EXPECT_EQ(Saved(kOne), "a.unsaved.");
  EXPECT_EQ(Saved(claimed), "");
  EXPECT_EQ(Get(claimed).attempts, 0U);
  const Stats stats = Must(store_.Stats());
  EXPECT_EQ(stats.instances, 3U);
  EXPECT_EQ(stats.locked, 0U);
  EXPECT_TRUE(Eventually([&] { return Must(store_.Stats()).owners == 0; }));
}

TEST_F(HostTest, StoppingEndsAWaitForAnotherHostsLock) {
  Start();
  Call(To(kOne, "a"));
  Host other = NewHost({.timeout = absl::InfiniteDuration()});
  const Answer waiting(other, To(kOne, "b"));
  EXPECT_EQ(Answer(other, To(kTwo, "c")).Text(), "c.");
  EXPECT_OK(other.Stop());
  EXPECT_ERROR(waiting.Wait(), Error::kClosed);
}

TEST_F(HostTest, StoppingReportsWhatItCouldNotSave) {
  Start();
  Call(To(kOne, "a"));
  Post(kOne, "m");
  CatchUp();
  meddler_->RefuseSaves(Error::kIoError, 1);
  EXPECT_ERROR(host_->Stop(), Error::kIoError);
  EXPECT_EQ(Get(kOne).message_count, 1U);
}

TEST_F(HostTest, OutlivesTheClosingOfItsStore) {
  Start();
  Call(To(kOne, "a"));
  EXPECT_OK(store_.Close());
  EXPECT_ERROR(Ask(To(kOne, "b")).Wait(), Error::kClosed);
  EXPECT_ERROR(Ask(To(kTwo, "b")).Wait(), Error::kClosed);
  EXPECT_ERROR(host_->CatchUp(), Error::kClosed);
}

}  // namespace
}  // namespace dormouse::test
