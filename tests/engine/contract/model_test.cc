// Plays random commands on the engine and on the model, and compares every answer.

#include "tests/support/model/model.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "engine/open.h"
#include "tests/engine/contract/coverage.h"
#include "tests/support/faults/simulated_disk.h"
#include "tests/support/model/answers.h"
#include "tests/support/model/call.h"
#include "tests/support/model/describe.h"
#include "tests/support/model/generator.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

constexpr uint64_t kLeastBudget = 64 << 10;
constexpr size_t kLinesShown = 40;

enum class Crash : uint8_t { kProcessDeath, kPowerCut };

template <class... Ts>
bool IsAnyOf(const Command& command) {
  return (std::holds_alternative<Ts>(command) || ...);
}

// One seed's play. It throws at the first difference.
class Game {
 public:
  // Without a `disk` it plays on real files, and never crashes.
  Game(uint64_t seed, std::shared_ptr<SimulatedDisk> disk, std::string path, Coverage& coverage)
      : generator_(seed, model_),
        disk_(std::move(disk)),
        path_(std::move(path)),
        coverage_(coverage) {}

  void Play(int moves) {
    Open();
    for (int i = 0; i < moves; ++i) {
      if (generator_.OneIn(400)) {
        Reopen();
      } else if (disk_ && generator_.OneIn(250)) {
        PlayUpToACrash();
      } else {
        Move();
      }
    }
    ReadEverything();
    Reopen();
    ReadEverything();
  }

  std::string LastLines() const { return absl::StrJoin(lines_, "\n"); }

 private:
  void Move() {
    if (generator_.OneIn(20)) {
      MoveClock();
    } else if (generator_.OneIn(20)) {
      Submit(generator_.NextRun(), Caller::kAsync);
    } else {
      const Command command = generator_.NextCommand();
      // The model can follow the store's choice among dead letters only if it knows their numbers.
      const auto* purge = std::get_if<command::Purge>(&command);
      if (purge != nullptr && purge->filter.max != PurgeFilter().max) {
        Submit({command::DeadLetters{}}, Caller::kBlocking);
      }
      Submit({command}, generator_.OneOf({Caller::kBlocking, Caller::kAsync}));
    }
  }

  void MoveClock() {
    generator_.OneIn(4) ? clock_->Set(generator_.NextWallStep())
                        : clock_->Advance(generator_.NextAdvance());
    const Clock::Reading now = clock_->Now();
    Note(absl::StrFormat("the clock reads %s, monotonic %s",
                         absl::FormatTime(now.wall, absl::UTCTimeZone()),
                         absl::FormatDuration(now.monotonic)));
    ForEachModel([&](Model& model) { model.SetTime(now); });
    NoteCommit(/*survives=*/false);
  }

  void ReadEverything() {
    std::vector<Command> reads;
    for (const auto& [id, record] : model_.records()) reads.emplace_back(command::Get{id});
    Submit(reads, Caller::kAsync);
    Submit({command::List{}, command::DeadLetters{}, command::Stats{}}, Caller::kBlocking);
  }

  // Submits them all before it waits for any.
  void Submit(const std::vector<Command>& commands, Caller caller) {
    std::deque<Call> calls;
    for (const Command& command : commands) calls.emplace_back(*store_, command, caller);
    std::vector<Command> refused;
    for (size_t i = 0; i < commands.size(); ++i) {
      Note(absl::StrFormat("%s %d/%d %s", caller == Caller::kAsync ? "async" : "blocking", i + 1,
                           commands.size(), Describe(commands[i])));
      const Outcome outcome = WholeAnswer(*store_, commands[i], calls[i].Wait());
      const std::string answer = Describe(outcome);
      lines_.back() += "\n    -> " + answer + " " + std::string(outcome.status().message());
      Require(outcome.ok() || !calls[i].accepted(), "it was accepted and then refused");
      if (caller == Caller::kAsync && ErrorOf(outcome.status()) == Error::kBusy) {
        refused.push_back(commands[i]);
      } else {
        Compare(commands[i], outcome, answer);
      }
    }
    for (const Command& command : refused) Submit({command}, Caller::kBlocking);
  }

  void Compare(const Command& command, const Outcome& outcome, const std::string& answer) {
    const Choices choices = ChoicesOf(*store_, outcome);
    CheckNeverReused(outcome, choices);
    const bool changes_data = coming_crash_ && ChangesData(command, choices, answer);

    std::erase_if(rivals_,
                  [&](Model& rival) { return Describe(rival.Apply(command, choices)) != answer; });
    const std::string expected = Describe(model_.Apply(command, choices));
    if (expected != answer) {
      Require(!rivals_.empty(), "the model says\n    -> " + expected);
      model_ = std::move(rivals_.back());
      rivals_.pop_back();
      ++coverage_.seen["a crash took back a lock"];
    }

    const bool claimed = std::holds_alternative<command::Claim>(command) && !choices.fences.empty();
    NoteCommit(changes_data || (claimed && coming_crash_ == Crash::kProcessDeath));
    coverage_.Count(command, outcome, model_);
  }

  void CheckNeverReused(const Outcome& outcome, const Choices& choices) {
    for (const Fence fence : choices.fences) {
      Require(std::exchange(last_fence_, fence) < fence, "the fence has not risen");
    }
    if (outcome.ok() && std::holds_alternative<OwnerId>(*outcome)) {
      Require(owners_.insert(choices.owner).second, "the owner's id has been used before");
    }
  }

  // Whether `command`, with this answer, is sure to be more than a change of locks.
  bool ChangesData(const Command& command, const Choices& choices, const std::string& answer) {
    if (std::holds_alternative<command::Save>(command)) return answer == Describe(Outcome(Reply()));
    bool changes =
        IsAnyOf<command::Post, command::Repost, command::Control, command::Purge>(command);
    ForEachModel([&](const Model& before) {
      if (!changes) return;
      Model after = before;
      if (Describe(after.Apply(command, choices)) == answer) {
        changes = Describe(after) != Describe(before);
      }
    });
    return changes;
  }

  // Before a crash, keeps each state that it may leave. None comes before a commit that `survives`.
  void NoteCommit(bool survives) {
    if (!coming_crash_ || (!survives && prefixes_.empty())) return;
    if (survives) prefixes_.clear();
    ForEachModel([this](const Model& model) { prefixes_.push_back(model); });
  }

  void PlayUpToACrash() {
    const bool cut = options_.durability == Durability::kPower && generator_.OneIn(2);
    coming_crash_ = cut ? Crash::kPowerCut : Crash::kProcessDeath;
    for (int moves = 0; prefixes_.empty(); ++moves) {
      Require(moves < 10'000, "no change succeeds any more");
      Move();
    }
    // Rivals multiply, so further doubt is added only when there is little.
    for (uint64_t left = rivals_.size() < 4 ? generator_.Below(8) : 0; left > 0; --left) Move();
    coming_crash_.reset();

    const char* kind = cut ? "a power cut" : "a process death";
    Note(kind);
    ++coverage_.seen[kind];
    auto survivor = cut ? disk_->AfterPowerCut(generator_.Below(1000)) : disk_->AfterProcessDeath();
    disk_->SetHook(nullptr);
    store_.reset();
    disk_ = std::move(survivor);
    model_ = prefixes_.back();
    rivals_ = std::exchange(prefixes_, {});
    Open();
  }

  void Reopen() {
    Note("a clean close");
    if (disk_) disk_->SetHook(nullptr);
    const absl::Status closed = store_->Close();
    Require(closed.ok(), closed.ToString());
    store_.reset();
    ForEachModel([](Model& model) { model.Close(); });
    Open();
  }

  void Open() {
    if (generator_.OneIn(2)) clock_->Advance(generator_.NextAdvance());
    options_ = {.settings = generator_.NextSettings(),
                .durability = generator_.OneIn(4) ? Durability::kProcess : Durability::kPower,
                .memory_budget = generator_.OneIn(6) ? Options().memory_budget : kLeastBudget,
                .clock = clock_};
    Note(absl::StrFormat("open %s at %s", Describe(options_),
                         absl::FormatTime(clock_->Now().wall, absl::UTCTimeZone())));
    store_ = Must(engine::Open(disk_ ? disk_ : io::PosixFileSystem(), path_, options_));
    ForEachModel([this](Model& model) { model.Open(options_, clock_->Now()); });
    if (!rivals_.empty()) {
      std::set<std::string> distinct = {Describe(model_)};
      std::erase_if(rivals_,
                    [&](const Model& rival) { return !distinct.insert(Describe(rival)).second; });
    }
    if (disk_) WatchTables();
    if (generator_.OneIn(3)) ReadEverything();
  }

  void WatchTables() {
    disk_->SetHook([&coverage = coverage_](Operation operation, const std::string& path) {
      if (path.ends_with(".sst")) {
        if (operation == Operation::kSync) ++coverage.tables_written;
        if (operation == Operation::kRead) ++coverage.table_reads;
      }
      return absl::OkStatus();
    });
  }

  void ForEachModel(const auto& visit) {
    visit(model_);
    for (Model& rival : rivals_) visit(rival);
  }

  void Note(std::string line) {
    lines_.push_back(std::move(line));
    if (lines_.size() > kLinesShown) lines_.pop_front();
  }

  Model model_;
  // A crash may take back the last changes of locks. These are the other states that the store may
  // therefore be in. Each is dropped as soon as an answer contradicts it.
  std::vector<Model> rivals_;
  std::optional<Crash> coming_crash_;
  std::vector<Model> prefixes_;
  Fence last_fence_{};
  std::set<OwnerId> owners_;

  Generator generator_;
  const std::shared_ptr<ManualClock> clock_ =
      std::make_shared<ManualClock>(absl::FromUnixSeconds(1'893'456'000));
  std::shared_ptr<SimulatedDisk> disk_;
  const std::string path_;
  Options options_;
  std::unique_ptr<Backend> store_;

  Coverage& coverage_;
  std::deque<std::string> lines_;
};

void Play(uint64_t seed, std::shared_ptr<SimulatedDisk> disk, const std::string& path,
          Coverage& coverage) {
  Game game(seed, std::move(disk), path, coverage);
  try {
    game.Play(2000);
  } catch (const std::runtime_error& difference) {
    FAIL() << game.LastLines() << "\nbut " << difference.what() << "\nDORMOUSE_SEEDS=" << seed;
  }
}

TEST(Contract, HoldsOnASimulatedDiskThroughCrashes) {
  Coverage coverage;
  const std::vector<uint64_t> seeds = Seeds(14);
  for (const uint64_t seed : seeds) {
    ASSERT_NO_FATAL_FAILURE(Play(seed, std::make_shared<SimulatedDisk>(), "/store", coverage));
  }
  // One seed, chosen to study a failure, need not reach everything, nor need a sanitizer's few.
  if (seeds.size() == 1 || Sanitized()) return;
  for (const auto& [name, count] : coverage.seen) EXPECT_GT(count, 0) << name;
  for (const char* event : {"a power cut", "a process death", "a crash took back a lock"}) {
    EXPECT_TRUE(coverage.seen.contains(event)) << event;
  }
  EXPECT_GT(coverage.tables_written, 20 * std::ssize(seeds));
  EXPECT_GT(coverage.table_reads, 100 * std::ssize(seeds));
  RecordProperty("reached", absl::StrJoin(coverage.seen, ", ", absl::PairFormatter(": ")));
  RecordProperty("tables_written", coverage.tables_written);
  RecordProperty("table_reads", coverage.table_reads);
}

TEST(Contract, HoldsOnRealFiles) {
  Coverage coverage;
  const std::vector<uint64_t> seeds = Seeds(3);
  for (const uint64_t seed : seeds) {
    const ScratchDirectory scratch;
    ASSERT_NO_FATAL_FAILURE(Play(seed, nullptr, scratch / "store", coverage));
  }
  if (seeds.size() == 1) return;
  for (const auto& [name, count] : coverage.seen) EXPECT_GT(count, 0) << name;
}

}  // namespace
}  // namespace dormouse::test
