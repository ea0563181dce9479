#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/keys.h"
#include "engine/rules/lifecycle.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "engine/rules/sighting.h"
#include "engine/rules/validate.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

// Notes that the holder has now been shown these, which follow those it had been shown.
void Tell(Working& instance, size_t messages) {
  format::Hold& hold = instance.hold;
  if (messages > 0) {
    hold.mutate_told_messages(
        std::max(hold.told_messages(), format::InboxOf(instance.part(format::kInbox)).first()) +
        messages);
  }
  hold.mutate_told_cancel(CancelRequested(instance.part(format::kNotes)));
  hold.mutate_told_suspended(instance.head.suspended());
}

// Notes that the holder has had nothing after the message with this number.
void Untell(Draft& draft, Working& instance, uint64_t number) {
  format::Hold& hold = instance.hold;
  hold.mutate_told_messages(std::min(hold.told_messages(), SequenceAfter(draft, instance, number)));
  hold.mutate_told_cancel(false);
  hold.mutate_told_suspended(false);
}

void GrantLock(OwnerId owner, Working& instance, Draft& draft, Decision& decision) {
  instance.hold.mutate_owner(static_cast<uint64_t>(owner));
  instance.hold.mutate_fence(draft.TakeFence());
  instance.hold.mutate_since(draft.now());
  Tell(instance, SightWhole(draft, instance, decision).messages.size());
}

absl::Status CheckHost(const Draft& draft, OwnerId owner, const Working& instance) {
  const Catalog& catalog = draft.catalog();
  const std::string& machine = draft.KindOf(instance).affinity;
  if (machine.empty() || machine == catalog.FindOwner(static_cast<uint64_t>(owner))->machine)
    return absl::OkStatus();
  std::string where = "machine " + Quoted(machine) + ", which has no live owner";
  std::string_view address;
  for (const auto& [number, other] : catalog.owners()) {
    if (other.state != format::OwnerState::Live || other.machine != machine) continue;
    where = OwnerText(other);
    address = other.address;
    if (!address.empty()) break;
  }
  return WithAddress(MakeError(Error::kWrongHost, absl::StrFormat("instance %s is pinned to %s",
                                                                  instance.id.ToString(), where)),
                     address);
}

absl::Status Load(OwnerId owner, Working& instance, const LoadOptions& options, Draft& draft,
                  Decision& decision) {
  if (IsCompleted(instance.head)) return Completed(instance);
  if (instance.head.suspended() && !options.accept_suspended) {
    return MakeError(
        Error::kSuspended,
        absl::StrFormat(
            "instance %s is suspended: %s", instance.id.ToString(),
            Quoted(format::ReadNotes(instance.part(format::kNotes)).suspension_reason)));
  }
  DM_RETURN_IF_ERROR(CheckHost(draft, owner, instance));
  DM_RETURN_IF_ERROR(CheckUnlocked(draft, instance));
  if (!instance.head.initialized() && !options.accept_uninitialized) {
    return MakeError(Error::kNotReady, absl::StrFormat("instance %s has not saved a state yet",
                                                       instance.id.ToString()));
  }
  GrantLock(owner, instance, draft, decision);
  instance.Note(draft.now(), EventKind::kLoaded, Cause::kHost);
  return absl::OkStatus();
}

// `key`, unless empty, is free, and goes to the instance.
absl::Status Create(OwnerId owner, const NewInstance& wanted, const std::string& key, Draft& draft,
                    Decision& decision) {
  decision.effect = Effect::kCreate;
  decision.subject = wanted.id;
  Working* instance = draft.Find(wanted.id);
  if (instance == nullptr) {
    instance =
        &draft.Add(wanted.id, draft.KindNumber(wanted.type, /*version=*/"", /*affinity=*/""));
  } else {
    if (instance->head.initialized() || IsCompleted(instance->head))
      return AlreadyExists(wanted.id);
    DM_RETURN_IF_ERROR(CheckUnlocked(draft, *instance));
    const format::KindT& kind = draft.KindOf(*instance);
    instance->head.mutate_kind(draft.KindNumber(wanted.type, kind.version, kind.affinity));
  }
  if (!key.empty()) DM_RETURN_IF_ERROR(EditKeys(draft, *instance, {.add_keys = {key}}));
  GrantLock(owner, *instance, draft, decision);
  instance->Note(draft.now(), EventKind::kCreated, Cause::kHost);
  return absl::OkStatus();
}

// About how much a load of it must read.
uint64_t BlobBytes(const Working& instance) {
  uint64_t bytes =
      instance.head.state_size() +
      std::min(format::InboxOf(instance.part(format::kInbox)).bytes(), kShownMessageBytes);
  for (const format::Item& value : format::ReadItems(instance.part(format::kMetadata)))
    bytes += value.number;
  for (const format::Item& key : format::ReadItems(instance.part(format::kKeys)))
    bytes += key.number >> format::kKeyFlagBits;
  return bytes;
}

// Null if the lock has ended.
Working* FindHeld(Draft& draft, const LockToken& lock) {
  Working* instance = draft.Find(lock.id);
  const bool held = instance != nullptr &&
                    instance->hold.owner() == static_cast<uint64_t>(lock.owner) &&
                    instance->hold.fence() == static_cast<uint64_t>(lock.fence);
  return held ? instance : nullptr;
}

}  // namespace

absl::Status FindLocked(Draft& draft, const LockToken& lock, Working*& instance) {
  DM_RETURN_IF_ERROR(CheckOwner(draft.catalog(), lock.owner));
  instance = FindHeld(draft, lock);
  if (instance != nullptr) return absl::OkStatus();
  return MakeError(Error::kLockLost,
                   absl::StrFormat("the lock on instance %s with fence %d has ended",
                                   lock.id.ToString(), static_cast<uint64_t>(lock.fence)));
}

absl::Status Decide(const command::Create& command, Draft& draft, Decision& decision) {
  DM_RETURN_IF_ERROR(CheckOwner(draft.catalog(), command.owner));
  return Create(command.owner, command.instance, /*key=*/"", draft, decision);
}

absl::Status Decide(const command::Load& command, Draft& draft, Decision& decision) {
  decision.effect = Effect::kLock;
  decision.subject = command.id;
  DM_RETURN_IF_ERROR(CheckOwner(draft.catalog(), command.owner));
  Working* instance = draft.Find(command.id);
  if (instance == nullptr) return NotFound(command.id);
  return Load(command.owner, *instance, command.options, draft, decision);
}

absl::Status Decide(const command::LoadByKey& command, Draft& draft, Decision& decision) {
  decision.effect = Effect::kLock;
  DM_RETURN_IF_ERROR(CheckOwner(draft.catalog(), command.owner));
  Working* instance = nullptr;
  const absl::Status found = FindByKey(draft, command.key, instance);
  if (instance != nullptr) decision.subject = instance->id;
  DM_RETURN_IF_ERROR(found);
  if (instance != nullptr) {
    LoadOptions options = command.options;
    if (command.or_create) options.accept_uninitialized = true;
    return Load(command.owner, *instance, options, draft, decision);
  }
  if (!command.or_create) return KeyNotFound(command.key);
  const uint64_t longest = *draft.settings().max_name_bytes;
  DM_RETURN_IF_ERROR(CheckLimit("the key has", command.key.size(), "max_name_bytes", longest));
  DM_RETURN_IF_ERROR(
      CheckLimit("the type has", command.or_create->type.size(), "max_name_bytes", longest));
  return Create(command.owner, *command.or_create, command.key, draft, decision);
}

void Claim(OwnerId owner, std::span<const InstanceId> ids, uint64_t max_bytes, Draft& draft,
           Decision& decision) {
  decision.effect = Effect::kClaim;
  decision.sightings.reserve(ids.size());
  uint64_t bytes = 0;
  for (const InstanceId id : ids) {
    Working& instance = *draft.Find(id);
    const Bytes& inbox = instance.part(format::kInbox);
    const bool suspect = instance.head.attempts() >= kSuspectAttempts;
    bytes += BlobBytes(instance);
    if (!decision.sightings.empty() && (suspect || bytes > max_bytes)) break;
    instance.head.mutate_attempts(instance.head.attempts() + 1);
    instance.hold.mutate_claimed(true);
    GrantLock(owner, instance, draft, decision);
    instance.Note(draft.now(), EventKind::kWoken, Cause::kHost,
                  ReasonsOf(instance.head, instance.part(format::kNotes), inbox, draft.now()));
    if (suspect) break;  // If it brings the host down, it takes no other's attempts with it.
  }
}

absl::Status Decide(const command::Refresh& command, Draft& draft, Decision& decision) {
  decision.effect = Effect::kLock;
  decision.subject = command.lock.id;
  Working* instance = nullptr;
  DM_RETURN_IF_ERROR(FindLocked(draft, command.lock, instance));
  if (command.resume_after) Untell(draft, *instance, *command.resume_after);
  const Bytes& notes = instance->part(format::kNotes);
  News news{.messages = ReadMessages(draft, *instance, instance->hold.told_messages()),
            .message_count = MessageCount(instance->part(format::kInbox)),
            .cancel_requested = CancelRequested(notes)};
  if (instance->head.suspended())
    news.suspension_reason = format::ReadNotes(notes).suspension_reason;
  decision.nothing_yet = news.messages.empty() &&
                         news.cancel_requested == instance->hold.told_cancel() &&
                         instance->head.suspended() == instance->hold.told_suspended();
  Tell(*instance, news.messages.size());
  decision.Answer(std::move(news));
  return absl::OkStatus();
}

absl::Status Decide(const command::Release& command, Draft& draft, Decision& decision) {
  decision.subject = command.lock.id;
  decision.effect = Effect::kRelease;
  if (!CheckOwner(draft.catalog(), command.lock.owner).ok()) return absl::OkStatus();
  Working* instance = FindHeld(draft, command.lock);
  if (instance == nullptr) return absl::OkStatus();
  const bool failed = command.error && !command.error->empty();
  if (failed) SetLastError(*instance, *command.error);
  EndLock(draft, *instance,
          command.unstarted ? Cause::kUnstarted
          : failed          ? Cause::kFailure
                            : Cause::kRelease);
  return absl::OkStatus();
}

absl::Status Decide(const command::Get& command, Draft& draft, Decision& decision) {
  decision.subject = command.id;
  const Working* instance = draft.Find(command.id);
  if (instance == nullptr) return NotFound(command.id);
  SightWhole(draft, *instance, decision);
  return absl::OkStatus();
}

}  // namespace dormouse::rules
