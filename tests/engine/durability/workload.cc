#include "tests/engine/durability/workload.h"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_format.h"
#include "engine/open.h"
#include "tests/support/model/answers.h"
#include "tests/support/model/contents.h"
#include "tests/support/model/describe.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

constexpr size_t kPurgedInOneCommit = 128;

template <class... Ts>
bool IsOneOf(const Command& command) {
  return (std::holds_alternative<Ts>(command) || ...);
}

}  // namespace

Workload::Workload(uint64_t seed, History& history)
    : history_(history),
      states_(1),
      generator_(seed, model_),
      settings_{
          .completion = generator_.OneOf({CompletionAction::kDelete, CompletionAction::kKeep}),
          .max_attempts = generator_.OneOf<uint64_t>({2, 3, 10})} {
  history_.Promise([](Promises& told) { told.now = absl::FromUnixSeconds(1'893'456'000); });
}

Workload::~Workload() { Stop(); }

void Workload::Open(Phase phase, Durability durability, uint64_t memory_budget) {
  clock_ = std::make_shared<ManualClock>(history_.promises().now);
  Options options{.settings = settings_,
                  .durability = durability,
                  .memory_budget = memory_budget,
                  .clock = clock_};
  const StoreSettings others = generator_.NextSettings();
  options.settings.encoding = others.encoding;
  if (generator_.OneIn(4)) options.settings.indexed_properties = others.indexed_properties;
  syncs_first_ = durability == Durability::kPower;

  // Until it is open, the promises stand as they were: the steps in doubt are still in doubt.
  history_.set_activity(phase);
  history_.Watch(*disk_);
  store_ = Must(engine::Open(disk_, kStorePath, options));
  model_.Open(options, clock_->Now());
  history_.Promise([step = states_.size()](Promises& told) {
    told.exists = true;
    told.synced = told.written = told.submitted = step;
  });
  EndStep();
  history_.set_activity(std::nullopt);
}

void Workload::Move(uint64_t large_odds) {
  if (generator_.OneIn(25)) return MoveClock();
  if (generator_.OneIn(25)) return Burst();
  Command command = NextCommand();
  auto* save = std::get_if<command::Save>(&command);
  if (save != nullptr && generator_.OneIn(large_odds)) {
    std::string state(40'000 + generator_.Below(100'000), '.');
    for (size_t i = 0; i < state.size(); i += 100)
      state[i] = static_cast<char>(generator_.Below(256));
    save->changes.state = state;
  }
  Play(command, generator_.OneOf({Caller::kBlocking, Caller::kAsync}));
}

Command Workload::NextCommand() {
  while (true) {
    Command command = generator_.NextCommand();
    auto* purge = std::get_if<command::Purge>(&command);
    if (purge == nullptr) return command;
    if (std::max(model_.records().size(), model_.dead_letters().size()) > kPurgedInOneCommit)
      continue;
    const uint64_t sort = generator_.Below(3);
    purge->filter = {.completed = sort == 0, .uninitialized = sort == 1, .dead_letters = sort == 2};
    return command;
  }
}

void Workload::Burst() {
  for (uint64_t left = 2 + generator_.Below(10); left > 0; --left) {
    history_.HoldSyncs(true);  // A save that has to be waited for lets them go.
    Command save = generator_.Save();
    std::get<command::Save>(save).changes.unlock &= generator_.OneIn(3);
    Play(save, Caller::kAsync);
  }
  history_.HoldSyncs(false);
}

void Workload::Play(const Command& command, Caller caller) {
  const size_t step = BeginStep();
  const bool is_save = IsOneOf<command::Save>(command);
  const auto acknowledge_save = [this, step, is_save, synced = syncs_first_] {
    if (is_save) Acknowledge(step, synced);
  };
  Call& call = saves_.emplace_back(*store_, command, caller, acknowledge_save);
  if (is_save && call.accepted()) {
    // Its place among the commits is settled, so the workload need not wait for it.
    Compare(command, Reply());
    history_.Promise([count = std::ranges::count(saves_, false, &Call::ready)](Promises& told) {
      told.saves_in_flight = count;
    });
    return EndStep();
  }
  history_.HoldSyncs(false);
  Outcome outcome = call.Wait();
  saves_.pop_back();
  if (ErrorOf(outcome.status()) == Error::kBusy) {
    outcome = Call(*store_, command, Caller::kBlocking, acknowledge_save).Wait();
  }
  Compare(command, WholeAnswer(*store_, command, outcome));

  if (IsOneOf<command::Post, command::Repost, command::Control, command::Purge>(command) &&
      Fingerprint(ContentsOf(model_)) != Fingerprint(ContentsOf(states_.back()))) {
    Acknowledge(step, syncs_first_);
  }
  const std::vector<Fence> fences = Choices::Of(outcome).fences;
  if (IsOneOf<command::Claim>(command) && !fences.empty()) Acknowledge(step, /*synced=*/false);
  for (const Fence fence : fences) {
    Fence last{};
    history_.Promise([&](Promises& told) { last = std::exchange(told.fence, fence); });
    Require(last < fence, "a fence has not risen");
  }
  EndStep();
}

void Workload::Compare(const Command& command, const Outcome& outcome) {
  const std::string answer = Describe(outcome);
  const std::string expected = Describe(model_.Apply(command, Choices::Of(outcome)));
  if (answer == expected) return;
  throw std::runtime_error(absl::StrFormat("step %d, %s, gave\n  %s %s\nbut the model says\n  %s",
                                           states_.size(), Describe(command), answer,
                                           outcome.status().message(), expected));
}

void Workload::MoveClock() {
  const absl::Duration elapsed = std::max(generator_.NextAdvance(), absl::ZeroDuration());
  const auto lapses = [&](const auto& lease) {
    return lease.second.end <= model_.now().monotonic + elapsed;
  };
  if (std::ranges::count_if(model_.leases(), lapses) > 1) return;  // Each would be a commit.
  BeginStep();
  history_.Promise([&](Promises& told) { told.now += elapsed; });
  clock_->Advance(elapsed);
  model_.SetTime(clock_->Now());
  EndStep();
}

void Workload::BackUp() {
  constexpr size_t kKept = 2;
  history_.set_activity(Phase::kBackup);
  history_.Promise([](Promises& told) {
    told.backups.push_back({.window = {told.written, told.submitted}, .fence = told.fence});
    for (size_t i = 0; i + kKept < told.backups.size(); ++i) told.backups[i].kept = false;
  });
  const BackupInfo made =
      Must(Ask<BackupInfo>(*store_, command::Backup{kBackupsPath, {.keep = kKept}}));
  history_.Promise([&](Promises& told) { told.backups.back().number = made.number; });
  history_.set_activity(std::nullopt);
}

void Workload::Close() {
  AwaitSaves();
  history_.set_activity(Phase::kOpenOrClose);
  const size_t step = BeginStep();
  Must(store_->Close());
  Acknowledge(step, /*synced=*/true);
  store_.reset();
  model_.Close();
  EndStep();
}

void Workload::Stop() {
  history_.HoldSyncs(false);
  disk_->SetHook(nullptr);
  saves_.clear();
  store_.reset();
}

void Workload::Resume(std::shared_ptr<SimulatedDisk> disk, const Promises& promises) {
  disk_ = std::move(disk);
  model_ = states_.at(promises.submitted);
  history_.Promise([&](Promises& told) { told = promises; });
}

void Workload::AwaitSaves() {
  for (; !saves_.empty(); saves_.pop_front()) Must(saves_.front().Wait().status());
}

size_t Workload::BeginStep() {
  for (; !saves_.empty() && saves_.front().ready(); saves_.pop_front()) {
    Must(saves_.front().Wait().status());
  }
  history_.Promise([this](Promises& told) {
    told.submitted = states_.size();
    told.saves_in_flight = saves_.size();
  });
  return states_.size();
}

void Workload::Acknowledge(size_t step, bool synced) {
  history_.Promise([&](Promises& told) {
    told.written = std::max(told.written, step);
    if (synced) told.synced = std::max(told.synced, step);
  });
}

}  // namespace dormouse::test
