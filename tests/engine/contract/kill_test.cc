// Kills a process that is writing to real files, again and again, and audits what it leaves.

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "absl/time/clock.h"
#include "engine/open.h"
#include "tests/engine/contract/ledger.h"
#include "tests/support/testing.h"

namespace dormouse::test::ledger {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

constexpr int kKills = 30;  // For each durability and budget.

class Kill : public ::testing::TestWithParam<std::tuple<std::string, std::string>> {
 protected:
  void Play(uint64_t seed, uint64_t salt) {
    std::mt19937_64 random(seed + salt);
    const ScratchDirectory scratch;
    report_ = MapReport(scratch / "report");
    ASSERT_NE(report_, nullptr);
    found_ = 0;
    int kills_in_open = 0;
    for (int kill = 0; kill < kKills; ++kill) {
      SCOPED_TRACE(::testing::Message() << "seed " << seed << ", kill " << kill);
      ASSERT_NO_FATAL_FAILURE(RunAndKill(scratch, random));
      kills_in_open += report_->phase == Phase::kOpening ? 1 : 0;
      // Most audits are of a copy, which leaves the next writer a crashed store to recover.
      std::string audited = scratch / "store";
      if (random() % 4 != 0 && std::filesystem::exists(audited)) {
        audited = scratch / "copy";
        std::filesystem::remove_all(audited);
        std::filesystem::copy(scratch / "store", audited, std::filesystem::copy_options::recursive);
      }
      Audit(audited);
      if (HasFailure()) return;
    }
    EXPECT_GT(kills_in_open, 0);
    EXPECT_GT(report_->acknowledged, 4 * kInstances);
    RecordProperty("kills_in_open", kills_in_open);
    RecordProperty("saves", std::to_string(found_));
  }

 private:
  void RunAndKill(const ScratchDirectory& scratch, std::mt19937_64& random) {
    const auto& [durability, budget] = GetParam();
    std::vector<std::string> words = {LEDGER_WRITER,      scratch / "store",
                                      scratch / "report", random() % 3 == 0 ? "1" : "32",
                                      durability,         budget};
    std::vector<char*> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    report_->phase = Phase::kStarting;
    pid_t writer = 0;
    ASSERT_EQ(posix_spawn(&writer, argv[0], nullptr, nullptr, argv.data(), environ), 0);

    // The moment is counted from some progress, so that a slow machine does not kill every writer
    // before it has done anything.
    const bool in_open = random() % 3 == 0;
    const int64_t goal = found_ + 1 + static_cast<int64_t>(random() % 100);
    int status = 0;
    while (in_open ? report_->phase == Phase::kStarting : report_->acknowledged < goal) {
      ASSERT_EQ(waitpid(writer, &status, WNOHANG), 0) << "the writer ended with " << status;
      absl::SleepFor(absl::Microseconds(100));
    }
    absl::SleepFor(absl::Microseconds(random() % (uint64_t{1000} << random() % 6)));
    ASSERT_EQ(kill(writer, SIGKILL), 0);
    ASSERT_EQ(waitpid(writer, &status, 0), writer);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "it ended with " << status;
  }

  void Audit(const std::string& path) {
    const auto store = Must(engine::Open(io::PosixFileSystem(), path, {}));
    const int64_t last = Must(LastSave(*store));
    ASSERT_GE(last, report_->acknowledged) << "an acknowledged save is missing";
    ASSERT_GE(last, found_) << "a save that an earlier audit read is missing";
    ASSERT_LE(last, report_->submitted);
    found_ = last;

    // Holding a prefix means that the instances have the last saves, one each.
    const OwnerId owner =
        Must(Ask<OwnerId>(*store, command::Register{{.machine = "audit", .types = {"ledger"}}}));
    const auto grants =
        Must(Ask<std::vector<Grant>>(*store, command::Claim{owner, {.max = 2 * kInstances}}));
    ASSERT_EQ(std::ssize(grants), std::min(last, kInstances));
    int64_t save = last - std::ssize(grants);
    for (const Grant& grant : grants) {
      EXPECT_GT(grant.fence, report_->fence.load());
      ExpectWhole(grant, ++save);
      // Unstarted, or an instance that two audits claim with no save between would back off.
      const LockToken lock{owner, grant.id, grant.fence};
      EXPECT_OK(Call(*store, command::Release{.lock = lock, .unstarted = true}).Wait());
      ExpectOnlyItsKey(*store, owner, save);
    }
    EXPECT_OK(store->Close());
  }

  static void ExpectWhole(const Instance& instance, int64_t save) {
    EXPECT_EQ(instance.id, IdOf(save));
    EXPECT_TRUE(instance.state == StateOf(save)) << save;
    EXPECT_EQ(instance.metadata.at("save").view(), std::to_string(save));
    EXPECT_THAT(instance.timers, ElementsAre(Pair("wake", TimerOf(save))));
    EXPECT_THAT(instance.keys, ElementsAre(KeyOf(save)));
  }

  static void ExpectOnlyItsKey(Backend& store, OwnerId owner, int64_t save) {
    const auto load = [&](int64_t of) {
      return Ask<Grant>(store, command::LoadByKey{owner, KeyOf(of)});
    };
    EXPECT_EQ(Must(load(save)).id, IdOf(save));
    for (const int64_t other : {save - 5 * kInstances, save + 5 * kInstances}) {
      if (other > 0) {
        EXPECT_ERROR(load(other), Error::kKeyNotFound) << other;
      }
    }
  }

  std::shared_ptr<Report> report_;
  int64_t found_ = 0;  // The last save that the last audit found.
};

// With the small budget the writer is nearly always writing back. With the large one it leaves a
// long journal to recover.
INSTANTIATE_TEST_SUITE_P(Writer, Kill,
                         ::testing::Combine(::testing::Values("power", "process"),
                                            ::testing::Values("64KiB", "512MiB")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + std::get<1>(test.param);
                         });

TEST_P(Kill, LeavesAWholePrefixWithEveryAcknowledgedSave) {
  const auto& [durability, budget] = GetParam();
  // Each parameter is given moments of its own.
  const uint64_t salt = std::hash<std::string>()(durability + budget);
  for (const uint64_t seed : Seeds(1)) {
    Play(seed, salt);
    if (HasFailure()) return;
  }
}

}  // namespace
}  // namespace dormouse::test::ledger
