#include "engine/cache/reader.h"

#include <algorithm>
#include <utility>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/records.h"
#include "format/payload.h"

namespace dormouse::cache {

using format::Family;
using storage::Reach;

template <class Table>
const typename Table::Value* Reader::Find(Table& table, const typename Table::Key& key,
                                          Pins<Table>& pins) {
  typename Table::Entry& entry = table.FindOrAdd(key);
  if (!entry.known) {
    ++entry.pins;
    pins.entries.push_back({&entry});
    missed_ = true;
    return nullptr;
  }
  entry.used = true;
  seen_ = {std::max(seen_.changed, entry.stamp.changed), std::max(seen_.saved, entry.stamp.saved)};
  return entry.value ? &*entry.value : nullptr;
}

const format::Record* Reader::FindRecord(InstanceId id) {
  return Find(image_.records(), id, records_);
}

const Bytes* Reader::FindState(InstanceId id) { return Find(image_.states(), id, states_); }

const Bytes* Reader::FindRow(const format::RowKey& row) { return Find(image_.rows(), row, rows_); }

std::vector<InstanceId> Reader::Front(std::span<const format::QueueId> queues, size_t max) {
  // Under a small budget, others can evict marks as fast as pages bring them.
  const size_t most_pages = 8 + 2 * queues.size();
  std::vector<InstanceId> ids;
  std::vector<format::Place>& places = front_;
  do {
    ids.clear();
    places.clear();
    page_ = image_.schedule().Front(queues, max, places);
    if (pages_read_ >= most_pages && !places.empty()) page_.reset();
    if (page_) {
      missed_ = true;
      break;
    }
    for (const format::Place& place : places) {
      const format::Record* record = FindRecord(place.mark.id);
      if (record != nullptr && rules::PlaceOf(place.mark.id, *record) == place) {
        ids.push_back(place.mark.id);
      } else if (image_.records().Find(place.mark.id)->known) {
        image_.schedule().Discard(place);  // It came from a page that was out of date.
      }
    }
  } while (!missed_ && ids.size() < places.size());
  return ids;
}

void Reader::SetAside(InstanceId id) {
  for (const format::Place& place : front_) {
    if (place.mark.id == id) image_.schedule().SetAside(place);
  }
}

absl::StatusOr<bool> Reader::Fetch(std::unique_lock<std::mutex>& lock,
                                   const storage::Database& database, Reach reach) {
  if (page_ && reach == Reach::kMemory) return false;
  if (page_) image_.schedule().BeginPaging(*page_);
  lock.unlock();
  const absl::StatusOr<bool> found = Read(database, reach);
  lock.lock();
  if (found.ok() && *found) {
    DM_RETURN_IF_ERROR(Fill(database));
  } else if (page_) {
    image_.schedule().EndPaging(*page_, nullptr);
  }
  if (ErrorOf(found.status()) == Error::kCorrupt && unreadable_) SetAside(*unreadable_);
  return found;
}

absl::StatusOr<bool> Reader::Read(const storage::Database& database, Reach reach) {
  absl::StatusOr<bool> found = true;
  const auto get = [&](Family family, std::string_view key, auto& value, const auto& decode) {
    if (!found.ok() || !*found) return;
    found = database.Get(family, key, reach, [&](std::string_view bytes) {
      value = decode(bytes);
      return value.has_value();
    });
    if (!found.ok()) unreadable_ = format::InstanceOf(family, key);
  };
  for (auto& [entry, value] : records_.wanted()) {
    get(Family::kInstances, format::EncodeId(entry->key), value, format::DecodeRecord);
  }
  for (auto& [entry, value] : states_.wanted()) {
    get(Family::kBlobs, format::StateKey(entry->key), value, format::DecodePayload);
  }
  for (auto& [entry, value] : rows_.wanted()) {
    get(entry->key.family, entry->key.key, value, format::DecodePayload);
  }
  if (page_) {
    const auto decode = [this](std::string_view key) {
      const std::optional<format::Place> place = format::DecodePlace(key);
      if (place) page_->marks.push_back(place->mark);
      return place.has_value();
    };
    DM_RETURN_IF_ERROR(database.Scan(
        format::FamilyOf(page_->queue.lane), format::EncodePlace({page_->queue, page_->from}),
        format::EncodePlace({page_->queue, page_->until}), page_->max, decode));
  }
  return found;
}

absl::Status Reader::Fill(const storage::Database& database) {
  if (page_) {
    image_.FillPage(*page_);
    page_.reset();
    ++pages_read_;
  }
  for (auto& [entry, value] : records_.wanted()) {
    if (!entry->known && !image_.FillRecord(*entry, std::move(value))) {
      SetAside(entry->key);
      return database.Malformed(Family::kInstances, format::EncodeId(entry->key));
    }
  }
  records_.fetched = records_.entries.size();
  const auto fill = [](auto& table, auto& pins) {
    for (auto& [entry, value] : pins.wanted()) {
      if (!entry->known) table.Fill(*entry, std::move(value));
    }
    pins.fetched = pins.entries.size();
  };
  fill(image_.states(), states_);
  fill(image_.rows(), rows_);
  missed_ = false;
  return absl::OkStatus();
}

void Reader::Unpin() {
  const auto unpin = [](auto& pins) {
    for (auto& wanted : pins.entries) --wanted.entry->pins;
    pins.entries.clear();
    pins.fetched = 0;
  };
  unpin(records_);
  unpin(states_);
  unpin(rows_);
  page_.reset();
  missed_ = false;
}

}  // namespace dormouse::cache
