#include "engine/offline/entries.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "dormouse/status_macros.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "engine/rules/sighting.h"
#include "format/mail.h"
#include "format/parts.h"
#include "format/payload.h"

namespace dormouse::offline {
namespace {

using format::CeilToMicros;
using format::kNever;

std::optional<absl::Time> UnlessNever(format::Micros time) {
  return time == kNever ? std::nullopt : std::optional(absl::FromUnixMicros(time));
}

absl::Status BuildLists(const WholeInstance& instance, format::Record& record) {
  format::Items items;
  const auto build = [&](format::Part part) {
    DM_ASSIGN_OR_RETURN(record.parts[part], format::BuildItems(items));
    items.clear();
    return absl::OkStatus();
  };
  for (const auto& [name, due] : instance.timers) {
    items.push_back({name, CeilToMicros(due)});
    record.head.mutate_pending_timer(std::min(record.head.pending_timer(), items.back().number));
  }
  DM_RETURN_IF_ERROR(build(format::kTimers));

  for (const std::string& key : instance.keys) items.push_back({key, 0});
  for (const std::string& key : instance.completed_keys)
    items.push_back({key, format::kKeyCompleted});
  for (format::Item& key : items) {
    const auto value = instance.key_values.find(key.name);
    if (value != instance.key_values.end())
      key.number |= format::KeyValueFlags(value->second.size());
  }
  std::ranges::sort(items, {}, &format::Item::name);
  DM_RETURN_IF_ERROR(build(format::kKeys));

  for (const std::string& name : instance.bookmarks) items.push_back({name, 0});
  DM_RETURN_IF_ERROR(build(format::kBookmarks));
  for (const auto& [name, value] : instance.metadata)
    items.push_back({name, static_cast<int64_t>(value.size())});
  return build(format::kMetadata);
}

Bytes BuildNotes(const WholeInstance& instance) {
  const bool backs_off = instance.attempts >= rules::kSuspectAttempts;
  if (!instance.last_error && !instance.suspended && !instance.cancel_requested && !backs_off)
    return {};
  format::NotesT notes;
  notes.last_error = instance.last_error.value_or("");
  if (instance.suspended) notes.suspension_reason = instance.suspension_reason.value_or("");
  if (instance.cancel_requested)
    notes.cancel_requested = CeilToMicros(instance.cancel_requested_at.value_or(instance.updated));
  if (backs_off) notes.retry_at = CeilToMicros(instance.retry_at.value_or(instance.updated));
  return format::BuildPart(notes);
}

Bytes BuildInbox(const std::vector<Message>& messages) {
  if (messages.empty()) return {};
  format::InboxT inbox;
  inbox.next = messages.size();
  inbox.first_arrived = CeilToMicros(messages.front().arrived);
  for (const Message& message : messages) inbox.bytes += message.payload.size();
  return format::BuildPart(inbox);
}

}  // namespace

WholeInstance ReadWhole(rules::Draft& draft, const rules::Working& instance, Reader::With with) {
  rules::Decision decision;
  if (with == Reader::With::kBlobs) {
    rules::SightWhole(draft, instance, decision);
  } else {
    rules::Sight(draft, instance, decision.sightings.emplace_back());
  }
  rules::Sighting& sighting = decision.sightings.front();

  WholeInstance whole;
  const format::Notes& notes = format::NotesOf(instance.part(format::kNotes));
  whole.lost = UnlessNever(instance.head.lost());
  whole.cancel_requested_at = UnlessNever(notes.cancel_requested());
  if (instance.head.attempts() >= rules::kSuspectAttempts)
    whole.retry_at = absl::FromUnixMicros(notes.retry_at());
  whole.holder = OwnerId{instance.hold.owner()};
  for (const format::PackedEvent packed : sighting.record.history) {
    if (packed == 0) continue;
    Event event = format::UnpackEvent(packed);
    whole.events.push_back({event.time, event.kind, event.cause, std::move(event.reasons)});
  }
  rules::Describe(std::move(sighting), static_cast<Instance&>(whole));

  const uint64_t first = format::InboxOf(instance.part(format::kInbox)).first();
  while (with == Reader::With::kBlobs && whole.messages.size() < whole.message_count) {
    std::ranges::move(rules::ReadMessages(draft, instance, first + whole.messages.size()),
                      std::back_inserter(whole.messages));
  }
  return whole;
}

EarlyMessage ReadEarly(rules::Draft& draft, const format::EnvelopeT& envelope) {
  return {rules::ReadMessage(draft, envelope), UnlessNever(envelope.expires)};
}

std::optional<RememberedId> RememberedIn(std::string_view key, std::string_view value) {
  const auto address = format::SeenAddressOf({format::Family::kInbox, std::string(key)});
  const auto until =
      format::DecodeStruct<format::Micros>(format::DecodePayload(value).value_or(Bytes()));
  if (!address || !until) return std::nullopt;
  RememberedId remembered{.message_id = address->message_id,
                          .until = absl::FromUnixMicros(std::min(*until, format::kLastTime))};
  if (address->to_key.empty()) {
    remembered.id = {address->to_high, address->to_low};
  } else {
    remembered.key = address->to_key;
  }
  return remembered;
}

absl::StatusOr<format::Record> RecordOf(const WholeInstance& instance, uint64_t kind) {
  std::optional<absl::Time> lost = instance.lost;
  if (!lost && instance.locked_by) lost = instance.locked_since.value_or(instance.updated);
  format::Record record;
  record.head = format::Head(
      kind, CeilToMicros(instance.created), CeilToMicros(instance.updated),
      /*_pending_timer=*/kNever, lost ? CeilToMicros(*lost) : kNever,
      static_cast<uint32_t>(instance.state.size()), static_cast<uint16_t>(instance.attempts),
      static_cast<uint8_t>(instance.status), instance.initialized, instance.suspended);
  format::RecordEdit edit;
  for (const PastEvent& event : instance.events) {
    format::Reasons reasons = 0;
    for (const Reason reason : event.reasons) reasons |= format::BitOf(reason);
    edit.events.push_back(
        format::PackEvent(absl::ToUnixMicros(event.time), event.kind, event.cause, reasons));
  }
  edit.AddEventsTo(record);
  DM_RETURN_IF_ERROR(BuildLists(instance, record));
  DM_ASSIGN_OR_RETURN(record.parts[format::kProperties],
                      format::BuildProperties(instance.properties));
  record.parts[format::kNotes] = BuildNotes(instance);
  record.parts[format::kInbox] = BuildInbox(instance.messages);
  return record;
}

format::EnvelopeT EnvelopeOf(const Message& message) {
  format::EnvelopeT envelope;
  envelope.number = message.number;
  envelope.to_high = message.id.value_or(InstanceId()).high;
  envelope.to_low = message.id.value_or(InstanceId()).low;
  envelope.to_key = message.key.value_or("");
  envelope.message_id = message.message_id;
  envelope.arrived = CeilToMicros(message.arrived);
  envelope.size = static_cast<uint32_t>(message.payload.size());
  return envelope;
}

}  // namespace dormouse::offline
