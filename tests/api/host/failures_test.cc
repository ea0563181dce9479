// Handlers that throw, saves that are refused, and locks and leases that end.

#include "tests/api/host/fixture.h"
#include "tests/support/faults/simulated_disk.h"

namespace dormouse::test {
namespace {

class HostFailures : public HostTest {
 protected:
  // Gives kOne, whose saved state is "a.", a good message and one that fails halfway.
  void FailWith(UnhandledAction action) {
    script_.On("bad", [](Context& context) {
      context.Delay(absl::Hours(1));
      context.AddKey("half");
      context.Spawn("diary", "");
      context.Send({.key = "nobody"});
      Throw(context);
    });
    Start({.settings = {.unhandled_action = action}});
    Call(To(kOne, "a"));
    Post(kOne, "good");
    Post(kOne, "bad");
    CatchUp();
    EXPECT_EQ(Must(store_.Count({.key = "half"})), 0U);
    EXPECT_LE(Must(store_.Count()), 1U);
    EXPECT_EQ(Must(store_.Stats()).early_messages, 0U);
  }

  void ExpectOneKey(const std::string& step, size_t runs) {
    const std::vector<std::string> keys = script_.keys(step);
    ASSERT_EQ(keys.size(), runs) << step;
    EXPECT_THAT(keys, ::testing::Each(keys[0])) << step;
  }
};

TEST_F(HostFailures, AbandonAndSuspendKeepsTheLastGoodStateForAResume) {
  FailWith(HostSettings().unhandled_action);
  const Instance instance = Get(kOne);
  EXPECT_EQ(instance.state, "a.good.");
  EXPECT_THAT(instance.timers, IsEmpty());
  EXPECT_THAT(instance.suspension_reason.value_or(""), HasSubstr("out of tea"));
  EXPECT_EQ(instance.last_error, instance.suspension_reason);
  EXPECT_EQ(instance.locked_by, std::nullopt);

  script_.On("bad", nullptr);
  EXPECT_OK(store_.Control(Action::kResume, kOne));
  EXPECT_EQ(Call(To(kOne, "b")), "a.good.bad.b.");
  ExpectOneKey("bad", 2);
}

TEST_F(HostFailures, AbandonRetriesWithBackOffUntilQuarantine) {
  FailWith(UnhandledAction::kAbandon);
  ExpectOneKey("bad", 3);  // In memory, and then for two claims.
  EXPECT_EQ(host_->Call(To(kOne, "stuck behind it")).status().code(), absl::StatusCode::kAborted);
  for (int i = 0; i < 10; ++i) Pass(absl::Hours(1));
  EXPECT_EQ(Get(kOne).suspension_reason, "quarantined");
  EXPECT_THAT(Get(kOne).last_error.value_or(""), HasSubstr("out of tea"));
  EXPECT_EQ(Saved(kOne), "a.good.");
}

TEST_F(HostFailures, CancelRunsOnCancelOnTheLastGoodState) {
  Reopen({.completion = CompletionAction::kKeep});
  FailWith(UnhandledAction::kCancel);
  EXPECT_EQ(Get(kOne).status, ExecutionStatus::kCanceled);
  EXPECT_EQ(Saved(kOne), "a.good.cancel.");
  EXPECT_EQ(Must(store_.DeadLetters()).messages.at(0).payload, "bad");
}

TEST_F(HostFailures, CancelTerminatesIfOnCancelThrowsToo) {
  script_.On("cancel", Throw);
  FailWith(UnhandledAction::kCancel);
  EXPECT_EQ(Get(kOne).status, ExecutionStatus::kFaulted);
  EXPECT_THAT(script_.steps(), ElementsAre("a", "good", "bad", "cancel"));
}

TEST_F(HostFailures, TerminateKeepsTheRecordAndTheError) {
  FailWith(UnhandledAction::kTerminate);
  EXPECT_EQ(Get(kOne).status, ExecutionStatus::kFaulted);
  EXPECT_EQ(Saved(kOne), "a.good.");
  EXPECT_THAT(Get(kOne).last_error.value_or(""), HasSubstr("out of tea"));
}

TEST_F(HostFailures, AFirstRequestThatThrowsCanBeRetried) {
  script_.On("a", Throw);
  Start();
  for (const Request& request : {To(kOne, "a", "r"), To("k", "a", "r")}) {
    const absl::Status status = host_->Call(request).status();
    EXPECT_EQ(status.code(), absl::StatusCode::kAborted);
    EXPECT_EQ(ErrorOf(status), std::nullopt);
    EXPECT_THAT(status.ToString(), HasSubstr("out of tea"));
  }
  EXPECT_ERROR(host_->Call({.id = kOne}), Error::kNotReady);
  script_.On("a", nullptr);
  EXPECT_EQ(Call(To(kOne, "a", "r")), "a.");
  EXPECT_EQ(Call(To("k", "a", "r")), "a.");
  const std::vector<std::string> keys = script_.keys("a");
  EXPECT_THAT(keys, ElementsAre(keys[0], ::testing::Ne(keys[0]), keys[0], keys[1]));
}

TEST_F(HostFailures, WhatAnotherTypeLeftUninitializedIsTakenOver) {
  Owner owner = Must(store_.Register({.machine = "other"}));
  EXPECT_OK(Must(owner.LoadOrCreate("k", {kOne, "stranger"})).lock.Release());
  Start();
  EXPECT_EQ(Call(To("k", "a")), "a.");
  EXPECT_EQ(Get(kOne).type, "diary");
}

TEST_F(HostFailures, ARequestWhoseSyncFailedTakesEffectOnceWhenRepeated) {
  const auto disk = std::make_shared<SimulatedDisk>();
  files_ = disk;
  Reopen();
  const auto armed = std::make_shared<std::atomic<bool>>(false);
  disk->SetHook([armed](Operation operation, const std::string& path) {
    const bool fails = operation == Operation::kSync && path.find("journal") != std::string::npos &&
                       armed->exchange(false);
    return fails ? MakeError(Error::kIoError, "the disk failed") : absl::OkStatus();
  });
  Start();
  Call(To(kOne, "a"));
  meddler_->HoldNextSave();
  const Answer doubtful = Ask(To(kOne, "b", "r"));
  ASSERT_TRUE(meddler_->AwaitHeldSave());
  *armed = true;
  meddler_->EndHeldSave();
  doubtful.Wait().IgnoreError();  // The failure may fall on a sync before or after its own.
  ASSERT_TRUE(Eventually([&] { return host_->Call(To(kTwo, "c")).ok() && !*armed; }));
  ASSERT_TRUE(Eventually([&] { return host_->Call(To(kOne, "b", "r")).ok(); }));
  EXPECT_EQ(Saved(kOne), "a.b.");
}

TEST_F(HostFailures, RepliesSurviveAPowerCut) {
  const auto disk = std::make_shared<SimulatedDisk>();
  files_ = disk;
  Reopen();
  Start();
  EXPECT_EQ(Call(To("k", "a", "r")), "a.");
  files_ = disk->AfterPowerCut(/*seed=*/1);  // Which drops all that is unsynced.
  Reopen();
  Start();
  EXPECT_EQ(Call(To("k", "a", "r")), "a.");
  EXPECT_THAT(script_.steps(), ElementsAre("a"));
}

TEST_F(HostFailures, WhatCannotBeRestoredOrMisusesItsContextIsSuspended) {
  script_.On("reply", [](Context& context) { context.Reply("to nobody"); });
  script_.On("idle", [](Context& context) { context.Complete(ExecutionStatus::kIdle); });
  script_.On("never", [](Context& context) { context.Delay(absl::InfiniteDuration()); });
  script_.On("odd", [](Context& /*context*/) { throw 7; });
  const std::vector<std::pair<Changes, std::string>> cases = {
      {{.state = "garbage", .set_timers = {{"t", kStart}}}, "not a diary"},
      {{.set_timers = {{"t", kStart}}, .metadata = {{"dormouse.replies", "9:x"}}},
       "dormouse.replies"},
      {{.set_timers = {{"t", kStart}}, .metadata = {{"dormouse.unfinished", "1:x"}}}, "unfinished"},
      {{.set_timers = {{"reply", kStart}}}, "Reply needs a request"},
      {{.set_timers = {{"idle", kStart}}}, "Complete needs"},
      {{.set_timers = {{"never", kStart}}}, "9999"},
      {{.set_timers = {{"odd", kStart}}}, "std::exception"}};
  Start();
  for (const auto& [changes, reason] : cases) {
    const InstanceId id = InstanceId::Random();
    Put(id, changes);
    CatchUp();
    EXPECT_THAT(Get(id).suspension_reason.value_or(""), HasSubstr(reason));
    EXPECT_EQ(Get(id).state, changes.state.value_or(""));
  }
}

TEST_F(HostFailures, ATakenKeyFailsTheStepAndNothingBuildsOnIt) {
  script_.On("take", [](Context& context) { context.AddKey("k"); });
  Start();
  Call(To("k", "owner"));
  Call(To(kOne, "a"));
  const Answer taking = Ask(To(kOne, "take"));
  const Answer behind = Ask(To(kOne, "b"));
  EXPECT_ERROR(taking.Wait(), Error::kKeyTaken);
  EXPECT_ERROR(behind.Wait(), Error::kSuspended);
  EXPECT_EQ(Saved(kOne), "a.");
  EXPECT_EQ(Call(To("k", "c")), "owner.c.");
  EXPECT_THAT(script_.keys("b"), IsEmpty());
}

TEST_F(HostFailures, ABusyOrFullStoreIsAskedAgainWithoutRunningAgain) {
  Start();
  for (const Error error : {Error::kBusy, Error::kNoSpace}) {
    meddler_->RefuseSaves(error, 3);
    Call(To(kOne, "a"));
  }
  EXPECT_EQ(Saved(kOne), "a.a.");
  EXPECT_EQ(meddler_->saves(), 8);

  Start({.timeout = kShortWait});
  meddler_->RefuseSaves(Error::kNoSpace, 1'000'000);
  EXPECT_ERROR(host_->Call(To(kOne, "lost")), Error::kNoSpace);
  CatchUp();
  meddler_->Apply(nullptr);
  EXPECT_EQ(Call(To(kOne, "b")), "a.a.b.");
}

TEST_F(HostFailures, NoSaveCommitsOnTopOfAFailedOne) {
  script_.On("m1", [](Context& context) { context.Delay(absl::Hours(1)); });
  script_.On("m2", [](Context& context) { context.Delay(absl::Hours(2)); });
  Start();
  Call(To(kOne, "a"));
  meddler_->HoldNextSave();
  Post(kOne, "m1");
  ASSERT_TRUE(meddler_->AwaitHeldSave());
  Post(kOne, "m2");
  Post(kOne, "m3");
  ASSERT_TRUE(script_.AwaitRuns("m3"));
  EXPECT_EQ(meddler_->saves(), 2);
  meddler_->EndHeldSave(MakeError(Error::kOutcomeUnknown, "the disk failed"));
  EXPECT_EQ(Call(To(kOne, "b")), "a.m1.m2.m3.b.");
  for (const char* step : {"m1", "m2", "m3"}) ExpectOneKey(step, 2);
}

TEST_F(HostFailures, ALostLockDropsTheCopyAndItsStepsRunAgainWithTheirKeys) {
  script_.On("a", [](Context& context) {
    context.Delay(absl::Nanoseconds(1500));
    context.SetTimer("past", kStart);
  });
  Start();
  Call(To(kOne, "a"));
  Post(kOne, "m");
  Pass(absl::Seconds(1));
  EXPECT_OK(store_.Control(Action::kUnlock, kOne));
  CatchUp();
  for (const char* step : {"past", "m", "delay"}) ExpectOneKey(step, 2);
  EXPECT_EQ(Saved(kOne), "a.past.m.delay.");
}

TEST_F(HostFailures, AnInstanceWhoseLockIsTakenStillRunsOneStepAtATime) {
  const Gate gate;
  script_.On("hold", gate);
  Start();
  Call(To(kOne, "a"));
  const Answer held = Ask(To(kOne, "hold"));
  ASSERT_TRUE(script_.AwaitRuns("hold"));
  EXPECT_OK(store_.Control(Action::kUnlock, kOne));
  Post(kOne, "m");
  ASSERT_TRUE(Eventually([&] { return Get(kOne).locked_by.has_value(); }));  // Claimed afresh.
  const Answer behind = Ask(To(kOne, "b"));
  gate.Open();
  EXPECT_ERROR(held.Wait(), Error::kLockLost);
  EXPECT_EQ(behind.Text(), "a.m.b.");
  EXPECT_EQ(script_.most_in_memory, 1);
}

TEST_F(HostFailures, AForcedTerminationEndsADelayedReply) {
  script_.On("slow", [](Context& context) { context.DelayReply(absl::Hours(1)); });
  Start();
  const Answer slow = Ask(To(kOne, "slow"));
  CatchUp();
  EXPECT_OK(store_.Control(Action::kTerminate, kOne, {.force = true}));
  EXPECT_ERROR(slow.Wait(), Error::kLockLost);
}

TEST_F(HostFailures, ALapsedLeaseIsRegisteredAfresh) {
  meddler_->Apply([](Command& command) {
    if (auto* registering = std::get_if<command::Register>(&command)) {
      registering->options.auto_renew = false;
    }
    return absl::OkStatus();
  });
  Start({.settings = kNeverUnload});
  Call(To(kOne, "a"));
  Post(kOne, "m");
  Pass(absl::Minutes(1));
  ExpectOneKey("m", 2);
  clock_->Advance(absl::Minutes(1));
  EXPECT_EQ(Call(To(kTwo, "b")), "b.");
  CatchUp();
  EXPECT_EQ(Call(To(kOne, "c")), "a.m.c.");
  EXPECT_EQ(Must(store_.Stats()).owners, 1U);
}

TEST_F(HostFailures, AStepGoesOnFromItsCheckpoint) {
  const auto fail_after_checkpoint = [this](Context& context) {
    context.SetProperty("half", true);
    EXPECT_OK(context.Checkpoint());
    EXPECT_EQ(Get(context.id()).status, ExecutionStatus::kExecuting);
    context.SetProperty("lost", true);
    Throw(context);
  };
  for (const char* step : {"request", "message", "timer"}) script_.On(step, fail_after_checkpoint);
  const InstanceId third{0, 3};
  Start();
  EXPECT_FALSE(host_->Call(To(kOne, "request", "r")).ok());
  Put(kTwo, {});
  Post(kTwo, "message");
  Put(third, {.set_timers = {{"timer", kStart}}});
  CatchUp();

  for (const auto& [id, step] :
       {std::pair<InstanceId, std::string>{kOne, "request"}, {kTwo, "message"}, {third, "timer"}}) {
    EXPECT_EQ(Saved(id), step + ".");
    script_.On(step, nullptr);
    EXPECT_OK(store_.Control(Action::kResume, id));
    CatchUp();
    ExpectOneKey(step, 2);
    const Instance instance = Get(id);
    EXPECT_EQ(instance.state, (step + ".").append(step).append("."));
    EXPECT_EQ(instance.status, ExecutionStatus::kIdle);
    EXPECT_EQ(instance.properties, (Named<Property>{{"half", true}}));
    EXPECT_EQ(instance.message_count + instance.timers.size(), 0U);
  }
  EXPECT_EQ(Call(To(kOne, "request", "r")), "request.request.");
}

TEST_F(HostFailures, NothingIsSavedAfterACheckpointFails) {
  script_.On("careless", [](Context& context) {
    EXPECT_ERROR(context.Checkpoint(), Error::kIoError);
    EXPECT_ERROR(context.Checkpoint(), Error::kIoError);
  });
  Start();
  Call(To(kOne, "a"));
  meddler_->RefuseSaves(Error::kIoError, 1);
  EXPECT_ERROR(host_->Call(To(kOne, "careless")), Error::kIoError);
  EXPECT_EQ(Call(To(kOne, "b")), "a.b.");
}

}  // namespace
}  // namespace dormouse::test
