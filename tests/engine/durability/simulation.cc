#include "tests/engine/durability/simulation.h"

#include <unistd.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "tests/engine/durability/inquest.h"
#include "tests/engine/durability/workload.h"
#include "tests/support/faults/store_files.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

constexpr uint64_t kTinyBudget = 64 << 10;

class Simulation {
 public:
  // Unless `sampled`, every operation has its crash, and each of those is a power cut.
  Simulation(uint64_t seed, bool sampled, CrashTally& tally)
      : seed_(seed),
        sampled_(sampled),
        random_(seed),
        history_(sampled ? std::optional(seed) : std::nullopt),
        workload_(seed, history_),
        inquest_(workload_.states(), workload_.settings()),
        tally_(tally) {}

  Workload& workload() { return workload_; }
  const History& history() const { return history_; }

  // Examines a crash at each cut since the last call.
  void ExamineCuts() {
    for (CutPoint& cut : history_.TakeCuts()) {
      Crash crash{.cut = std::move(cut)};
      if (!sampled_ || random_() % 6 != 0) crash.power_cut = random_();
      // The release build examines every one. A sanitizer needs only to see each path taken.
      if (!Sanitized() || seen_[static_cast<size_t>(crash.cut.phase)]++ % 12 == 0) Examine(crash);
      crashes_.push_back(std::move(crash));
    }
  }

  // Ends this life of the store. The next starts from one of its crashes: with `early`, from any,
  // and else from one of the last few.
  void CarryOnFromACrash(bool early) {
    workload_.Stop();
    ExamineCuts();
    const size_t back =
        random_() % (early ? crashes_.size() : std::min<size_t>(crashes_.size(), 8));
    const Crash crash = crashes_.at(crashes_.size() - 1 - back);
    crashes_ = {crash};  // In case the next life is too short to have one.
    // What the death of a process has left unsynced, a power cut during recovery may still take.
    Promises promises = crash.cut.promises;
    promises.written = promises.submitted =
        inquest_.StepToResume(crash.Disk(), crash.window(), promises.now);
    if (crash.power_cut) promises.synced = promises.submitted;
    promises.saves_in_flight = 0;
    workload_.Resume(crash.Disk(), promises);
  }

 private:
  struct Crash {
    std::shared_ptr<SimulatedDisk> Disk() const {
      return power_cut ? cut.disk->AfterPowerCut(*power_cut) : cut.disk->AfterProcessDeath();
    }
    Window window() const {
      return {power_cut ? cut.promises.synced : cut.promises.written, cut.promises.submitted};
    }

    CutPoint cut;
    std::optional<uint64_t> power_cut{};  // Its seed. None for the death of the process.
  };

  void Examine(const Crash& crash) {
    const Promises& told = crash.cut.promises;
    try {
      const auto disk = crash.Disk();
      tally_.backups_restored += inquest_.ExamineBackups(disk, told);
      if (inquest_.ExamineStore(disk, crash.window(), told) < told.submitted) {
        ++tally_.that_took_back_a_commit;
      }
    } catch (const std::runtime_error& failure) {
      const std::string copy = std::filesystem::temp_directory_path() /
                               absl::StrFormat("dormouse-crash-%d-%d", seed_, getpid());
      CopyTree(*crash.Disk(), "/", *io::PosixFileSystem(), copy);
      throw std::runtime_error(
          absl::StrFormat("after %s in %s, before a change to %s: %s\nThat disk is now in %s",
                          crash.power_cut ? "a power cut" : "the death of the process",
                          NameOf(crash.cut.phase), crash.cut.path, failure.what(), copy));
    }
    ++tally_.crashes;
    ++tally_.by_phase[static_cast<size_t>(crash.cut.phase)];
    if (told.saves_in_flight >= 2) ++tally_.with_saves_in_flight;
  }

  const uint64_t seed_;
  const bool sampled_;
  std::mt19937_64 random_;
  History history_;
  Workload workload_;
  Inquest inquest_;
  std::vector<Crash> crashes_;  // Since the one that the workload last carried on from.
  decltype(CrashTally::by_phase) seen_{};
  CrashTally& tally_;
};

}  // namespace

void CrashEverywhere(uint64_t seed, CrashTally& tally) {
  Simulation simulation(seed, /*sampled=*/false, tally);
  Workload& workload = simulation.workload();
  const History& history = simulation.history();
  workload.Open(Phase::kCreation, Durability::kPower, kTinyBudget);
  for (int moves = 0;
       !history.Reached(Phase::kCommitToReusedFile) || !history.Reached(Phase::kCompaction);
       ++moves) {
    Require(moves < 10'000, "the store never reused a segment, or never compacted");
    workload.Move(/*large_odds=*/1);
  }
  workload.BackUp();
  for (int moves = 0; moves < 10; ++moves) workload.Move(/*large_odds=*/1000);
  workload.Burst();
  simulation.CarryOnFromACrash(/*early=*/false);
  workload.Open(Phase::kRecovery, Durability::kPower, kTinyBudget);
  workload.Close();
  workload.Stop();
  simulation.ExamineCuts();
}

void CrashAtRandom(uint64_t seed, int lives, CrashTally& tally) {
  Simulation simulation(seed, /*sampled=*/true, tally);
  Workload& workload = simulation.workload();
  Generator& random = workload.random();
  Phase opening = Phase::kCreation;
  for (int life = 0; life < lives; ++life) {
    workload.Open(opening, random.OneIn(5) ? Durability::kProcess : Durability::kPower,
                  random.OneOf<uint64_t>({kTinyBudget, 256 << 10, 1 << 20, 64 << 20}));
    // A life with no moves ends in its own recovery.
    const bool brief = life > 0 && random.OneIn(4);
    for (uint64_t moves = brief ? 0 : 50 + random.Below(300); moves > 0; --moves) {
      random.OneIn(250) ? workload.BackUp() : workload.Move(/*large_odds=*/40);
    }
    if (!brief && random.OneIn(4)) {
      workload.Close();
      opening = Phase::kOpenOrClose;
    } else {
      simulation.CarryOnFromACrash(brief);
      opening = Phase::kRecovery;
    }
  }
  workload.Stop();
  simulation.ExamineCuts();
}

}  // namespace dormouse::test
