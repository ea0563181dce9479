// A long script must keep every live handle, and few others.

#include <array>
#include <memory>
#include <string>

#include "absl/strings/str_format.h"
#include "api/ops/ops.h"
#include "tests/support/testing.h"

namespace dormouse::ops {
namespace {

constexpr uint64_t kRounds = 2000;

class LongScript : public ::testing::Test {
 protected:
  void Run(const std::string& command) {
    ASSERT_THAT(Execute(script_, command), ::testing::StartsWith(R"({"ok":true)")) << command;
  }
  void Register() { Run(R"({"op":"register","owner":"a","machine":"A","types":["t"]})"); }
  void Create(uint64_t n) {
    Run(absl::StrFormat(R"({"op":"create","owner":"a","lock":"l","type":"t","id":"%s"})",
                        InstanceId{1, n}.ToString()));
  }

  test::ScratchDirectory scratch_;
  std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>(absl::UnixEpoch());
  Script script_{.store = test::Must(Store::Open(
                     scratch_.path(), {.durability = Durability::kProcess, .clock = clock_})),
                 .clock = clock_};
};

TEST_F(LongScript, DropsLocksThatItEnded) {
  Register();
  for (uint64_t n = 0; n < 100; ++n) {
    Create(n);
    if (n % 4 == 0) Run(R"({"op":"release","lock":"l"})");
    if (n % 4 == 1) Run(R"({"op":"save","lock":"l","unlock":true})");
    if (n % 4 == 2) Run(R"({"op":"save","lock":"l","state":"","status":"closed"})");
    if (n % 4 == 3) {
      Run(absl::StrFormat(R"({"op":"%s","id":"%s","force":true})",
                          std::array{"unlock", "terminate", "delete"}[n % 3],
                          InstanceId{1, n}.ToString()));
    }
  }
  EXPECT_EQ(script_.labels->size(), 2);
}

TEST_F(LongScript, DropsOwnersThatEndedAndTheirLocks) {
  for (uint64_t n = 0; n < kRounds; ++n) {
    Register();
    Create(n);
    Run(n % 2 == 0 ? R"({"op":"unregister","owner":"a"})" : R"({"op":"clock","advance_ms":60000})");
  }
  EXPECT_LT(script_.labels->size(), kRounds / 4);
}

TEST_F(LongScript, KeepsWhatIsLiveWithoutRenewingIt) {
  for (uint64_t n = 0; n < kRounds; ++n) {
    Register();
    Create(n);
    if (n == 0) Run(R"({"op":"clock","advance_ms":59999})");
  }
  for (uint64_t n = 0; n < kRounds; ++n) {
    ASSERT_EQ(test::Must(script_.store.Get({1, n})).locked_by, "A") << n;
  }
  Run(R"({"op":"clock","advance_ms":1})");
  EXPECT_EQ(test::Must(script_.store.Get({1, 0})).locked_by, std::nullopt);
}

}  // namespace
}  // namespace dormouse::ops
