// The commands that act on one instance or dead letter, or on all that match: each Action, and
// repost.

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/cli/command.h"
#include "tools/cli/filters.h"
#include "tools/cli/lookup.h"
#include "tools/cli/stores.h"
#include "tools/cli/words.h"
#include "tools/terminal/output.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/table.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

struct Verb {
  const char* present;
  const char* past;
  const char* summary;
};

// In the order of Action.
constexpr std::array<Verb, Names(Action{}).size()> kVerbs{{
    {"suspend", "Suspended", "Stop instances from being loaded or claimed"},
    {"resume", "Resumed", "Let instances run again, and reset their attempts"},
    {"ask to cancel", "Asked to cancel", "Ask their hosts to cancel instances"},
    {"terminate", "Terminated", "End instances as faulted, and keep their records"},
    {"delete", "Deleted", "Remove instances, and make dead letters of their messages"},
    {"unlock", "Unlocked", "Take instances' locks away from their holders"},
    {"unpin", "Unpinned", "Let instances run on any machine"},
}};
constexpr Verb kRepost{"repost", "Reposted", "Post dead letters afresh"};

struct Scope {
  bool all = false;
  bool dry_run = false;
  bool as_json = false;

  void Declare(Command& command) {
    command.Optional("--all", all, "Every one in the store, if there is no filter");
    command.Optional("--dry-run", dry_run, "List what it would do; works beside a live writer");
    command.Optional("--json", as_json, "Print a line of JSON for each");
  }
};

// Reports the outcome for each item, and the sums. A failure to print stops only a dry run, so that
// `| head` cannot leave a change half made.
class Outcomes {
 public:
  // `only` names the item, if just one was asked for.
  Outcomes(const Verb& verb, const char* noun, std::optional<std::string> only, const Scope& scope,
           std::vector<terminal::Column> columns)
      : verb_(verb),
        noun_(noun),
        only_(std::move(only)),
        scope_(scope),
        table_(WithOutcome(std::move(columns))),
        bar_(scope.dry_run || (scope.as_json && terminal::OnTerminal()) ? "" : verb.past) {}

  // `row` is needed only in a dry run. A failure of the store itself is returned.
  absl::Status Add(const char* field, const auto& name, const absl::Status& outcome,
                   std::vector<std::string> row = {}) {
    const std::optional<Error> error = ErrorOf(outcome);
    if (!outcome.ok() && !IsAboutTheItem(error)) return outcome;
    ++(error ? refused_ : done_);
    refusal_.Update(outcome);
    bar_.Update(done_ + refused_, /*total=*/0);
    absl::Status printed;
    if (scope_.as_json) {
      printed = terminal::PrintObject(field, name, "dry_run", scope_.dry_run, "ok", !error, "error",
                                      error);
    } else if (scope_.dry_run) {
      row.insert(row.begin(), error ? "refuse: " + std::string(NameOf(*error)) : verb_.present);
      printed = table_.Add(std::move(row));
    } else if (error && !only_) {
      bar_.Erase();
      terminal::Note(absl::StrFormat("Refused %s %s: %s", noun_, absl::FormatStreamed(name),
                                     outcome.message()));
    }
    return scope_.dry_run ? printed : absl::OkStatus();
  }

  // Says how far it got, whatever `status` is.
  absl::Status Finish(absl::Status status) {
    bar_.Erase();
    if (only_ && done_ == 0) return status.ok() ? refusal_ : status;
    if (!scope_.as_json) {
      if (scope_.dry_run && done_ + refused_ > 0) status.Update(table_.Finish());
      status.Update(terminal::PrintLine(absl::StrFormat(
          "%s%s %s.", scope_.dry_run ? "Would " : "", scope_.dry_run ? verb_.present : verb_.past,
          only_.value_or(terminal::FormatCount(done_, noun_)))));
    }
    if (!status.ok() || refused_ == 0) return status;
    return MakeError(ErrorOf(refusal_).value_or(Error::kIoError),
                     absl::StrFormat("%s refused; the first: %s",
                                     terminal::FormatCount(refused_, noun_), refusal_.message()));
  }

 private:
  static std::vector<terminal::Column> WithOutcome(std::vector<terminal::Column> columns) {
    columns.insert(columns.begin(), {"WOULD"});
    return columns;
  }
  static bool IsAboutTheItem(std::optional<Error> error) {
    return error == Error::kNotFound || error == Error::kCompleted || error == Error::kLocked ||
           error == Error::kKeyCompleted || error == Error::kTooLarge;
  }

  const Verb& verb_;
  const char* const noun_;
  const std::optional<std::string> only_;
  const Scope& scope_;
  terminal::Table table_;
  terminal::ProgressBar bar_;
  uint64_t done_ = 0;
  uint64_t refused_ = 0;
  absl::Status refusal_;
};

absl::Status HasCompleted(const Summary& instance) {
  return MakeError(Error::kCompleted, "instance " + instance.id.ToString() + " has completed");
}

struct Control {
  Action action{};
  InstanceName name;
  FilterOptions filter;
  ControlOptions options;
  Scope scope;

  bool Ends() const { return action == Action::kTerminate || action == Action::kDelete; }

  // What Store::Control would answer.
  absl::Status Foresee(const Summary& instance) const {
    if (IsCompleted(instance.status) && action != Action::kDelete) return HasCompleted(instance);
    if (!Ends() || !instance.locked_by || options.force) return absl::OkStatus();
    return MakeError(Error::kLocked, absl::StrFormat("instance %s is locked by %s",
                                                     instance.id.ToString(), *instance.locked_by));
  }

  // Whether a filter takes it in.
  bool Concerns(const Summary& instance) const {
    if (action == Action::kUnlock && !instance.locked_by) return false;
    if (action == Action::kUnpin && !instance.affinity) return false;
    // Its reason, such as `quarantined`, would be overwritten.
    if (action == Action::kSuspend && instance.suspended) return false;
    return action == Action::kDelete || !IsCompleted(instance.status);
  }
};

// Keeps many calls under way, so that they share syncs.
class Controller {
 public:
  Controller(const Control& control, Workbench& bench, Outcomes& outcomes)
      : control_(control), bench_(bench), outcomes_(outcomes) {}

  absl::Status Start(const Summary& instance) {
    constexpr size_t kUnderWay = 512;
    if (!bench_.store) {
      return outcomes_.Add("id", instance.id, control_.Foresee(instance),
                           InstanceRow(instance, bench_.reader->info().now));
    }
    calls_.emplace_back(instance.id,
                        bench_.store->ControlAsync(control_.action, instance.id, control_.options));
    return calls_.size() > kUnderWay ? FinishOldest() : absl::OkStatus();
  }

  absl::Status Finish() {
    absl::Status status;
    while (!calls_.empty()) status.Update(FinishOldest());
    return status;
  }

 private:
  absl::Status FinishOldest() {
    auto [id, commit] = std::move(calls_.front());
    calls_.pop_front();
    absl::Status outcome = commit.Wait();
    if (ErrorOf(outcome) == Error::kBusy && bench_.store) {
      outcome = bench_.store->Control(control_.action, id, control_.options);
    }
    return outcomes_.Add("id", id, outcome);
  }

  const Control& control_;
  Workbench& bench_;
  Outcomes& outcomes_;
  std::deque<std::pair<InstanceId, Commit>> calls_;
};

absl::Status RunControl(const std::string& store, const Control& control) {
  DM_ASSIGN_OR_RETURN(const Filter filter, control.filter.Parse(Clock::System()->Now().wall));
  const bool many = control.scope.all || !MatchesEverything(filter);
  if (many == control.name.given()) {
    return MakeError(Error::kInvalid, many ? "give an instance or a filter, and not both"
                                           : "give an instance, a filter or --all");
  }
  DM_ASSIGN_OR_RETURN(Workbench bench, Workbench::Open(store, control.scope.dry_run));
  std::optional<Found> only;
  if (!many) {
    DM_ASSIGN_OR_RETURN(only, Find(*bench.reader, control.name, Purpose::kChange));
  }
  Outcomes outcomes(kVerbs.at(static_cast<size_t>(control.action)), "instance",
                    only ? std::optional(only->instance.id.ToString()) : std::nullopt,
                    control.scope, InstanceColumns());
  Controller controller(control, bench, outcomes);
  const auto visit = [&](const Summary& match) -> absl::StatusOr<bool> {
    if (control.Concerns(match)) DM_RETURN_IF_ERROR(controller.Start(match));
    return true;
  };
  absl::Status status =
      only ? controller.Start(only->instance) : ForEachMatch(*bench.reader, filter, visit);
  status.Update(controller.Finish());
  status.Update(bench.Close());
  return outcomes.Finish(status);
}

void AddControl(Commands& commands, Action action) {
  const std::string name(NameOf(action));
  Command& command = commands.Add(kChanging, name, kVerbs.at(static_cast<size_t>(action)).summary);
  const std::string& store = AddStoreArgument(command);
  auto& control = command.Keep<Control>();
  control.action = action;
  control.name.Declare(command);
  if (action == Action::kSuspend || action == Action::kTerminate) {
    command.Optional("--reason TEXT", control.options.reason, "Why; it is kept with the instance");
  }
  if (control.Ends()) command.Optional("--force", control.options.force, "Even if it is locked");
  control.scope.Declare(command);
  command.details = "Give one instance, or a filter from the options --type and on, or --all.";
  control.filter.Declare(command);
  command.examples = {name + " orders.dm order/1042",
                      name + " orders.dm --type order --updated-until -30d --dry-run"};
  command.run = [&] { return RunControl(store, control); };
}

// What Store::Repost would answer, but for a full inbox.
absl::Status ForeseeRepost(const Reader& reader, const DeadLetter& letter,
                           std::optional<InstanceId> id) {
  if (!id) id = letter.id;
  if (id) {
    DM_ASSIGN_OR_RETURN(const std::optional<Summary> instance, FindById(reader, *id));
    if (!instance) return MakeError(Error::kNotFound, "there is no instance " + id->ToString());
    return IsCompleted(instance->status) ? HasCompleted(*instance) : absl::OkStatus();
  }
  const std::string key = letter.key.value_or("");
  DM_ASSIGN_OR_RETURN(const std::optional<Summary> holder, FindByKey(reader, key));
  if (!holder || std::ranges::binary_search(holder->keys, key)) return absl::OkStatus();
  return MakeError(Error::kKeyCompleted, "key \"" + key + "\" has been completed");
}

struct Repost {
  LetterOptions filter;
  InstanceName to;
  Scope scope;
};

absl::Status RunRepost(const std::string& store, const Repost& repost) {
  DM_ASSIGN_OR_RETURN(const LetterFilter filter, repost.filter.Parse(Clock::System()->Now().wall));
  if (filter.MatchesEverything() && !repost.scope.all) {
    return MakeError(Error::kInvalid, "give a dead letter's number, a filter or --all");
  }
  DM_ASSIGN_OR_RETURN(Workbench bench, Workbench::Open(store, repost.scope.dry_run));
  const Reader& reader = *bench.reader;
  std::optional<InstanceId> to;
  if (repost.to.given()) {
    DM_ASSIGN_OR_RETURN(const Found found, Find(reader, repost.to, Purpose::kChange));
    to = found.instance.id;
  }
  std::optional<std::string> only;
  if (filter.number) only = absl::StrFormat("dead letter %d", *filter.number);
  Outcomes outcomes(kRepost, "dead letter", only, repost.scope, LetterColumns());
  // One at a time, so that each inbox gets them in the order in which they first arrived.
  absl::Status status =
      ForEachMatch(reader, filter, [&](const DeadLetter& letter) -> absl::StatusOr<bool> {
        const absl::Status outcome = bench.store ? bench.store->Repost(letter.number, to)
                                                 : ForeseeRepost(reader, letter, to);
        DM_RETURN_IF_ERROR(
            outcomes.Add("number", letter.number, outcome, LetterRow(letter, reader.info().now)));
        return true;
      });
  status.Update(bench.Close());
  return outcomes.Finish(status);
}

void AddRepost(Commands& commands) {
  Command& command = commands.Add(kChanging, "repost", kRepost.summary);
  const std::string& store = AddStoreArgument(command);
  auto& repost = command.Keep<Repost>();
  repost.filter.Declare(command);
  command.Optional("--to INSTANCE", repost.to.either,
                   "Send them here, and not where they were sent");
  repost.scope.Declare(command);
  command.details = "One that is refused stays a dead letter.";
  command.examples = {"repost orders.dm 17 --to order/1042",
                      "repost orders.dm --cause key_not_found --died-from -1d --dry-run"};
  command.run = [&] { return RunRepost(store, repost); };
}

}  // namespace

void AddControlCommands(Commands& commands) {
  for (size_t i = 0; i < kVerbs.size(); ++i) AddControl(commands, static_cast<Action>(i));
  AddRepost(commands);
}

}  // namespace dormouse::cli
