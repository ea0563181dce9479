#include "engine/rules/sighting.h"

#include <utility>

#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "format/parts.h"

namespace dormouse::rules {

using format::Item;
using format::ReadItems;

void Sight(const Draft& draft, const Working& instance, Sighting& sighting) {
  const format::KindT& kind = draft.KindOf(instance);
  sighting.id = instance.id;
  sighting.type = kind.type;
  if (!kind.version.empty()) sighting.version = kind.version;
  if (!kind.affinity.empty()) sighting.affinity = kind.affinity;
  if (instance.hold.owner() != 0)
    sighting.holder = draft.catalog().FindOwner(instance.hold.owner())->machine;
  instance.CopyTo(sighting.record);
}

Sighting& SightWhole(Draft& draft, const Working& instance, Decision& decision) {
  Sighting& sighting = decision.sightings.emplace_back();
  Sight(draft, instance, sighting);
  if (instance.head.initialized()) sighting.state = draft.NeedState(instance.id);
  for (const Item& item : ReadItems(instance.part(format::kMetadata))) {
    sighting.values.push_back(draft.NeedRow(format::MetadataRow(instance.id, item.name)));
  }
  for (const Item& key : ReadItems(instance.part(format::kKeys))) {
    if ((key.number & format::kKeyHasValue) == 0) continue;
    sighting.values.push_back(draft.NeedRow(format::KeyValueRow(instance.id, key.name)));
  }
  if (!instance.part(format::kInbox).empty())
    sighting.messages = ReadMessages(draft, instance, /*from=*/0);
  return sighting;
}

void Describe(Sighting&& sighting, Summary& summary) {
  const auto& [head, hold, history, parts] = sighting.record;
  summary.id = sighting.id;
  summary.type = std::move(sighting.type);
  summary.version = std::move(sighting.version);
  summary.affinity = std::move(sighting.affinity);
  summary.status = StatusOf(head);
  summary.initialized = head.initialized();
  summary.suspended = head.suspended();
  summary.attempts = head.attempts();
  summary.message_count = MessageCount(parts[format::kInbox]);
  summary.created = absl::FromUnixMicros(head.created());
  summary.updated = absl::FromUnixMicros(head.saved());
  if (sighting.holder) {
    summary.locked_by = std::move(sighting.holder);
    summary.locked_since = absl::FromUnixMicros(hold.since());
  }
  if (head.pending_timer() != format::kNever)
    summary.pending_timer = absl::FromUnixMicros(head.pending_timer());
  for (const Item& timer : ReadItems(parts[format::kTimers])) {
    summary.timers.emplace_hint(summary.timers.end(), timer.name,
                                absl::FromUnixMicros(timer.number));
  }
  for (const Item& item : ReadItems(parts[format::kBookmarks]))
    summary.bookmarks.emplace_back(item.name);
  for (const Item& key : ReadItems(parts[format::kKeys])) {
    const bool completed = (key.number & format::kKeyCompleted) != 0;
    (completed ? summary.completed_keys : summary.keys).emplace_back(key.name);
  }
  if (!parts[format::kProperties].empty())
    summary.properties = format::ReadProperties(parts[format::kProperties]);
  if (!parts[format::kNotes].empty()) {
    format::NotesT notes = format::ReadNotes(parts[format::kNotes]);
    summary.cancel_requested = notes.cancel_requested != format::kNever;
    if (head.suspended()) summary.suspension_reason = std::move(notes.suspension_reason);
    if (!notes.last_error.empty()) summary.last_error = std::move(notes.last_error);
  }
}

void Describe(Sighting&& sighting, Instance& instance) {
  instance.state = std::move(sighting.state);
  instance.messages = std::move(sighting.messages);
  if (!sighting.values.empty()) {
    auto value = sighting.values.begin();
    for (const Item& item : ReadItems(sighting.record.parts[format::kMetadata])) {
      instance.metadata.emplace_hint(instance.metadata.end(), item.name, std::move(*value++));
    }
    for (const Item& key : ReadItems(sighting.record.parts[format::kKeys])) {
      if ((key.number & format::kKeyHasValue) == 0) continue;
      instance.key_values.emplace_hint(instance.key_values.end(), key.name, std::move(*value++));
    }
  }
  Describe(std::move(sighting), static_cast<Summary&>(instance));
}

void Describe(Sighting&& sighting, Grant& grant) {
  const auto& [head, hold, history, parts] = sighting.record;
  grant.fence = Fence{hold.fence()};
  const format::Reasons reasons =
      ReasonsOf(head, parts[format::kNotes], parts[format::kInbox], hold.since());
  if (reasons != 0) grant.reasons = format::ListReasons(reasons);
  if (head.pending_timer() <= hold.since()) {
    for (const Item& timer : ReadItems(parts[format::kTimers])) {
      if (timer.number <= hold.since()) grant.due_timers.emplace_back(timer.name);
    }
  }
  Describe(std::move(sighting), static_cast<Instance&>(grant));
}

}  // namespace dormouse::rules
