// Orders of events that threads would seldom produce, with no thread or store.

#include "api/host/machine.h"

#include "tests/api/host/fixture.h"

namespace dormouse::test {
namespace {

using host::Order;

class HostMachine : public ::testing::Test {
 protected:
  // Grants the instance, with calls that came before the load. Each is its own request id.
  void Load(std::initializer_list<const char*> requests) {
    grant_.id = kOne;
    grant_.initialized = true;
    machine_.emplace(options_, grant_, kStart, answered_);
    host::Calls calls;
    for (const char* request : requests) {
      calls.push_back({.request = {.id = kOne, .request_id = request},
                       .done = [](const absl::StatusOr<Bytes>& /*reply*/) {},
                       .arrived = kStart,
                       .informed = true,
                       .receipt_sought = true});
    }
    machine_->Add(calls);
  }

  // The orders up to the next kWait, but for a watch.
  std::vector<Order> Orders() {
    std::vector<Order> orders;
    for (Order order{}; (order = machine_->Next(now_, /*crowded=*/false)) != Order::kWait;) {
      if (order != Order::kWatch) orders.push_back(order);
    }
    return orders;
  }

  // Ends the running step, with `state` as its state and its reply.
  std::vector<Order> Ran(const char* state, Changes changes = {}) {
    changes.state = state;
    machine_->step().changes = std::move(changes);
    machine_->step().reply = state;
    machine_->Ran(now_);
    return Orders();
  }

  std::vector<Order> Saved(const absl::Status& status = absl::OkStatus()) {
    machine_->Saved(status);
    return Orders();
  }

  std::vector<std::string> Answers() {
    std::vector<std::string> answers;
    for (const host::Call& call : std::exchange(answered_, {})) {
      answers.emplace_back(call.answer.ok() ? call.answer->view()
                                            : NameOf(*ErrorOf(call.answer.status())));
    }
    return answers;
  }

  HostOptions options_;
  Grant grant_;
  Clock::Reading now_{kStart, absl::ZeroDuration()};
  host::Calls answered_;
  std::optional<host::Machine> machine_;
};

TEST_F(HostMachine, StepsThatRunDuringASaveShareTheNext) {
  Load({"1", "2", "3", "2"});
  EXPECT_THAT(Orders(), ElementsAre(Order::kRun));
  EXPECT_THAT(Ran("a"), ElementsAre(Order::kRun, Order::kSave));
  const absl::Time later = kStart + absl::Hours(1);
  EXPECT_THAT(Ran("b", {.set_timers = {{"gone", later}, {"moved", later}}}),
              ElementsAre(Order::kRun));
  EXPECT_THAT(Ran("c", {.set_timers = {{"moved", later + kTick}}, .clear_timers = {"gone"}}),
              IsEmpty());
  EXPECT_THAT(Answers(), IsEmpty());

  EXPECT_THAT(Saved(), ElementsAre(Order::kSave));
  EXPECT_THAT(Answers(), ElementsAre("a"));
  EXPECT_EQ(machine_->changes().state, "c");
  EXPECT_EQ(machine_->changes().set_timers, (Named<absl::Time>{{"moved", later + kTick}}));
  EXPECT_THAT(Saved(), IsEmpty());
  EXPECT_THAT(Answers(), ElementsAre("b", "c", "b"));
  EXPECT_EQ(machine_->alarm().wall, later + kTick);
  EXPECT_EQ(machine_->alarm().monotonic, absl::Minutes(1));
}

TEST_F(HostMachine, ARefusalTakesWithItAllThatWasBuiltOnIt) {
  Load({"1", "2", "1", "3", "4"});
  Orders();
  Ran("a");
  Ran("b");
  EXPECT_THAT(Saved(MakeError(Error::kTooLarge, "the state")), IsEmpty());  // A step is running.
  EXPECT_THAT(Ran("c"), ElementsAre(Order::kSave));
  EXPECT_THAT(Answers(), ElementsAre("too_large", "too_large", "too_large", "too_large"));
  EXPECT_EQ(machine_->changes().suspend, "the state");
  EXPECT_EQ(machine_->changes().state, std::nullopt);
  EXPECT_THAT(machine_->changes().metadata, IsEmpty());
  EXPECT_THAT(Saved(), ElementsAre(Order::kRelease));
  EXPECT_EQ(machine_->calls().size(), 1U);
}

TEST_F(HostMachine, NewsOfItsOwnUnlockingFailsNoCall) {
  options_.settings = kUnloadAtOnce;
  Load({"1"});
  Orders();
  EXPECT_THAT(Ran("a"), ElementsAre(Order::kSave));
  EXPECT_TRUE(machine_->changes().unlock);
  machine_->Heard(MakeError(Error::kLockLost, "it has ended"));
  EXPECT_THAT(Orders(), IsEmpty());
  EXPECT_THAT(Saved(), ElementsAre(Order::kForget));
  EXPECT_THAT(Answers(), ElementsAre("a"));
}

TEST_F(HostMachine, ATimerWaitsForAnEarlierMessageThatIsStillOnItsWay) {
  grant_.timers = {{"timeout", kStart + absl::Seconds(2)}};
  Load({"1"});
  Orders();
  Ran("a");
  Saved();
  now_.wall += absl::Seconds(3);
  EXPECT_THAT(Orders(), ElementsAre(Order::kLook));
  Instance found;
  found.locked_by = "web-1";
  found.message_count = 1;
  machine_->Looked(found);
  EXPECT_THAT(Orders(), IsEmpty());
  EXPECT_FALSE(machine_->at_rest());

  machine_->Heard(News{.messages = {{.payload = "paid", .arrived = kStart + absl::Seconds(1)}}});
  EXPECT_THAT(Orders(), ElementsAre(Order::kRun));
  EXPECT_EQ(machine_->step().message.payload, "paid");
  EXPECT_THAT(Ran("b"), ElementsAre(Order::kRun));
  EXPECT_EQ(machine_->step().timer, "timeout");
}

TEST_F(HostMachine, ATimerFiresOnlyOnceItIsDurable) {
  Load({"1"});
  Orders();
  EXPECT_THAT(Ran("a", {.set_timers = {{"now", kStart}}}), ElementsAre(Order::kSave));
  EXPECT_THAT(Saved(), ElementsAre(Order::kRun));
}

TEST_F(HostMachine, ARecoveredInstanceKeepsItsAttemptsUntilAStepHasEnded) {
  grant_.reasons = {Reason::kRecovered};
  grant_.messages = {{.payload = "kills its host"}};
  grant_.message_count = 1;
  Load({});
  EXPECT_THAT(Orders(), ElementsAre(Order::kRun));
  EXPECT_THAT(Ran("a"), ElementsAre(Order::kSave));
  EXPECT_EQ(machine_->changes().ack, 1U);
}

TEST_F(HostMachine, AnInstanceThatIsNeverIdleIsStillSaved) {
  grant_.messages.resize(grant_.message_count = host::Machine::kTurn + 1);
  Load({});
  Orders();
  for (uint64_t step = 1; step < host::Machine::kTurn; ++step) {
    ASSERT_THAT(Ran("a"), ElementsAre(Order::kRun));
  }
  EXPECT_THAT(Ran("a"), ElementsAre(Order::kSave, Order::kRun));
  EXPECT_EQ(machine_->changes().ack, host::Machine::kTurn);
}

TEST_F(HostMachine, ACancellationOvertakesABacklog) {
  grant_.messages.resize(grant_.message_count = 150);
  Load({});
  Orders();
  now_.wall += absl::Seconds(1);
  EXPECT_THAT(Ran("a"), ElementsAre(Order::kLook));
  Instance found;
  found.locked_by = "web-1";
  found.message_count = 150;
  found.cancel_requested = true;
  machine_->Looked(found);
  EXPECT_THAT(Orders(), ElementsAre(Order::kRun));
  EXPECT_EQ(machine_->step().occasion, host::Occasion::kCancel);
}

TEST_F(HostMachine, NothingIsTerminatedThatHasPassedToAnotherHost) {
  options_.settings.unhandled_action = UnhandledAction::kTerminate;
  Load({"1"});
  Orders();
  machine_->step().failure = absl::AbortedError("it threw");
  EXPECT_THAT(Ran("half"), ElementsAre(Order::kSave));
  EXPECT_THAT(Saved(MakeError(Error::kLockLost, "it has ended")), ElementsAre(Order::kRelease));
}

}  // namespace
}  // namespace dormouse::test
