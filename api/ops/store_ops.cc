// The ops that change a store, or its clock, and need no lock.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/ops/op.h"

namespace dormouse::ops {
namespace {

absl::Status MoveClock(Script& script, Fields& fields, Reply& reply) {
  std::optional<absl::Duration> advance;
  std::optional<absl::Time> set;
  fields.Optional("advance", advance);
  fields.Optional("set", set);
  DM_RETURN_IF_ERROR(fields.Finish());
  if (script.clock == nullptr)
    return Invalid("clock needs the option --manual-clock, or in C manual_clock");
  if (advance.has_value() == set.has_value()) return Invalid("give either advance_ms or set");
  if (set) {
    script.clock->Set(*set);
  } else if (*advance < absl::ZeroDuration()) {
    return Invalid("advance must not be negative; set steps the clock back");
  } else if (json::HasTextForm(script.clock->Now().wall + *advance)) {
    script.clock->Advance(*advance);
  } else {
    return Invalid("that would take the clock past the year 9999");
  }
  reply.Member("now", script.clock->Now().wall);
  return absl::OkStatus();
}

absl::Status Post(Script& script, Fields& fields, Reply& reply) {
  Outgoing message;
  fields.Require({"payload"});
  fields.Members(message);
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(const bool duplicate, script.store.Post(std::move(message)));
  reply.Member("duplicate", duplicate);
  return absl::OkStatus();
}

absl::Status Repost(Script& script, Fields& fields, Reply& /*reply*/) {
  uint64_t number = 0;
  std::optional<InstanceId> id;
  fields.Required("number", number);
  fields.Optional("id", id);
  DM_RETURN_IF_ERROR(fields.Finish());
  return script.store.Repost(number, id);
}

// Each Action is an op of the same name.
absl::Status Control(Script& script, Fields& fields, Reply& /*reply*/) {
  Action action{};
  ControlOptions options;
  fields.Required("op", action);
  fields.Members(options);
  DM_ASSIGN_OR_RETURN(const InstanceId id, FinishWithId(fields));
  DM_RETURN_IF_ERROR(script.store.Control(action, id, std::move(options)));
  const bool ends_locks =
      action == Action::kTerminate || action == Action::kDelete || action == Action::kUnlock;
  if (ends_locks && script.labels) script.labels->Ended(id);
  return absl::OkStatus();
}

absl::Status Purge(Script& script, Fields& fields, Reply& reply) {
  PurgeFilter filter;
  fields.Members(filter);
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(const Purged purged, script.store.Purge(std::move(filter)));
  reply.Members(purged);
  return absl::OkStatus();
}

absl::Status Backup(Script& script, Fields& fields, Reply& reply) {
  std::string directory;
  BackupOptions options;
  fields.Required("directory", directory);
  fields.Members(options);
  DM_RETURN_IF_ERROR(fields.Finish());
  DM_ASSIGN_OR_RETURN(const BackupInfo backup, script.store.Backup(std::move(directory), options));
  reply.Members(backup);
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> StoreOps() {
  std::vector<Op> ops{{"clock", MoveClock},
                      {"post", Post},
                      {"repost", Repost},
                      {"purge", Purge},
                      {"backup", Backup}};
  for (const char* action : Names(Action{})) ops.push_back({action, Control});
  return ops;
}

}  // namespace dormouse::ops
