#include "engine/cache/image.h"

#include <algorithm>
#include <bit>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/records.h"
#include "format/mail.h"
#include "format/parts.h"

namespace dormouse::cache {
namespace {

using format::Lane;
using format::Place;
using Entry = InstanceTable::Entry;

// A mark takes about 36 bytes, so this gives them a thirtieth of the capacity.
constexpr size_t kCapacityPerMark = 1024;

std::optional<Place> PlaceOf(const Entry& entry) {
  return entry.value ? rules::PlaceOf(entry.key, *entry.value) : std::nullopt;
}

uint64_t OwnerOf(const Entry& entry) { return entry.value ? entry.value->hold.owner() : 0; }

}  // namespace

Image::Image(format::Micros now, size_t capacity)
    : capacity_(capacity), schedule_(now, std::max<size_t>(capacity / kCapacityPerMark, 1)) {}

absl::Status Image::Restore(const format::CatalogT& stored) {
  for (const format::Floor& floor : stored.floors) schedule_.RestoreFloor(floor);
  soonest_expiry_ = stored.soonest_expiry;
  latest_retry_ = stored.latest_retry;
  indexed_ = stored.indexed;
  last_event_ = stored.last_event;
  return catalog_.Apply(stored);
}

absl::Status Image::Apply(format::Change& change, Stamp stamp) {
  if (change.catalog) DM_RETURN_IF_ERROR(catalog_.Apply(*change.catalog));
  for (format::InstanceEdit& edit : change.instances) DM_RETURN_IF_ERROR(ApplyEdit(edit, stamp));
  for (format::RowEdit& edit : change.rows) ApplyEdit(edit, stamp);
  if (change.receipt) catalog_.Keep(*change.receipt);
  for (const uint64_t number : catalog_.DropUnused()) schedule_.Drop(number);
  return absl::OkStatus();
}

absl::Status Image::ApplyEdit(format::InstanceEdit& edit, Stamp stamp) {
  Entry& entry = *instances_.Find(edit.id);
  const std::optional<Place> place_before = PlaceOf(entry);
  const uint64_t owner_before = OwnerOf(entry);
  const bool existed = entry.value.has_value();
  const format::Head head_before = existed ? entry.value->head : format::Head();

  if (edit.parts.has(format::kNotes) &&
      edit.head.value_or(head_before).attempts() >= rules::kSuspectAttempts) {
    latest_retry_ =
        std::max(latest_retry_, format::NotesOf(edit.parts.at(format::kNotes)).retry_at());
  }

  if (!edit.events.empty()) last_event_ = edit.events.back();

  instances_.Change(entry, stamp, [&](std::optional<Resident>& value) {
    if (edit.erase) return value.reset();
    edit.MoveInto(value ? *value : value.emplace());
    if (!edit.state) return;
    value->state = std::move(edit.state);
    value->state_changed = true;
  });
  if (entry.value && !catalog_.Knows(*entry.value)) {
    return MakeError(Error::kCorrupt,
                     "the journal and the database disagree about instance " + edit.id.ToString());
  }
  catalog_.MoveInstance(existed ? &head_before : nullptr,
                        entry.value ? &entry.value->head : nullptr);
  catalog_.MoveLock(owner_before, OwnerOf(entry));
  if (const std::optional<Place> place = PlaceOf(entry); place != place_before) {
    if (place_before) schedule_.Remove(*place_before, entry.extra);
    if (place) Schedule(*place, entry);
  }
  return absl::OkStatus();
}

void Image::ApplyEdit(format::RowEdit& edit, Stamp stamp) {
  RowTable::Entry& entry = rows_.FindOrAdd(edit.row);
  if (edit.value) {
    // Then if it has gone by the next write-back, there is nothing to delete.
    if (!entry.known && format::IsPutOnce(edit.row)) entry.known = true;
    if (const std::optional<format::Micros> expiry = format::ExpiryTimeOf(edit.row)) {
      soonest_expiry_ = std::min(soonest_expiry_, *expiry);
      soonest_expiry_added_ = std::min(soonest_expiry_added_, *expiry);
    }
  }
  rows_.Change(entry, stamp, [&](std::optional<Bytes>& value) { value = std::move(edit.value); });
}

void Image::Schedule(const Place& place, Entry& entry) {
  schedule_.Add(place, entry.extra, std::bit_cast<uint64_t>(&entry));
}

bool Image::FillRecord(Entry& entry, std::optional<format::Record> record) {
  if (record && !catalog_.Knows(*record)) return false;
  instances_.Fill(entry, [&](std::optional<Resident>& value) {
    if (record) value.emplace(*std::move(record));
  });
  if (const std::optional<Place> place = PlaceOf(entry)) {
    schedule_.Discard(*place);
    Schedule(*place, entry);
  }
  return true;
}

void Image::FillPage(const schedule::Page& page) {
  const auto is_resident = [this](InstanceId id) {
    const Entry* entry = instances_.Find(id);
    return entry != nullptr && entry->known;
  };
  const absl::FunctionRef<bool(InstanceId)> resident = is_resident;
  schedule_.EndPaging(page, &resident);
}

bool Image::Advance(format::Micros now) {
  return schedule_.Advance(now, [this](uint64_t payload) {
    Entry& entry = *std::bit_cast<Entry*>(payload);
    entry.extra = {};
    const std::optional<Place> place = PlaceOf(entry);
    if (place && place->queue.lane == Lane::Timer) Schedule(*place, entry);
  });
}

Frozen Image::Freeze() {
  const bool gzip = catalog_.settings().encoding == Encoding::kGzip;
  Frozen frozen{catalog_.Snapshot(), gzip ? format::Codec::kGzip : format::Codec::kPlain,
                instances_.Freeze(), rows_.Freeze()};
  std::vector<format::QueueId> queues;
  for (const auto& kind : frozen.catalog.kinds) {
    queues.push_back({kind->number, Lane::Ready});
    queues.push_back({kind->number, Lane::Timer});
  }
  for (const auto& owner : frozen.catalog.owners) queues.push_back({owner->number, Lane::Held});
  frozen.catalog.floors = schedule_.Floors(queues);
  frozen.catalog.soonest_expiry = soonest_expiry_;
  frozen.catalog.latest_retry = latest_retry_;
  frozen.catalog.indexed = indexed_;
  frozen.catalog.last_event = last_event_;
  return frozen;
}

void Image::EvictSome() {
  const auto clean_bytes = [](const auto& table) {
    return table.candidates() == 0 ? 0 : 1 + table.bytes() - table.open_bytes();
  };
  // In step with the excess, so that it keeps up with large values. Two rounds see every entry lose
  // its second chance.
  const size_t candidates = instances_.candidates() + rows_.candidates();
  size_t effort = std::min({16 + (bytes() - limit()) / 64, size_t{1024}, 2 * candidates});
  for (; effort > 0 && bytes() > limit(); --effort) {
    if (clean_bytes(rows_) > clean_bytes(instances_)) {
      rows_.TryEvict([](const RowTable::Entry& /*entry*/) {});
    } else if (instances_.candidates() > 0) {
      instances_.TryEvict([this](Entry& entry) { schedule_.Evict(PlaceOf(entry), entry.extra); });
    }
  }
}

}  // namespace dormouse::cache
