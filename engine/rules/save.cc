#include <algorithm>
#include <iterator>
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
#include "engine/rules/validate.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

using format::Item;
using format::Items;

// All three are sorted by name. Of two items with one name, that in `set` wins.
Items Merge(const Items& old, const Items& removed, const Items& set) {
  Items kept;
  std::ranges::set_difference(old, removed, std::back_inserter(kept), {}, &Item::name, &Item::name);
  Items merged;
  std::ranges::set_union(set, kept, std::back_inserter(merged), {}, &Item::name, &Item::name);
  return merged;
}

absl::Status SetPart(Working& instance, format::Part part, absl::StatusOr<Bytes> bytes) {
  if (!bytes.ok()) return bytes.status();
  instance.Set(part, *std::move(bytes));
  return absl::OkStatus();
}

absl::Status EditTimers(const Draft& draft, Working& instance, const Changes& changes) {
  if (changes.set_timers.empty() && changes.clear_timers.empty()) return absl::OkStatus();
  Items cleared;
  for (const std::string& name : changes.clear_timers) cleared.push_back({name});
  std::ranges::sort(cleared, {}, &Item::name);
  Items set;
  for (const auto& [name, due] : changes.set_timers)
    set.push_back({name, format::CeilToMicros(due)});

  const Items before = format::ReadItems(instance.part(format::kTimers));
  const Items after = Merge(before, cleared, set);
  DM_RETURN_IF_ERROR(CheckGrowth("the timers would number", before.size(), after.size(),
                                 "max_timers", *draft.settings().max_timers));
  instance.head.mutate_pending_timer(
      after.empty() ? format::kNever : std::ranges::min(after, {}, &Item::number).number);
  return SetPart(instance, format::kTimers, format::BuildItems(after));
}

absl::Status EditBookmarks(Working& instance, const Changes& changes) {
  if (!changes.bookmarks) return absl::OkStatus();
  Items bookmarks;
  for (const std::string& name : *changes.bookmarks) bookmarks.push_back({name});
  return SetPart(instance, format::kBookmarks, format::BuildItems(bookmarks));
}

absl::Status EditProperties(const Draft& draft, Working& instance, const Changes& changes) {
  if (changes.properties.empty()) return absl::OkStatus();
  Named<Property> properties = format::ReadProperties(instance.part(format::kProperties));
  const size_t before = properties.size();
  for (const auto& [name, value] : changes.properties) {
    if (value) {
      properties.insert_or_assign(name, *value);
    } else {
      properties.erase(name);
    }
  }
  DM_RETURN_IF_ERROR(CheckGrowth("the properties would number", before, properties.size(),
                                 "max_properties", *draft.settings().max_properties));
  return SetPart(instance, format::kProperties, format::BuildProperties(properties));
}

absl::Status EditMetadata(Draft& draft, Working& instance, const Changes& changes) {
  if (changes.metadata.empty()) return absl::OkStatus();
  const Bytes& names = instance.part(format::kMetadata);
  Items removed;
  Items added;
  for (const auto& [name, value] : changes.metadata) {
    const std::optional<int64_t> size = format::FindItem(names, name);
    if (size || value) draft.PutRow(format::MetadataRow(instance.id, name), value);
    if (size && !value) removed.push_back({name});
    if (value && size != std::ssize(*value)) added.push_back({name, std::ssize(*value)});
  }
  if (removed.empty() && added.empty()) return absl::OkStatus();
  return SetPart(instance, format::kMetadata,
                 format::BuildItems(Merge(format::ReadItems(names), removed, added)));
}

void EditHead(Draft& draft, Working& instance, const Changes& changes) {
  format::Head& head = instance.head;
  head.mutate_saved(draft.now());
  head.mutate_lost(format::kNever);
  if (changes.status) head.mutate_status(static_cast<uint8_t>(*changes.status));
  if (changes.state) instance.SetState(*changes.state);
  if (changes.type || changes.version || changes.affinity) {
    const format::KindT& kind = draft.KindOf(instance);
    head.mutate_kind(draft.KindNumber(changes.type ? *changes.type : kind.type,
                                      changes.version ? *changes.version : kind.version,
                                      changes.affinity ? *changes.affinity : kind.affinity));
  }
  const bool checkpoint = StatusOf(head) == ExecutionStatus::kExecuting && !changes.unlock;
  if (!checkpoint) head.mutate_attempts(0);
  instance.Note(draft.now(), EventKind::kSaved, Cause::kHost);

  if (changes.ack_cancel) SetCancelRequested(instance, format::kNever);
  if (changes.resume) Resume(instance, Cause::kSave, draft.now());
  if (changes.suspend) {
    Suspend(instance, *changes.suspend, Cause::kSave, draft.now());
    instance.hold.mutate_told_suspended(true);
  }
}

absl::Status AddSpawns(Draft& draft, const Changes& changes) {
  absl::Status status;
  for (const Spawn& spawn : changes.spawn) {
    if (draft.Find(spawn.id) != nullptr) {
      status.Update(AlreadyExists(spawn.id));
      continue;
    }
    Working& child =
        draft.Add(spawn.id, draft.KindNumber(spawn.type, spawn.version, /*affinity=*/""));
    child.head.mutate_status(static_cast<uint8_t>(ExecutionStatus::kExecuting));
    child.SetState(spawn.state);
    child.Note(draft.now(), EventKind::kCreated, Cause::kSave);
  }
  return status;
}

// Whether this save has been committed before.
absl::StatusOr<bool> IsRepeat(const command::Save& command, const Catalog& catalog) {
  constexpr size_t kMostReceipts = 65'536;
  const Catalog::Receipts* receipts =
      catalog.FindReceipts(static_cast<uint64_t>(command.lock.owner));
  if (receipts == nullptr) return false;
  if (command.request < receipts->settled)
    return MakeError(Error::kInvalid, "the save's request has been settled already");
  const auto& fences = receipts->fences;
  const auto next = fences.lower_bound(command.request);
  if (next != fences.end() && next->first == command.request) return true;
  const auto same_lock = [&](const auto& later) {
    return Fence{later.second} == command.lock.fence;
  };
  if (std::any_of(next, fences.end(), same_lock)) {
    return MakeError(
        Error::kBusy,
        "the save was refused or lost, and a later one under its lock has been committed");
  }
  if (fences.size() >= kMostReceipts && command.settled <= fences.begin()->first) {
    return MakeError(Error::kBusy, "the owner has too many saves that it has not settled");
  }
  return false;
}

}  // namespace

absl::Status Decide(const command::Save& command, Draft& draft, Decision& decision) {
  const Changes& changes = command.changes;
  decision.effect = Effect::kSave;
  decision.subject = command.lock.id;
  if (command.request != 0) {
    draft.Find(
        command.lock.id);  // So that the answer to a repeat waits until the first is durable.
    DM_ASSIGN_OR_RETURN(const bool repeat, IsRepeat(command, draft.catalog()));
    if (repeat) {
      decision.effect = Effect::kRead;
      return absl::OkStatus();
    }
    draft.Sign({static_cast<uint64_t>(command.lock.owner), command.request,
                static_cast<uint64_t>(command.lock.fence), command.settled});
  }
  Working* locked = nullptr;
  DM_RETURN_IF_ERROR(FindLocked(draft, command.lock, locked));
  Working& instance = *locked;

  // Acknowledging comes first, to make room for what an added key brings, but is refused later.
  const uint64_t messages = MessageCount(instance.part(format::kInbox));
  if (changes.ack > 0) Acknowledge(draft, instance, std::min(changes.ack, messages));
  DM_RETURN_IF_ERROR(EditKeys(draft, instance, changes));
  DM_RETURN_IF_ERROR(EditTimers(draft, instance, changes));
  DM_RETURN_IF_ERROR(EditProperties(draft, instance, changes));
  if (changes.ack > messages) {
    return MakeError(Error::kInvalid, absl::StrFormat("ack is %d, and the inbox holds %d messages",
                                                      changes.ack, messages));
  }
  DM_RETURN_IF_ERROR(AddSpawns(draft, changes));
  DM_RETURN_IF_ERROR(EditBookmarks(instance, changes));
  DM_RETURN_IF_ERROR(EditMetadata(draft, instance, changes));
  EditHead(draft, instance, changes);

  if (IsCompleted(instance.head)) {
    Complete(draft, instance, StatusOf(instance.head), Cause::kSave);
    if (draft.settings().completion == CompletionAction::kDelete) {
      Erase(draft, instance);
      if (changes.spawn.empty() && changes.send.empty()) decision.effect = Effect::kTidy;
    }
  } else if (changes.unlock) {
    EndLock(draft, instance, Cause::kSave);
  }
  for (const Outgoing& message : changes.send) Send(draft, message);
  return absl::OkStatus();
}

}  // namespace dormouse::rules
