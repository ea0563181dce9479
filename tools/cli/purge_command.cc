// `dormouse purge`: removing what is finished with.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/cli/arguments.h"
#include "tools/cli/command.h"
#include "tools/cli/filters.h"
#include "tools/cli/stores.h"
#include "tools/terminal/output.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

// What Store::Purge would answer.
absl::StatusOr<Purged> ForeseePurge(const Reader& reader, const PurgeFilter& purge) {
  const TimeRange old{.until = reader.info().now - purge.older_than + absl::Microseconds(1)};
  uint64_t instances = 0;
  for (size_t i = 0; i < Names(ExecutionStatus{}).size(); ++i) {
    const auto status = static_cast<ExecutionStatus>(i);
    if (!(IsCompleted(status) ? purge.completed : purge.uninitialized)) continue;
    Filter filter{.type = purge.type, .status = status, .locked = false, .updated = old};
    if (!IsCompleted(status)) filter.initialized = false;
    DM_ASSIGN_OR_RETURN(const uint64_t count, reader.Count(filter));
    instances += count;
  }
  uint64_t letters = 0;
  if (purge.dead_letters && !purge.type) {
    DM_RETURN_IF_ERROR(ForEachMatch(reader, LetterFilter{.died = old},
                                    [&](const DeadLetter& /*letter*/) { return ++letters > 0; }));
  }
  Purged purged{.instances = std::min(instances, purge.max)};
  purged.dead_letters = std::min(letters, purge.max - purged.instances);
  purged.more = instances + letters > purge.max;
  return purged;
}

struct PurgeOptions {
  std::string older_than;
  PurgeFilter filter{.completed = false, .uninitialized = false, .dead_letters = false};
  std::optional<uint64_t> max;
  bool dry_run = false;
};

absl::StatusOr<Purged> Purge(const std::string& name, const PurgeOptions& options) {
  PurgeFilter filter = options.filter;
  if (filter.dead_letters && filter.type) {
    return MakeError(Error::kInvalid, "--dead-letters excludes --type");
  }
  if (!filter.completed && !filter.uninitialized && !filter.dead_letters) {
    filter.completed = filter.uninitialized = filter.dead_letters = true;
  }
  DM_ASSIGN_OR_RETURN(filter.older_than, ParseDuration("--older-than", options.older_than));
  filter.max = options.max.value_or(filter.max);
  if (options.dry_run) {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(name));
    return ForeseePurge(*reader, filter);
  }
  DM_ASSIGN_OR_RETURN(Store store, OpenToWrite(name));
  DM_ASSIGN_OR_RETURN(const Purged purged,
                      terminal::WhileWaiting("Purging", [&] { return store.Purge(filter); }));
  DM_RETURN_IF_ERROR(store.Close());
  return purged;
}

}  // namespace

void AddPurgeCommand(Commands& commands) {
  Command& purge = commands.Add(kChanging, "purge", "Remove what is finished with");
  const std::string& store = AddStoreArgument(purge);
  auto& options = purge.Keep<PurgeOptions>();
  purge.Required("--older-than DURATION", options.older_than,
                 "Since its last save or its death; 0s for any age");
  purge.Optional("--completed", options.filter.completed, "Completed instances");
  purge.Optional("--uninitialized", options.filter.uninitialized,
                 "Unlocked instances that never saved a state");
  purge.Optional("--dead-letters", options.filter.dead_letters, "Dead letters");
  purge.Optional("--type TYPE", options.filter.type, "Only instances of this type");
  purge.Optional("--max N", options.max, "At most so many in all");
  purge.Optional("--dry-run", options.dry_run, "Only count; works beside a live writer");
  const bool& as_json = AddJsonFlag(purge);
  purge.details =
      "With none of --completed, --uninitialized and --dead-letters, it removes all three.";
  purge.examples = {"purge orders.dm --older-than 30d --dry-run",
                    "purge orders.dm --older-than 1h --uninitialized"};
  purge.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const Purged purged, Purge(store, options));
    if (as_json) return terminal::PrintJson(purged);
    return terminal::PrintLine(
        absl::StrFormat("%s %s and %s.%s", options.dry_run ? "Would purge" : "Purged",
                        terminal::FormatCount(purged.instances, "instance"),
                        terminal::FormatCount(purged.dead_letters, "dead letter"),
                        purged.more ? " More match than --max." : ""));
  };
}

}  // namespace dormouse::cli
