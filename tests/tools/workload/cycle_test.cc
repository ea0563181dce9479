#include "tools/workload/cycle.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "tests/support/testing.h"
#include "tools/workload/driver.h"
#include "tools/workload/inputs.h"
#include "tools/workload/text.h"

namespace dormouse::workload {
namespace {

using test::Must;

enum class Fault : uint8_t { kNone, kIgnoresASave, kLosesTheLastSave, kKeepsTimer, kKeepsLock };

// A store in a map, which acknowledges only when it must, and may cheat.
class FakeDriver final : public Driver, public Caller {
 public:
  explicit FakeDriver(Fault fault) : fault_(fault) {}

  absl::Status Open(const std::string& /*directory*/, const Shape& /*shape*/) override {
    return absl::OkStatus();
  }
  absl::StatusOr<Caller*> AddCaller(uint64_t /*window*/) override {
    saves_ = durable_ = most_in_flight_ = 0;
    return this;
  }
  absl::StatusOr<Stored> Read(InstanceId id) override { return instances_.at(id); }
  absl::Status Close() override {
    if (held_ != nullptr && fault_ == Fault::kLosesTheLastSave) *held_ = before_;
    if (held_ != nullptr && fault_ == Fault::kKeepsTimer) held_->timer = absl::UnixEpoch();
    if (held_ != nullptr && fault_ == Fault::kKeepsLock) held_->locked = true;
    return absl::OkStatus();
  }

  absl::Status Insert(InstanceId id, std::string_view state, absl::Time timer) override {
    instances_[id] = {std::string(state), timer};
    ++saves_;
    return absl::OkStatus();
  }
  absl::StatusOr<std::string_view> Load(InstanceId id) override {
    held_ = &instances_.at(id);
    return held_->state;
  }
  absl::Status Save(std::string_view state, absl::Time timer) override {
    before_ = *held_;
    if (++saves_ > 1 || fault_ != Fault::kIgnoresASave) *held_ = {std::string(state), timer};
    most_in_flight_ = std::max(most_in_flight_, saves_ - durable_);
    return absl::OkStatus();
  }
  absl::StatusOr<uint64_t> Await(uint64_t saves) override {
    return durable_ = std::max(durable_, saves);
  }

  uint64_t durable() const { return durable_; }
  uint64_t most_in_flight() const { return most_in_flight_; }

 private:
  const Fault fault_;
  std::map<InstanceId, Stored> instances_;
  Stored* held_ = nullptr;
  Stored before_;
  uint64_t saves_ = 0;
  uint64_t durable_ = 0;
  uint64_t most_in_flight_ = 0;
};

class CycleTest : public testing::Test {
 protected:
  absl::StatusOr<CycleResult> RunWith(Fault fault) {
    FakeDriver driver(fault);
    return RunCycles(options_, driver);
  }

  test::ScratchDirectory scratch_;
  CycleOptions options_{.instances = 50,
                        .state_bytes = 100,
                        .in_flight = 8,
                        .seconds = 0.2,
                        .directory = scratch_.path()};
};

TEST_F(CycleTest, CountsWhatIsDurableAndKeepsToTheWindow) {
  FakeDriver driver(Fault::kNone);
  const CycleResult result = Must(RunCycles(options_, driver));
  EXPECT_EQ(result.cycles, driver.durable());
  EXPECT_EQ(driver.most_in_flight(), std::min(options_.in_flight, result.cycles));
  EXPECT_GE(result.seconds, options_.seconds);
}

TEST_F(CycleTest, CatchesAStoreThatDropsWork) {
  EXPECT_ERROR(RunWith(Fault::kIgnoresASave), Error::kCorrupt, "state");
  EXPECT_ERROR(RunWith(Fault::kLosesTheLastSave), Error::kCorrupt, "last acknowledged state");
  EXPECT_ERROR(RunWith(Fault::kKeepsTimer), Error::kCorrupt, "timer");
  EXPECT_ERROR(RunWith(Fault::kKeepsLock), Error::kCorrupt, "locked");
  EXPECT_TRUE(std::filesystem::is_empty(scratch_.path()));
}

TEST_F(CycleTest, RunsOnDormouse) {
  std::ofstream(scratch_ / "not ours") << "kept";
  for (const auto& [in_flight, threads] : {std::pair{1, 1}, {16, 1}, {16, 3}}) {
    options_.in_flight = in_flight;
    options_.threads = threads;
    const CycleResult result = Must(RunCycles(options_));
    EXPECT_GT(result.cycles, 0);
    EXPECT_GT(result.load_us.p50, 0);
    EXPECT_GE(result.durable_us.p50, result.save_us.p50);
  }
  EXPECT_TRUE(std::filesystem::remove(scratch_ / "not ours"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch_.path()));
}

TEST_F(CycleTest, RefusesBadOptions) {
  EXPECT_ERROR(RunCycles({.instances = 0}), Error::kInvalid, "instances");
  EXPECT_ERROR(RunCycles({.in_flight = 2, .threads = 3}), Error::kInvalid, "in flight");
  EXPECT_ERROR(RunCycles({.seconds = 0}), Error::kInvalid, "seconds");
  EXPECT_ERROR(RunCycles({.states = scratch_.path()}), Error::kInvalid, "no files");
  EXPECT_ERROR(RunCycles({.directory = scratch_ / "absent"}), Error::kIoError, "absent");
}

TEST_F(CycleTest, TakesStatesFromFiles) {
  std::ofstream(scratch_ / "a") << "first";
  std::ofstream(scratch_ / "b") << "the second";
  States states = Must(States::FromFiles(scratch_.path()));
  std::set<std::string_view> seen;
  for (uint64_t saves = 0; saves < 20; ++saves) seen.insert(states.Make(1, saves));
  EXPECT_THAT(seen, testing::ElementsAre("first", "the second"));

  options_.states = scratch_.path();
  EXPECT_OK(RunWith(Fault::kNone));
}

TEST(Text, FormatsFigures) {
  EXPECT_EQ(FormatCount(999), "999");
  EXPECT_EQ(FormatCount(1'234'567), "1,234,567");
  EXPECT_EQ(FormatMicroseconds(0.841), "0.84 us");
  EXPECT_EQ(FormatMicroseconds(212.4), "212 us");
  EXPECT_EQ(FormatMicroseconds(999.7), "1.00 ms");
  EXPECT_EQ(FormatMicroseconds(12.5e6), "12.5 s");
}

}  // namespace
}  // namespace dormouse::workload
