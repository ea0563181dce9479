#include "engine/rules/sighting.h"

#include <utility>

#include "dormouse/errors.h"
#include "engine/rules/records.h"
#include "format/parts.h"

namespace dormouse::rules {

using format::Item;
using format::ReadItems;

absl::Status Sight(Context& context, InstanceId id, const format::Record& record,
                   const format::InstanceEdit* edit, Decision& decision) {
  Sighting& sighting = decision.sightings.emplace_back();
  sighting.id = id;
  sighting.record = record;
  if (edit != nullptr && edit->head) sighting.record.head = *edit->head;
  if (edit != nullptr && edit->hold) sighting.record.hold = *edit->hold;

  bool whole = true;
  const auto or_missing = [&whole](const Bytes* bytes) {
    whole = whole && bytes != nullptr;
    return bytes != nullptr ? *bytes : Bytes();
  };
  if (record.head.initialized()) sighting.state = or_missing(context.view.FindState(id));
  for (const Item& item : ReadItems(record.parts[format::kMetadata])) {
    sighting.values.push_back(or_missing(context.view.FindRow(format::MetadataRow(id, item.name))));
  }
  for (const Item& key : ReadItems(record.parts[format::kKeys])) {
    if ((key.number & format::kKeyHasValue) == 0) continue;
    sighting.values.push_back(or_missing(context.view.FindRow(format::KeyValueRow(id, key.name))));
  }
  if (!whole) {
    return MakeError(Error::kCorrupt, "the database lacks a blob of instance " + id.ToString());
  }

  const format::KindT* kind = context.catalog.FindKind(sighting.record.head.kind());
  if (kind == nullptr) kind = decision.change.catalog->kinds.back().get();  // Just declared.
  sighting.type = kind->type;
  sighting.version = kind->version;
  if (const format::OwnerT* holder = HolderOf(context.catalog, sighting.record)) {
    sighting.holder = holder->machine;
  }
  return absl::OkStatus();
}

void Describe(Sighting&& sighting, Instance& instance) {
  const auto& [head, hold, parts] = sighting.record;
  instance.id = sighting.id;
  instance.type = std::move(sighting.type);
  instance.version = std::move(sighting.version);
  instance.status = static_cast<ExecutionStatus>(head.status());
  instance.initialized = head.initialized();
  instance.state = std::move(sighting.state);
  instance.created = absl::FromUnixMicros(head.created());
  instance.updated = absl::FromUnixMicros(head.saved());
  if (sighting.holder) {
    instance.locked_by = std::move(sighting.holder);
    instance.locked_since = absl::FromUnixMicros(hold.since());
  }
  if (head.pending_timer() != format::kNever) {
    instance.pending_timer = absl::FromUnixMicros(head.pending_timer());
  }
  for (const Item& timer : ReadItems(parts[format::kTimers])) {
    instance.timers.emplace_hint(instance.timers.end(), timer.name,
                                 absl::FromUnixMicros(timer.number));
  }
  for (const Item& item : ReadItems(parts[format::kBookmarks])) {
    instance.bookmarks.emplace_back(item.name);
  }
  auto value = sighting.values.begin();
  for (const Item& item : ReadItems(parts[format::kMetadata])) {
    instance.metadata.emplace_hint(instance.metadata.end(), item.name, std::move(*value++));
  }
  for (const Item& key : ReadItems(parts[format::kKeys])) {
    const bool completed = (key.number & format::kKeyCompleted) != 0;
    (completed ? instance.completed_keys : instance.keys).emplace_back(key.name);
    if ((key.number & format::kKeyHasValue) != 0) {
      instance.key_values.emplace_hint(instance.key_values.end(), key.name, std::move(*value++));
    }
  }
  if (!parts[format::kProperties].empty()) {
    instance.properties = format::ReadProperties(parts[format::kProperties]);
  }
  if (!parts[format::kNotes].empty()) {
    instance.last_error = format::ReadLastError(parts[format::kNotes]);
  }
}

void Describe(Sighting&& sighting, Grant& grant) {
  const format::Head head = sighting.record.head;
  const format::Hold hold = sighting.record.hold;
  Describe(std::move(sighting), static_cast<Instance&>(grant));
  grant.fence = Fence{hold.fence()};
  if (head.pending_timer() <= hold.since()) {
    for (const auto& [name, due] : grant.timers) {
      if (due <= *grant.locked_since) grant.due_timers.push_back(name);
    }
  }
  if (!head.initialized()) return;
  if (grant.status == ExecutionStatus::kExecuting) grant.reasons.push_back(Reason::kExecuting);
  if (head.lost() != format::kNever) grant.reasons.push_back(Reason::kRecovered);
  if (!grant.due_timers.empty()) grant.reasons.push_back(Reason::kTimer);
}

}  // namespace dormouse::rules
