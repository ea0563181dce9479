// Requests and their replies.

#include <algorithm>
#include <random>
#include <set>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tests/api/host/fixture.h"

namespace dormouse::test {
namespace {

using HostCalls = HostEitherWay;
INSTANTIATE_TEST_SUITE_P(Resident, HostCalls, ::testing::Bool());

TEST_P(HostCalls, FindLoadOrCreateTheInstanceByIdOrKey) {
  script_.On("name", [](Context& context) { context.AddKey("alias"); });
  EXPECT_EQ(Call(To(kOne, "name")), "name.");
  EXPECT_EQ(Saved(kOne), "name.");
  EXPECT_EQ(Call({.key = "alias", .payload = "b"}), "name.b.");
  EXPECT_EQ(Call(To("new", "c")), "c.");
  EXPECT_EQ(Call(To("new", "d")), "c.d.");
  EXPECT_EQ(Must(store_.Count()), 2U);

  EXPECT_ERROR(host_->Call({.id = kTwo}), Error::kNotFound);
  EXPECT_ERROR(host_->Call({.key = "none"}), Error::kKeyNotFound);
}

TEST_P(HostCalls, FollowAKeyThatIsFreedOrCompleted) {
  script_.On("free", [](Context& context) { context.FreeKey("k"); });
  script_.On("close", [](Context& context) { context.CompleteKey("k"); });
  const Answer first = Ask(To("k", "free"));
  const Answer second = Ask(To("k", "close"));
  const Answer third = Ask(To("k", "c"));
  EXPECT_EQ(first.Text(), "free.");
  EXPECT_EQ(second.Text(), "close.");
  EXPECT_ERROR(third.Wait(), Error::kKeyCompleted);
}

TEST_P(HostCalls, ToOneAddressAreDeliveredInOrder) {
  std::vector<Answer> answers;
  answers.reserve(250);
  for (int i = 0; i < 250; ++i) answers.push_back(Ask(To("shared", std::to_string(i))));
  std::string expected;
  for (int i = 0; i < 250; ++i) {
    expected += std::to_string(i) + ".";
    ASSERT_EQ(answers[i].Text(), expected);
  }
}

TEST_P(HostCalls, ARepeatedRequestIdGetsTheFirstReplyThroughARestart) {
  EXPECT_EQ(Call(To(kOne, "a", "r1")), "a.");
  EXPECT_EQ(Call(To(kOne, "b", "r2")), "a.b.");
  EXPECT_EQ(Call(To(kOne, "other", "r1")), "a.");
  Reopen();
  Start({.settings = settings()});
  EXPECT_EQ(Call(To(kOne, "a", "r1")), "a.");
  EXPECT_EQ(Call(To(kTwo, "c", "r1")), "c.");
  EXPECT_THAT(script_.steps(), ElementsAre("a", "b", "c"));
}

TEST_P(HostCalls, NoReplyOrRepeatOfItComesBeforeItsSave) {
  meddler_->HoldNextSave();
  const Answer first = Ask(To(kOne, "a", "r1"));
  ASSERT_TRUE(meddler_->AwaitHeldSave());
  const Answer repeat = Ask(To(kOne, "a", "r1"));
  EXPECT_EQ(Call(To(kTwo, "b")), "b.");  // The host has seen the repeat by now.
  EXPECT_FALSE(first.ready());
  EXPECT_FALSE(repeat.ready());
  meddler_->EndHeldSave();
  EXPECT_EQ(first.Text(), "a.");
  EXPECT_EQ(repeat.Text(), "a.");
}

TEST_P(HostCalls, RepliesOutliveTheirInstanceForTheRetention) {
  script_.On("end", Finish);
  EXPECT_EQ(Call(To("k", "a", "r1")), "a.");
  EXPECT_EQ(Call(To("k", "end", "r2")), "a.end.");
  Pass(absl::Hours(23));
  EXPECT_EQ(Call(To("k", "a", "r1")), "a.");
  EXPECT_EQ(Call({.key = "k", .payload = "end", .request_id = "r2"}), "a.end.");
  CatchUp();
  EXPECT_EQ(Must(store_.Count({.type = "diary"})), 0U);

  EXPECT_EQ(Call(To("k", "new")), "new.");
  EXPECT_EQ(Call(To("k", "end", "r2")), "a.end.");  // Though the key now leads to another.
  EXPECT_THAT(script_.steps(), ElementsAre("a", "end", "new"));
  Pass(absl::Hours(1));
  EXPECT_EQ(Must(store_.Count()), 1U);
  EXPECT_EQ(Call(To("k", "a", "r1")), "new.a.");
}

TEST_P(HostCalls, TwoInstancesThatAnsweredOneRequestBothComplete) {
  script_.On("name", [](Context& context) { context.AddKey("k"); });
  script_.On("free", [](Context& context) { context.FreeKey("k"); });
  script_.On("end", Finish);
  for (const InstanceId id : {kOne, kTwo}) {
    Call(To(id, "name"));
    Call(To("k", "free", "r1"));
  }
  EXPECT_EQ(Call(To(kOne, "end")), "name.free.end.");
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_EQ(Call(To(kTwo, "end", "r2")), "name.free.end.");
  }
  CatchUp();
  EXPECT_EQ(Must(store_.Count({.type = "diary"})), 0U);
}

TEST_F(HostTest, AReplyIsForgottenInTimeThoughCompletedInstancesAreKept) {
  script_.On("end", Finish);
  Reopen({.completion = CompletionAction::kKeep});
  Start({.reply_retention = absl::Hours(1)});
  Call(To("k", "end", "r"));
  Pass(absl::Hours(1));
  EXPECT_EQ(Must(store_.Count({.type = "dormouse.reply"})), 0U);
  Call(To("k", "end", "r"));
  EXPECT_EQ(script_.keys("end").size(), 2U);
}

TEST_F(HostTest, ACheckpointAfterADelayGoesOnInTheSameHandler) {
  script_.On("slow", [](Context& context) { context.DelayReply(absl::ZeroDuration()); });
  script_.On("reply", [](Context& context) {
    EXPECT_OK(context.Checkpoint());
    Throw(context);
  });
  Start();
  EXPECT_FALSE(host_->Call(To(kOne, "slow", "r")).ok());
  CatchUp();
  script_.On("reply", nullptr);
  ASSERT_OK(store_.Control(Action::kResume, kOne));
  CatchUp();
  EXPECT_EQ(Saved(kOne), "slow.reply.reply.");
  EXPECT_EQ(script_.keys("reply").at(0), script_.keys("reply").at(1));
}

TEST_F(HostTest, StoppingInADelayAfterACheckpointLeavesTheOutcomeUnknown) {
  script_.On("slow", [](Context& context) {
    EXPECT_OK(context.Checkpoint());
    context.DelayReply(absl::Hours(1));
  });
  Start();
  const Answer answer = Ask(To(kOne, "slow"));
  CatchUp();
  EXPECT_OK(host_->Stop());
  EXPECT_ERROR(answer.Wait(), Error::kOutcomeUnknown, "checkpoint");
}

TEST_F(HostTest, ATimerThatIsSetAgainBeforeACheckpointFiresAgain) {
  script_.On("tick", [this](Context& context) {
    if (script_.keys("tick").size() > 1) return;
    context.SetTimer("tick", kStart);
    EXPECT_OK(context.Checkpoint());
  });
  Put(kOne, {.set_timers = {{"tick", kStart}}});
  Start();
  CatchUp();
  EXPECT_THAT(script_.steps(), ElementsAre("tick", "tick"));
}

TEST_F(HostTest, RemembersABoundedNumberAndSizeOfReplies) {
  script_.On("end", Finish);
  script_.On("big", [](Context& context) { context.Reply(std::string(200 << 10, 'x')); });
  Start({.remembered_replies = 2, .reply_retention = absl::ZeroDuration()});
  for (const char* step : {"a", "b", "c"}) Call(To(kOne, step, step));
  EXPECT_EQ(Call(To(kOne, "b", "b")), "a.b.");
  EXPECT_EQ(Call(To(kOne, "a", "a")), "a.b.c.a.");

  for (const char* id : {"r1", "r2", "r2"}) Call(To(kOne, "big", id));
  EXPECT_EQ(script_.keys("big").size(), 2U);
  EXPECT_LT(Get(kOne).metadata.at("dormouse.replies").size(), 256U << 10);
  Call(To(kOne, "end"));
  EXPECT_EQ(Must(store_.Count()), 0U);
}

TEST_F(HostTest, ADelayedReplyKeepsTheInstanceUnsavedAndHoldsNoThread) {
  script_.On("slow", [](Context& context) {
    context.Send({.key = "elsewhere"});
    context.DelayReply(absl::Hours(1));
  });
  script_.On("reply", [](Context& context) { context.Reply("at last"); });
  Start({.settings = {.time_to_persist = absl::ZeroDuration(),
                      .time_to_unload = absl::ZeroDuration()},
         .threads = 1});
  const Answer slow = Ask(To(kOne, "slow"));
  const Answer behind = Ask(To(kOne, "b"));
  EXPECT_EQ(Call(To(kTwo, "c")), "c.");
  Pass(absl::Hours(1) - kTick);
  EXPECT_FALSE(slow.ready() || behind.ready());
  EXPECT_FALSE(Get(kOne).initialized);
  EXPECT_EQ(Get(kOne).locked_by, "web-1");
  EXPECT_EQ(Must(store_.Stats()).early_messages, 0U);

  clock_->Advance(kTick);
  EXPECT_EQ(slow.Text(), "at last");
  EXPECT_EQ(behind.Text(), "slow.reply.b.");
  EXPECT_EQ(Must(store_.Stats()).early_messages, 1U);
  EXPECT_NE(script_.keys("slow"), script_.keys("reply"));
}

TEST_F(HostTest, ACallWaitsForAnotherHostsLockUntilTheTimeout) {
  Start();
  EXPECT_EQ(Call(To("k", "a")), "a.");
  Host impatient = NewHost({.machine = "web-2", .timeout = kShortWait});
  EXPECT_ERROR(impatient.Call(To("k", "b")), Error::kLocked, "web-1");

  Host patient = NewHost({.machine = "web-3", .timeout = kLongWait});
  const Answer waiting(patient, To("k", "c"));
  Pass(absl::Minutes(1));
  EXPECT_EQ(waiting.Text(), "a.c.");
}

TEST_F(HostTest, APinnedInstanceIsOnlyForItsMachine) {
  script_.On("pin", [](Context& context) { context.SetAffinity(context.machine()); });
  script_.On("move", [](Context& context) { context.SetAffinity("web-2"); });
  Start({.settings = kUnloadAtOnce});
  Host other = NewHost({.machine = "web-2"});
  Call(To(kOne, "pin"));
  EXPECT_ERROR(other.Call(To(kOne, "b")), Error::kWrongHost, "web-1");
  Start();
  Call(To(kOne, "move"));
  EXPECT_ERROR(host_->Call(To(kOne, "c")), Error::kWrongHost, "web-2");
  EXPECT_EQ(Answer(other, To(kOne, "d")).Text(), "pin.move.d.");
}

TEST_F(HostTest, AHandlerMayCallButNotWait) {
  std::optional<Answer> inner;
  script_.On("outer", [&](Context& /*context*/) {
    EXPECT_ERROR(host_->Call(To(kTwo, "no")), Error::kInvalid, "must not wait");
    EXPECT_ERROR(host_->CatchUp(), Error::kInvalid);
    EXPECT_ERROR(host_->Stop(), Error::kInvalid);
    inner = Ask(To(kOne, "inner"));
  });
  Start();
  EXPECT_EQ(Call(To(kOne, "outer")), "outer.");
  EXPECT_EQ(inner->Text(), "outer.inner.");
}

TEST_F(HostTest, RefusesBadOptionsAndRequests) {
  const Named<WorkflowFactory> diary = {{"diary", Factory<Diary>(&script_)}};
  EXPECT_ERROR(Host::Start(store_, {}), Error::kInvalid, "at least one workflow");
  EXPECT_ERROR(Host::Start(store_, {{"diary", nullptr}}), Error::kInvalid, "no factory");
  EXPECT_ERROR(Host::Start(store_, {{"dormouse.reply", diary.at("diary")}}), Error::kInvalid,
               "own");
  EXPECT_ERROR(Host::Start(store_, diary, {.threads = 0}), Error::kInvalid, "threads");
  EXPECT_ERROR(Host::Start(store_, diary, {.max_resident = 0}), Error::kInvalid, "max_resident");
  EXPECT_ERROR(Host::Start(store_, diary, {.settings = {.time_to_unload = -kTick}}),
               Error::kInvalid, "time_to_unload");
  Store polled = Must(Store::Open("polled", {.persistence = false, .polled = true}));
  EXPECT_ERROR(Host::Start(polled, diary), Error::kInvalid, "polled");

  Start();
  EXPECT_ERROR(host_->Call({}), Error::kInvalid, "exactly one");
  EXPECT_ERROR(host_->Call({.id = kOne, .key = "k"}), Error::kInvalid, "exactly one");
  EXPECT_ERROR(host_->Call(To("", "a")), Error::kInvalid, "empty");
  EXPECT_ERROR(host_->Call(To(InstanceId(), "a")), Error::kInvalid, "nil");
  EXPECT_ERROR(host_->Call({.id = kOne, .type = "dairy"}), Error::kInvalid, "dairy");
  EXPECT_ERROR(host_->Call(To(kOne, "a", std::string(1025, 'r'))), Error::kTooLarge, "request id");
  EXPECT_ERROR(host_->CallAsync(To(kOne, "a"), nullptr), Error::kInvalid, "callback");
  Put(kTwo, {}, "stranger");
  EXPECT_ERROR(host_->Call({.id = kTwo}), Error::kInvalid, "stranger");
  EXPECT_EQ(Get(kTwo).locked_by, std::nullopt);
}

// Two cramped hosts share four instances while saves fail and an operator takes locks away.
TEST_F(HostTest, EveryRequestAndMessageTakesEffectOnceThroughFaults) {
  constexpr int kClients = 4;
  constexpr int kRounds = 15;
  files_ = io::PosixFileSystem();  // Its syncs give calls time to overlap.
  path_ = scratch_ / "store";
  Reopen();
  for (const uint64_t seed : Seeds(3)) {
    SCOPED_TRACE(seed);
    const auto key_of = [&](uint64_t n) { return absl::StrFormat("%d/%d", seed, n % 4); };
    const auto id_of = [&](uint64_t n) { return InstanceId{seed, 1 + n % 4}; };
    for (int n = 0; n < 4; ++n) Put(id_of(n), {.add_keys = {key_of(n)}});
    meddler_->Apply([random = std::mt19937(seed)](const Command& command) mutable {
      constexpr std::array kFaults = {Error::kBusy, Error::kNoSpace, Error::kOutcomeUnknown};
      if (!std::holds_alternative<command::Save>(command) || random() % 12 != 0) {
        return absl::OkStatus();
      }
      return MakeError(kFaults[random() % kFaults.size()], "as the test wishes");
    });
    std::array hosts = {NewHost({.settings = kUnloadAtOnce, .max_resident = 2}),
                        NewHost({.settings = kUnloadAtOnce, .max_resident = 3})};
    const auto client = [&](int number) {
      std::mt19937 random(seed * kClients + number);
      for (int round = 0; round < kRounds; ++round) {
        const std::string step = absl::StrFormat("%d-%d", number, round);
        const uint64_t n = random();
        Post(id_of(random()), "m" + step);
        if (random() % 8 == 0) {
          EXPECT_OK(store_.Control(Action::kUnlock, id_of(random())));
        }
        absl::StatusOr<Bytes> reply;
        for (int tries = 0; tries < 100 && !reply.ok(); ++tries) {
          reply = hosts[random() % 2].Call(random() % 2 == 0 ? To(key_of(n), step, step)
                                                             : To(id_of(n), step, step));
          // So many lost claims in a row can quarantine it.
          if (!reply.ok()) store_.Control(Action::kResume, id_of(n)).IgnoreError();
        }
        ASSERT_OK(reply);
        EXPECT_TRUE(Saved(id_of(n)).starts_with(reply->view()));
      }
    };
    {
      std::vector<std::jthread> clients;
      clients.reserve(kClients);
      for (int number = 0; number < kClients; ++number) clients.emplace_back(client, number);
    }
    meddler_->Apply(nullptr);
    hosts[1].Stop().IgnoreError();  // It may have met the last of the faults.
    EXPECT_OK(hosts[0].CatchUp());
    std::multiset<std::string> steps;
    for (int n = 0; n < 4; ++n) {
      EXPECT_OK(store_.Control(Action::kResume, id_of(n)));
      const std::string diary = Answer(hosts[0], To(id_of(n), "")).Text();
      for (const auto step : absl::StrSplit(diary, '.', absl::SkipEmpty())) steps.emplace(step);
    }
    EXPECT_EQ(steps.size(), 2U * kClients * kRounds);
    EXPECT_EQ(std::ranges::adjacent_find(steps), steps.end());
  }
}

}  // namespace
}  // namespace dormouse::test
