// The demo forks, so no test in this program may open a store itself.

#include "tools/workload/demo.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/support/testing.h"
#include "tools/workload/orders.h"

namespace dormouse::workload {
namespace {

TEST(Demo, FinishesEveryOrderAndCanRunAgain) {
  const test::ScratchDirectory scratch;
  for (const uint64_t orders : {500, 1}) {
    const DemoOptions options{.store = scratch / "demo.dm", .orders = orders, .sleep_seconds = 0.1};
    std::ostringstream out;
    const DemoResult result = test::Must(RunDemo(options, out));
    EXPECT_EQ(result.orders, orders);
    EXPECT_GE(result.finished_by_first * 2, orders);
    EXPECT_GT(result.reopen_us, 0);
    EXPECT_GT(result.durable_us.p50, 0);
    Print(options, result, out);
    EXPECT_THAT(out.str(), testing::HasSubstr("killed with SIGKILL"));
    EXPECT_THAT(out.str(), testing::HasSubstr("dormouse show " + options.store));
  }
}

TEST(Demo, ReplacesOnlyItsOwnStore) {
  const test::ScratchDirectory scratch;
  std::ofstream(scratch / "mine") << "kept";
  std::ostringstream out;
  EXPECT_ERROR(RunDemo({.store = scratch.path()}, out), Error::kInvalid, "did not make it");
  EXPECT_ERROR(RunDemo({.store = scratch / "mine"}, out), Error::kInvalid, "did not make it");
  EXPECT_EQ(std::filesystem::file_size(scratch / "mine"), 4);
}

class CheckOrderTest : public testing::Test {
 protected:
  CheckOrderTest() {
    order_.status = ExecutionStatus::kClosed;
    order_.state = "7\nplaced by host-1\npaid by host-1\nshipped by host-2\ndelivered by host-2\n";
  }

  absl::Status Check() const { return CheckOrder(7, order_, receipts_); }

  Instance order_;
  Receipts receipts_{{{1, 0}, {1, 0}, {0, 1}, {0, 1}}};
};

TEST_F(CheckOrderTest, OnlyTheKilledHostMayMissAReceipt) {
  EXPECT_OK(Check());
  receipts_[1] = {0, 0};
  EXPECT_OK(Check());
  receipts_[2] = {0, 0};
  EXPECT_ERROR(Check(), Error::kCorrupt, "receipts");
}

TEST_F(CheckOrderTest, CatchesAnOrderThatFinishedTwice) {
  receipts_[3] = {1, 1};
  EXPECT_ERROR(Check(), Error::kCorrupt, "delivered 2 times");
}

TEST_F(CheckOrderTest, CatchesAnOrderThatDidNotFinish) {
  order_.status = ExecutionStatus::kIdle;
  EXPECT_ERROR(Check(), Error::kCorrupt, "did not finish");
}

TEST_F(CheckOrderTest, CatchesAMissingStep) {
  order_.state = "7\nplaced by host-1\nshipped by host-2\ndelivered by host-2\n";
  EXPECT_ERROR(Check(), Error::kCorrupt, "receipts");
}

}  // namespace
}  // namespace dormouse::workload
