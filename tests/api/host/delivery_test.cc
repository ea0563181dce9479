// Timers, messages, children and an operator's actions.

#include <set>

#include "tests/api/host/fixture.h"

namespace dormouse::test {
namespace {

using HostDelivery = HostEitherWay;
INSTANTIATE_TEST_SUITE_P(Resident, HostDelivery, ::testing::Bool());

TEST_P(HostDelivery, AThirtyDayWorkflowRunsOnAManualClock) {
  const auto wait_a_day = [](Context& context) {
    if (context.now() < kStart + absl::Hours(30 * 24)) return context.Delay(absl::Hours(24));
    context.Complete();
  };
  script_.On("begin", wait_a_day);
  script_.On("delay", wait_a_day);
  Call(To(kOne, "begin"));
  for (size_t day = 1; day <= 30; ++day) {
    Pass(absl::Hours(24) - kTick);
    EXPECT_EQ(Get(kOne).pending_timer, kStart + day * absl::Hours(24));
    EXPECT_EQ(Get(kOne).locked_by.has_value(), GetParam());
    ASSERT_EQ(script_.keys("delay").size(), day - 1);
    Pass(kTick);
    ASSERT_EQ(script_.keys("delay").size(), day);
  }
  EXPECT_ERROR(store_.Get(kOne), Error::kNotFound);
}

TEST_P(HostDelivery, NeedsNoPrompting) {
  script_.On("a", [](Context& context) { context.Delay(absl::Hours(1)); });
  Call(To(kOne, "a"));
  Post(kOne, "m");
  EXPECT_TRUE(script_.AwaitRuns("m"));
  clock_->Advance(absl::Hours(1));
  EXPECT_TRUE(script_.AwaitRuns("delay"));
  EXPECT_OK(store_.Control(Action::kCancel, kOne));
  EXPECT_TRUE(script_.AwaitRuns("cancel"));
}

TEST_P(HostDelivery, TimersMessagesAndCallsComeInTimeOrderAndAreCleared) {
  const Gate gate;
  script_.On("hold", gate);
  script_.On("set", [](Context& context) {
    context.SetTimer("z", kStart + absl::Seconds(1));
    context.SetTimer("y", kStart + absl::Seconds(3));
    context.SetTimer("cleared", kStart + absl::Seconds(4));
    context.SetTimer("late", kStart + absl::Hours(1));
  });
  script_.On("m1", [](Context& context) { context.ClearTimer("cleared"); });
  Call(To(kOne, "set"));
  const Answer held = Ask(To(kOne, "hold"));
  ASSERT_TRUE(script_.AwaitRuns("hold"));
  for (const char* message : {"m1", "m2", "m3"}) {
    clock_->Advance(absl::Seconds(2));
    Post(kOne, message);
  }
  const Answer last = Ask(To(kOne, "call"));
  gate.Open();
  EXPECT_EQ(last.Text(), "set.hold.z.m1.y.m2.m3.call.");
  EXPECT_EQ(Get(kOne).message_count, 0U);
  EXPECT_EQ(Get(kOne).timers, (Named<absl::Time>{{"late", kStart + absl::Hours(1)}}));
}

TEST_P(HostDelivery, ATimerWaitsBehindMoreMessagesThanALoadShows) {
  host_.reset();
  Put(kOne, {.set_timers = {{"timer", kStart + absl::Seconds(1)}}});
  std::string expected;
  for (int i = 0; i < 350; ++i) {
    if (i == 250) {
      ASSERT_TRUE(Eventually([&] { return Get(kOne).message_count == 250; }));
      clock_->Advance(absl::Seconds(2));
      expected += "timer.";
    }
    std::ignore = store_.PostAsync({.id = kOne, .payload = std::to_string(i)});
    expected += std::to_string(i) + ".";
  }
  Start({.settings = settings()});
  CatchUp();
  EXPECT_OK(host_->Stop());
  EXPECT_EQ(Saved(kOne), expected);
  EXPECT_EQ(Get(kOne).message_count, 0U);
}

TEST_P(HostDelivery, AMessageThatWaitedForItsKeyFollowsTheFirstRequest) {
  EXPECT_OK(store_.Post({.key = "k", .payload = "early"}));
  EXPECT_EQ(Call(To("k", "a")), "a.");
  EXPECT_EQ(Call(To("k", "b")), "a.early.b.");
}

TEST_P(HostDelivery, AChildStartsOnceAndWritesBack) {
  InstanceId child;
  script_.On("parent", [&](Context& context) {
    child = context.Spawn("diary", "born.");
    context.SetProperty("children", int64_t{1});
  });
  script_.On("start", [](Context& context) { context.Send({.id = kOne, .payload = "hello"}); });
  Call(To(kOne, "parent"));
  CatchUp();
  Start();
  CatchUp();
  EXPECT_EQ(Saved(kOne), "parent.hello.");
  EXPECT_EQ(Get(kOne).properties.at("children"), Property(int64_t{1}));
  EXPECT_EQ(Saved(child), "born.start.");
  EXPECT_EQ(Get(child).status, ExecutionStatus::kIdle);
}

TEST_P(HostDelivery, ACancellationIsDeliveredOnceAndMayBeDeclined) {
  Call(To(kOne, "a"));
  EXPECT_OK(store_.Control(Action::kCancel, kOne));
  EXPECT_EQ(Call(To(kOne, "b")), "a.cancel.b.");
  EXPECT_FALSE(Get(kOne).cancel_requested);

  script_.On("cancel", Finish);
  EXPECT_OK(store_.Control(Action::kCancel, kOne));
  CatchUp();
  EXPECT_ERROR(store_.Get(kOne), Error::kNotFound);
  ASSERT_EQ(script_.keys("cancel").size(), 2U);
  EXPECT_NE(script_.keys("cancel")[0], script_.keys("cancel")[1]);
}

TEST_P(HostDelivery, ASuspendedInstanceIsSavedAndGetsNothing) {
  Call(To(kOne, "a"));
  Post(kOne, "m1");
  CatchUp();
  EXPECT_OK(store_.Control(Action::kSuspend, kOne, {.reason = "audit"}));
  EXPECT_ERROR(host_->Call(To(kOne, "no")), Error::kSuspended, "audit");
  Post(kOne, "m2");
  CatchUp();
  EXPECT_EQ(Saved(kOne), "a.m1.");
  EXPECT_EQ(Get(kOne).locked_by, std::nullopt);
  EXPECT_OK(store_.Control(Action::kResume, kOne));
  EXPECT_EQ(Call(To(kOne, "b")), "a.m1.m2.b.");
}

TEST_P(HostDelivery, StepsThatLookAlikeHaveDifferentKeys) {
  int again = 2;
  const auto set_in_the_past = [](Context& context) { context.SetTimer("same", kStart); };
  script_.On("set", set_in_the_past);
  script_.On("same", [&](Context& context) {
    if (again-- > 0) set_in_the_past(context);
  });
  for (const InstanceId id : {kOne, kOne, kTwo}) {
    Call(To(id, "set"));
    CatchUp();
    Post(id, "same");
    CatchUp();
  }
  std::vector<std::string> keys = script_.keys("same");
  for (const std::string& key : script_.keys("set")) keys.push_back(key);
  EXPECT_EQ(keys.size(), 11U);
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), keys.size());
  EXPECT_OK(host_->Stop());
  EXPECT_THAT(Get(kOne).metadata, IsEmpty());
}

TEST_P(HostDelivery, AnImportedInstanceGoesToTheWorkflowOfItsHashedName) {
  const std::string hashed = HashedName("diary").ToString();
  Put(kOne, {.state = "old.", .set_timers = {{"due", kStart}}}, hashed);
  CatchUp();
  EXPECT_THAT(script_.steps(), ElementsAre("due"));
  EXPECT_EQ(Call(To(kOne, "a")), "old.due.a.");
  EXPECT_EQ(Get(kOne).type, hashed);
}

TEST_F(HostTest, TimersFireByTheSystemClock) {
  script_.On("a", [](Context& context) { context.Delay(absl::Milliseconds(5)); });
  Store store = Must(Store::Open("real time", {.persistence = false}));
  Host host = Must(Host::Start(store, {{"diary", Factory<Diary>(&script_)}}));
  const absl::Time before = Clock::System()->Now().wall;
  script_.On("delay", [before](Context& context) {
    EXPECT_GE(context.now(), before + absl::Milliseconds(5) - kTick);
  });
  EXPECT_OK(host.Call(To(kOne, "a")));
  EXPECT_TRUE(script_.AwaitRuns("delay"));
}

}  // namespace
}  // namespace dormouse::test
