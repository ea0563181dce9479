// The programs in api/examples, as real processes.

#include "tests/api/host/fixture.h"
#include "tests/tools/cli/shell.h"

namespace dormouse::test {
namespace {

class Examples : public ::testing::Test {
 protected:
  std::string Output(const std::string& command, int exit_code = 0) {
    const Shell::Outcome outcome = Shell(scratch_.path(), command).Finish();
    EXPECT_EQ(outcome.exit_code, exit_code) << outcome.output;
    return outcome.output;
  }

  // How many rows of the delay example's InstancesTable meet the condition.
  std::string Rows(const std::string& condition) {
    return Output("dormouse sql delay.dm --csv \"SELECT count(*) AS n FROM InstancesTable WHERE " +
                  condition + "\" | tail -n 1 | tr -d '\\r'");
  }

  // While the delay example waits, it says `waiting` and its 19 rows meet `condition`.
  void ExpectDelay(const std::string& when, const std::string& waiting,
                   const std::string& condition) {
    Shell example(scratch_.path(), "exec delay_example delay.dm " + when);
    EXPECT_EQ(example.ReadLine(), waiting);
    EXPECT_EQ(example.ReadLine(), "Press Enter to let a minute pass.");
    // A creation does not wait for the disk, and only the disk is seen from outside.
    EXPECT_TRUE(Eventually([&] { return Rows("1") == "19\n" || HasFailure(); }));
    EXPECT_EQ(Rows(condition), "19\n");
    example.Write("\n");
    const Shell::Outcome outcome = example.Finish();
    EXPECT_EQ(outcome.exit_code, 0);
    EXPECT_EQ(outcome.output, "19 replies, 0 instances, 0 in memory\n");
    EXPECT_EQ(Rows("1"), "0\n");
  }

  const ScratchDirectory scratch_;
};

TEST_F(Examples, TheFirstProgramCountsItsRuns) {
  EXPECT_EQ(Output("first_example && first_example"), "visit 1\nvisit 2\n");
}

TEST_F(Examples, ThePollLoopServesItsInputWhileATimerWaits) {
  Shell loop(scratch_.path(), "exec poll_example reminders.dm");
  loop.Write("3600000 in an hour\n1 tea\n");
  EXPECT_EQ(loop.ReadLine(), "tea");
  loop.Write("0 toast\n");
  EXPECT_EQ(loop.ReadLine(), "toast");
  EXPECT_EQ(Output("printf 'soon\\n5 jam' | poll_example other.dm"),
            "a line needs a number of milliseconds and a text\njam\n");
}

TEST_F(Examples, TheSagaChargesOnceThoughKilledRightAfterCharging) {
  EXPECT_EQ(Output("exec saga_example shop --die-after-charging", /*exit_code=*/-1),
            "order/1042: placed\n"
            "order/1043: placed\n"
            "order/1042: charged\n");
  EXPECT_EQ(Output("saga_example shop"),
            "order/1042: already charged\n"
            "order/1042: shipped\n"
            "order/1042: placed\n"
            "order/1043: placed\n"
            "order/1043: not paid in time\n");
  EXPECT_EQ(Output("cat shop/charges/*"), "order/1042\n");
  Store store = Must(Store::Open(scratch_ / "shop/orders.dm"));
  EXPECT_EQ(Must(store.Count()), Must(store.Count({.type = "dormouse.reply"})));
}

TEST_F(Examples, ADelayBeforeTheReplyLeavesInstancesUninitialized) {
  ExpectDelay("before", "0 replies, 19 instances, 19 in memory",
              "IsInitialized = 0 AND PendingTimer IS NULL");
}

TEST_F(Examples, ADelayAfterTheReplyLeavesThemIdleOnATimer) {
  ExpectDelay("after", "19 replies, 19 instances, 0 in memory",
              "IsInitialized = 1 AND ExecutionStatus = 'Idle' AND PendingTimer IS NOT NULL");
}

}  // namespace
}  // namespace dormouse::test
