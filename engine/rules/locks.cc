#include <string>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/keys.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "engine/rules/sighting.h"
#include "engine/rules/validate.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

using format::InstanceEdit;
using format::Record;

absl::Status CheckUnlocked(const Catalog& catalog, InstanceId id, const Record& record) {
  const format::OwnerT* holder = HolderOf(catalog, record);
  if (holder == nullptr) return absl::OkStatus();
  return MakeError(
      Error::kLocked,
      absl::StrFormat(
          "instance %s has been locked by machine %s%s since %s", id.ToString(),
          Quoted(holder->machine), holder->address.empty() ? "" : " at " + Quoted(holder->address),
          absl::FormatTime("%E4Y-%m-%dT%H:%M:%E6SZ", absl::FromUnixMicros(record.hold.since()),
                           absl::UTCTimeZone())));
}

InstanceEdit& Locked(OwnerId owner, InstanceId id, const Record& record, Context& context,
                     format::Change& change) {
  InstanceEdit& edit = Unlocked(context, id, record, change);
  edit.hold.emplace(static_cast<uint64_t>(owner), context.next_number++, context.now);
  return edit;
}

absl::Status Load(OwnerId owner, InstanceId id, const Record& record, bool accept_uninitialized,
                  Context& context, Decision& decision) {
  if (IsCompleted(record.head)) return Completed(id, record.head);
  DM_RETURN_IF_ERROR(CheckUnlocked(context.catalog, id, record));
  if (!record.head.initialized() && !accept_uninitialized) {
    return MakeError(Error::kNotReady,
                     absl::StrFormat("instance %s has not saved a state yet", id.ToString()));
  }
  return Sight(context, id, record, &Locked(owner, id, record, context, decision.change), decision);
}

// `key`, unless empty, is free, and goes to the instance.
absl::Status Create(OwnerId owner, const NewInstance& instance, const std::string& key,
                    Context& context, Decision& decision) {
  decision.effect = Effect::kCreate;
  decision.subject = instance.id;
  Record record{.head = {/*kind=*/0, /*created=*/context.now, /*saved=*/context.now,
                         /*pending_timer=*/format::kNever, /*lost=*/format::kNever,
                         /*state_size=*/0, /*request=*/0, /*status=*/0, /*initialized=*/false},
                .hold = {},
                .parts = {}};
  std::string_view version;
  if (const Record* existing = context.view.FindRecord(instance.id)) {
    if (existing->head.initialized() || IsCompleted(existing->head)) {
      return MakeError(Error::kAlreadyExists,
                       absl::StrFormat("instance %s exists already", instance.id.ToString()));
    }
    DM_RETURN_IF_ERROR(CheckUnlocked(context.catalog, instance.id, *existing));
    record = *existing;
    version = context.catalog.FindKind(record.head.kind())->version;
  }
  InstanceEdit& edit = Locked(owner, instance.id, record, context, decision.change);
  if (!edit.head) edit.head = record.head;
  edit.head->mutate_kind(KindNumber(context, instance.type, version, decision.change));
  if (!key.empty()) {
    DM_RETURN_IF_ERROR(
        EditKeys({.add_keys = {key}}, /*free_all=*/false, record, context, edit, decision.change));
    record.parts[format::kKeys] = *edit.parts[format::kKeys];
  }
  return Sight(context, instance.id, record, &edit, decision);
}

}  // namespace

absl::Status Decide(const command::Create& command, Context& context, Decision& decision) {
  DM_RETURN_IF_ERROR(CheckOwner(context.catalog, command.owner));
  return Create(command.owner, command.instance, /*key=*/"", context, decision);
}

absl::Status Decide(const command::Load& command, Context& context, Decision& decision) {
  decision.effect = Effect::kLock;
  decision.subject = command.id;
  DM_RETURN_IF_ERROR(CheckOwner(context.catalog, command.owner));
  const Record* record = context.view.FindRecord(command.id);
  if (record == nullptr) return NotFound(command.id);
  return Load(command.owner, command.id, *record, command.options.accept_uninitialized, context,
              decision);
}

absl::Status Decide(const command::LoadByKey& command, Context& context, Decision& decision) {
  decision.effect = Effect::kLock;
  DM_RETURN_IF_ERROR(CheckOwner(context.catalog, command.owner));
  const std::optional<InstanceId> id = KeyHolder(context.view, command.key);
  if (!id && !command.or_create) {
    return MakeError(Error::kKeyNotFound, "no instance holds key " + Quoted(command.key));
  }
  if (!id) {
    decision.subject = command.or_create->id;
    const uint64_t longest = *context.catalog.settings().max_name_bytes;
    DM_RETURN_IF_ERROR(CheckLimit("the key has", command.key.size(), "max_name_bytes", longest));
    DM_RETURN_IF_ERROR(
        CheckLimit("the type has", command.or_create->type.size(), "max_name_bytes", longest));
    return Create(command.owner, *command.or_create, command.key, context, decision);
  }
  decision.subject = *id;
  const Record* record = context.view.FindRecord(*id);
  const std::optional<int64_t> flags =
      record == nullptr ? std::nullopt
                        : format::FindItem(record->parts[format::kKeys], command.key);
  if (!flags) {
    return MakeError(Error::kCorrupt,
                     absl::StrFormat("the database gives key %s to instance %s, which lacks it",
                                     Quoted(command.key), id->ToString()));
  }
  if ((*flags & format::kKeyCompleted) != 0) {
    return MakeError(Error::kKeyCompleted, absl::StrFormat("instance %s has completed key %s",
                                                           id->ToString(), Quoted(command.key)));
  }
  return Load(command.owner, *id, *record,
              command.options.accept_uninitialized || command.or_create, context, decision);
}

absl::Status Claim(OwnerId owner, std::span<const InstanceId> ids, uint64_t max_state_bytes,
                   Context& context, Decision& decision) {
  decision.effect = Effect::kClaim;
  decision.change.instances.reserve(ids.size());
  decision.sightings.reserve(ids.size());
  absl::Status status;
  uint64_t state_bytes = 0;
  for (const InstanceId id : ids) {
    const Record& record = *context.view.FindRecord(id);
    state_bytes += record.head.state_size();
    if (state_bytes > max_state_bytes && !decision.sightings.empty()) break;
    absl::Status loaded =
        Load(owner, id, record, /*accept_uninitialized=*/false, context, decision);
    if (!loaded.ok()) {  // Goes on, so that all that is not in memory is asked for at once.
      status = std::move(loaded);
      decision.subject = id;
    }
  }
  return status;
}

absl::Status Decide(const command::Release& command, Context& context, Decision& decision) {
  constexpr size_t kLongestError = 64 << 10;
  const LockToken& lock = command.lock;
  decision.effect = Effect::kRelease;
  decision.subject = lock.id;
  if (!CheckOwner(context.catalog, lock.owner).ok()) return absl::OkStatus();
  const Record* record = context.view.FindRecord(lock.id);
  if (!Holds(lock, record)) return absl::OkStatus();
  InstanceEdit& edit = Unlocked(context, lock.id, *record, decision.change);
  if (command.error) {
    edit.parts[format::kNotes] =
        format::BuildNotes(std::string_view(*command.error).substr(0, kLongestError));
  }
  return absl::OkStatus();
}

absl::Status Decide(const command::Unlock& command, Context& context, Decision& decision) {
  decision.subject = command.id;
  const Record* record = context.view.FindRecord(command.id);
  if (record == nullptr) return NotFound(command.id);
  if (IsCompleted(record->head)) return Completed(command.id, record->head);
  if (HolderOf(context.catalog, *record) == nullptr) return absl::OkStatus();
  decision.effect = Effect::kTidy;
  MarkLost(*record, context.now, Unlocked(context, command.id, *record, decision.change));
  return absl::OkStatus();
}

absl::Status Decide(const command::Get& command, Context& context, Decision& decision) {
  decision.subject = command.id;
  const Record* record = context.view.FindRecord(command.id);
  if (record == nullptr) return NotFound(command.id);
  return Sight(context, command.id, *record, /*edit=*/nullptr, decision);
}

}  // namespace dormouse::rules
