#include "engine/cache/image.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/records.h"

namespace dormouse::cache {
namespace {

using format::Lane;
using format::Place;
using format::Record;

// A mark takes about 36 bytes, so this gives them a thirtieth of the capacity.
constexpr size_t kCapacityPerMark = 1024;

uint64_t KindOf(const std::optional<Record>& record) { return record ? record->head.kind() : 0; }
uint64_t OwnerOf(const std::optional<Record>& record) { return record ? record->hold.owner() : 0; }

uint64_t PayloadOf(RecordTable::Entry& entry) { return std::bit_cast<uint64_t>(&entry); }

}  // namespace

std::optional<Place> PlaceOf(const RecordTable::Entry& entry) {
  return entry.value ? rules::PlaceOf(entry.key, *entry.value) : std::nullopt;
}

Image::Image(format::Micros now, size_t capacity)
    : capacity_(capacity), schedule_(now, std::max<size_t>(capacity / kCapacityPerMark, 1)) {}

absl::Status Image::Restore(const format::CatalogT& stored) {
  for (const format::Floor& floor : stored.floors) schedule_.RestoreFloor(floor);
  return catalog_.Apply(stored);
}

absl::Status Image::Apply(format::Change& change, Stamp stamp) {
  if (change.catalog) DM_RETURN_IF_ERROR(catalog_.Apply(*change.catalog));
  for (format::InstanceEdit& edit : change.instances) DM_RETURN_IF_ERROR(ApplyEdit(edit, stamp));
  for (format::RowEdit& edit : change.rows) {
    rows_.Change(rows_.FindOrAdd(edit.row), stamp,
                 [&](std::optional<Bytes>& value) { value = std::move(edit.value); });
  }
  for (const uint64_t number : catalog_.TakeDropped()) schedule_.Drop(number);
  return absl::OkStatus();
}

absl::Status Image::ApplyEdit(format::InstanceEdit& edit, Stamp stamp) {
  RecordTable::Entry& entry = *records_.Find(edit.id);
  const std::optional<Place> place_before = PlaceOf(entry);
  const uint64_t kind_before = KindOf(entry.value);
  const uint64_t owner_before = OwnerOf(entry.value);
  const bool had_state = entry.value && entry.value->head.initialized();

  records_.Change(entry, stamp, [&](std::optional<Record>& record) {
    edit.erase ? record.reset() : edit.MoveInto(record ? *record : record.emplace());
  });
  if (entry.value && !catalog_.Knows(*entry.value)) {
    return MakeError(Error::kCorrupt,
                     "the journal and the database disagree about instance " + edit.id.ToString());
  }
  catalog_.MoveInstance(kind_before, KindOf(entry.value));
  catalog_.MoveLock(owner_before, OwnerOf(entry.value));
  if (const std::optional<Place> place = PlaceOf(entry); place != place_before) {
    if (place_before) schedule_.Remove(*place_before, entry.extra);
    if (place) schedule_.Add(*place, entry.extra, PayloadOf(entry));
  }

  if (edit.state || (edit.erase && had_state)) {
    StateTable::Entry& state = states_.FindOrAdd(edit.id);
    // So that an instance that ends before the next write-back leaves nothing to delete.
    if (!state.known && !had_state) states_.Fill(state, std::nullopt);
    states_.Change(state, stamp,
                   [&](std::optional<Bytes>& value) { value = std::move(edit.state); });
  }
  return absl::OkStatus();
}

bool Image::FillRecord(RecordTable::Entry& entry, std::optional<Record> record) {
  if (record && !catalog_.Knows(*record)) return false;
  records_.Fill(entry, std::move(record));
  if (const std::optional<Place> place = PlaceOf(entry)) {
    schedule_.Discard(*place);
    schedule_.Add(*place, entry.extra, PayloadOf(entry));
  }
  return true;
}

void Image::FillPage(const schedule::Page& page) {
  const auto is_resident = [this](InstanceId id) {
    const RecordTable::Entry* entry = records_.Find(id);
    return entry != nullptr && entry->known;
  };
  const absl::FunctionRef<bool(InstanceId)> resident = is_resident;
  schedule_.EndPaging(page, &resident);
}

bool Image::Advance(format::Micros now) {
  return schedule_.Advance(now, [](uint64_t payload) {
    auto& entry = *std::bit_cast<RecordTable::Entry*>(payload);
    entry.extra = timerwheel::Handle::kNone;
    return *PlaceOf(entry);
  });
}

Frozen Image::Freeze() {
  Frozen frozen{catalog_.Snapshot(), records_.Freeze(), states_.Freeze(), rows_.Freeze()};
  std::vector<format::QueueId> queues;
  for (const auto& kind : frozen.catalog.kinds) {
    queues.push_back({kind->number, Lane::Ready});
    queues.push_back({kind->number, Lane::Timer});
  }
  for (const auto& owner : frozen.catalog.owners) queues.push_back({owner->number, Lane::Held});
  frozen.catalog.floors = schedule_.Floors(queues);
  return frozen;
}

void Image::EvictSome() {
  const auto nothing = [](const auto& /*entry*/) {};
  const auto unschedule = [this](RecordTable::Entry& entry) {
    if (const std::optional<Place> place = PlaceOf(entry)) schedule_.Evict(*place, entry.extra);
  };
  const auto clean_bytes = [](const auto& table) {
    return table.candidates() == 0 ? 0 : 1 + table.bytes() - table.open_bytes();
  };
  // In step with the excess, so that it keeps up with large values. Two rounds see every entry
  // lose its second chance.
  const size_t candidates = records_.candidates() + states_.candidates() + rows_.candidates();
  size_t effort = std::min({16 + (bytes() - capacity_) / 64, size_t{4096}, 2 * candidates});
  for (; effort > 0 && bytes() > capacity_; --effort) {
    const size_t most = std::max({clean_bytes(records_), clean_bytes(states_), clean_bytes(rows_)});
    if (most == 0) return;
    if (most == clean_bytes(states_)) {
      states_.TryEvict(nothing);
    } else if (most == clean_bytes(rows_)) {
      rows_.TryEvict(nothing);
    } else {
      records_.TryEvict(unschedule);
    }
  }
}

}  // namespace dormouse::cache
