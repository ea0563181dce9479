#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/keys.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "engine/rules/validate.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

using format::InstanceEdit;
using format::Item;
using format::Items;
using format::Record;

// A limit that has been lowered stops only growth.
absl::Status CheckCount(const char* what, size_t before, size_t after, const char* setting,
                        uint64_t limit) {
  return after <= before ? absl::OkStatus() : CheckLimit(what, after, setting, limit);
}

// All three are sorted by name. Of two items with one name, that in `set` wins.
Items Merge(const Items& old, const Items& removed, const Items& set) {
  Items kept;
  std::ranges::set_difference(old, removed, std::back_inserter(kept), {}, &Item::name, &Item::name);
  Items merged;
  std::ranges::set_union(set, kept, std::back_inserter(merged), {}, &Item::name, &Item::name);
  return merged;
}

absl::Status EditTimers(const Changes& changes, const Record& record, const StoreSettings& settings,
                        InstanceEdit& edit) {
  if (changes.set_timers.empty() && changes.clear_timers.empty()) return absl::OkStatus();
  Items cleared;
  for (const std::string& name : changes.clear_timers) cleared.push_back({name});
  std::ranges::sort(cleared, {}, &Item::name);
  Items set;
  for (const auto& [name, due] : changes.set_timers)
    set.push_back({name, format::CeilToMicros(due)});

  const Items before = format::ReadItems(record.parts[format::kTimers]);
  const Items after = Merge(before, cleared, set);
  DM_RETURN_IF_ERROR(CheckCount("the timers would number", before.size(), after.size(),
                                "max_timers", *settings.max_timers));
  DM_ASSIGN_OR_RETURN(edit.parts[format::kTimers], format::BuildItems(after));
  edit.head->mutate_pending_timer(
      after.empty() ? format::kNever : std::ranges::min(after, {}, &Item::number).number);
  return absl::OkStatus();
}

absl::Status EditBookmarks(const Changes& changes, InstanceEdit& edit) {
  if (!changes.bookmarks) return absl::OkStatus();
  Items bookmarks;
  for (const std::string& name : *changes.bookmarks) bookmarks.push_back({name});
  DM_ASSIGN_OR_RETURN(edit.parts[format::kBookmarks], format::BuildItems(bookmarks));
  return absl::OkStatus();
}

absl::Status EditProperties(const Changes& changes, const Record& record,
                            const StoreSettings& settings, InstanceEdit& edit) {
  if (changes.properties.empty()) return absl::OkStatus();
  Named<Property> properties = format::ReadProperties(record.parts[format::kProperties]);
  const size_t before = properties.size();
  for (const auto& [name, value] : changes.properties) {
    if (value) {
      properties.insert_or_assign(name, *value);
    } else {
      properties.erase(name);
    }
  }
  DM_RETURN_IF_ERROR(CheckCount("the properties would number", before, properties.size(),
                                "max_properties", *settings.max_properties));
  DM_ASSIGN_OR_RETURN(edit.parts[format::kProperties], format::BuildProperties(properties));
  return absl::OkStatus();
}

absl::Status EditMetadata(const Changes& changes, const Record& record, InstanceEdit& edit,
                          format::Change& change) {
  if (changes.metadata.empty()) return absl::OkStatus();
  const Bytes& names = record.parts[format::kMetadata];
  Items removed;
  Items added;
  for (const auto& [name, value] : changes.metadata) {
    const bool present = format::FindItem(names, name).has_value();
    if (present || value) change.rows.push_back({format::MetadataRow(edit.id, name), value});
    if (present != value.has_value()) (present ? removed : added).push_back({name});
  }
  if (removed.empty() && added.empty()) return absl::OkStatus();
  DM_ASSIGN_OR_RETURN(edit.parts[format::kMetadata],
                      format::BuildItems(Merge(format::ReadItems(names), removed, added)));
  return absl::OkStatus();
}

void EditHead(const command::Save& command, Context& context, InstanceEdit& edit,
              format::Change& change) {
  const Changes& changes = command.changes;
  format::Head& head = *edit.head;
  head.mutate_saved(context.now);
  head.mutate_lost(format::kNever);
  head.mutate_request(command.request);
  if (changes.status) head.mutate_status(static_cast<uint8_t>(*changes.status));
  if (changes.state) {
    edit.state = changes.state;
    head.mutate_state_size(static_cast<uint32_t>(changes.state->size()));
    head.mutate_initialized(true);
  }
  if (changes.type || changes.version) {
    const format::KindT& kind = *context.catalog.FindKind(head.kind());
    head.mutate_kind(KindNumber(context, changes.type ? *changes.type : kind.type,
                                changes.version ? *changes.version : kind.version, change));
  }
}

// Replaces `edit`, whose keys have been freed.
void Erase(const Record& record, InstanceEdit& edit, format::Change& change) {
  for (const Item& item : format::ReadItems(record.parts[format::kMetadata])) {
    change.rows.push_back({format::MetadataRow(edit.id, item.name)});
  }
  const InstanceId id = edit.id;
  edit = {};
  edit.id = id;
  edit.erase = true;
}

}  // namespace

absl::Status Decide(const command::Save& command, Context& context, Decision& decision) {
  const LockToken& lock = command.lock;
  const Changes& changes = command.changes;
  const StoreSettings& settings = context.catalog.settings();
  decision.effect = Effect::kSave;
  decision.subject = lock.id;
  DM_RETURN_IF_ERROR(CheckOwner(context.catalog, lock.owner));
  const Record* record = context.view.FindRecord(lock.id);
  if (!Holds(lock, record)) {
    return MakeError(Error::kLockLost,
                     absl::StrFormat("the lock on instance %s with fence %d has ended",
                                     lock.id.ToString(), static_cast<uint64_t>(lock.fence)));
  }

  const bool completes = changes.status && dormouse::IsCompleted(*changes.status);
  format::Change& change = decision.change;
  InstanceEdit& edit = change.instances.emplace_back();
  edit.id = lock.id;
  edit.head = record->head;
  if (EndsTheLock(changes)) edit.hold.emplace();
  DM_RETURN_IF_ERROR(EditKeys(changes, /*free_all=*/completes, *record, context, edit, change));
  DM_RETURN_IF_ERROR(EditTimers(changes, *record, settings, edit));
  DM_RETURN_IF_ERROR(EditProperties(changes, *record, settings, edit));
  if (completes && settings.completion == CompletionAction::kDelete) {
    decision.effect = Effect::kTidy;
    Erase(*record, edit, change);
    return absl::OkStatus();
  }
  DM_RETURN_IF_ERROR(EditBookmarks(changes, edit));
  DM_RETURN_IF_ERROR(EditMetadata(changes, *record, edit, change));
  EditHead(command, context, edit, change);
  if (completes) {
    edit.parts[format::kTimers] = Bytes();
    edit.head->mutate_pending_timer(format::kNever);
  }
  return absl::OkStatus();
}

}  // namespace dormouse::rules
