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

namespace {

absl::Status ReadPage(const storage::Database& database, schedule::Page& page) {
  const Family family = format::FamilyOf(page.queue.lane);
  const auto add = [&](std::string_view key, std::string_view /*value*/) -> absl::StatusOr<bool> {
    const std::optional<format::Place> place = format::DecodePlace(key);
    if (!place) return database.Malformed(family, key);
    page.marks.push_back(place->mark);
    return page.marks.size() < page.max;
  };
  return database.Scan({family, format::EncodePlace({page.queue, page.from}),
                        format::EncodePlace({page.queue, page.until})},
                       add);
}

}  // namespace

void Reader::Miss(auto& entry, auto& pins) {
  ++entry.pins;
  pins.entries.push_back({&entry, current_});
  missed_ = true;
}

void Reader::See(auto& entry) {
  entry.used = true;
  seen_ = {std::max(seen_.changed, entry.stamp.changed), std::max(seen_.saved, entry.stamp.saved)};
}

const format::Record* Reader::FindRecord(InstanceId id) {
  current_ = id;
  InstanceTable::Entry& entry = image_.instances().FindOrAdd(id);
  entry.known ? See(entry) : Miss(entry, records_);
  if (!entry.value) return nullptr;
  // Whoever finds a record goes on to share or replace these. Their counts come just before.
  const auto prefetch = [](const Bytes& bytes) {
    if (!bytes.empty()) __builtin_prefetch(bytes.data() - 1, /*for writing=*/1);
  };
  if (entry.value->state) prefetch(*entry.value->state);
  for (const Bytes& part : entry.value->parts) prefetch(part);
  return &*entry.value;
}

const Bytes* Reader::FindState(InstanceId id) {
  InstanceTable::Entry& entry = *image_.instances().Find(id);
  if (entry.value->state) return &*entry.value->state;
  current_ = id;
  Miss(entry, states_);
  return nullptr;
}

const Bytes* Reader::FindRow(const format::RowKey& row) {
  RowTable::Entry& entry = image_.rows().FindOrAdd(row);
  entry.known ? See(entry) : Miss(entry, rows_);
  return entry.value ? &*entry.value : nullptr;
}

std::vector<InstanceId> Reader::Front(std::span<const format::QueueId> queues, size_t max) {
  // Under a small budget, others can evict marks as fast as pages bring them.
  const size_t most_rounds = 8 + 2 * queues.size();
  std::vector<InstanceId> ids;
  std::vector<format::Place>& places = front_;
  do {
    ids.clear();
    places.clear();
    const size_t pages_before = pages_.size();
    image_.schedule().Front(queues, max, places, pages_);
    if (paging_rounds_ >= most_rounds && !places.empty()) pages_.resize(pages_before);
    if (pages_.size() > pages_before) {
      missed_ = true;
      break;
    }
    for (const format::Place& place : places) {
      const format::Record* record = FindRecord(place.mark.id);
      if (record != nullptr && rules::PlaceOf(place.mark.id, *record) == place) {
        ids.push_back(place.mark.id);
      } else if (image_.instances().Find(place.mark.id)->known) {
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
  if (!pages_.empty() && reach == Reach::kMemory) return false;
  for (schedule::Page& page : pages_) image_.schedule().BeginPaging(page);
  lock.unlock();
  absl::StatusOr<bool> found = Read(database, reach);
  lock.lock();
  if (found.ok() && *found) {
    if (absl::Status status = Fill(database); !status.ok()) found = std::move(status);
  } else {
    for (const schedule::Page& page : pages_) image_.schedule().EndPaging(page, nullptr);
  }
  if (ErrorOf(found.status()) == Error::kCorrupt) SetAside(unreadable_);
  return found;
}

absl::StatusOr<bool> Reader::Read(const storage::Database& database, Reach reach) {
  absl::StatusOr<bool> found = true;
  const auto get = [&](auto& wanted, Family family, std::string_view key, const auto& decode) {
    if (!found.ok() || !*found) return;
    found = database.Get(family, key, reach, [&](std::string_view bytes) {
      wanted.value = decode(bytes);
      return wanted.value.has_value();
    });
    if (!found.ok()) unreadable_ = wanted.needed_by;
  };
  for (auto& wanted : records_.wanted()) {
    get(wanted, Family::kInstances, format::EncodeId(wanted.entry->key), format::DecodeRecord);
  }
  for (auto& wanted : states_.wanted()) {
    get(wanted, Family::kBlobs, format::StateKey(wanted.entry->key), format::DecodePayload);
  }
  for (auto& wanted : rows_.wanted()) {
    get(wanted, wanted.entry->key.family, wanted.entry->key.key, format::DecodePayload);
  }
  for (schedule::Page& page : pages_) DM_RETURN_IF_ERROR(ReadPage(database, page));
  return found;
}

absl::Status Reader::Fill(const storage::Database& database) {
  for (const schedule::Page& page : pages_) image_.FillPage(page);
  if (!pages_.empty()) ++paging_rounds_;
  pages_.clear();
  for (auto& wanted : records_.wanted()) {
    if (!wanted.entry->known && !image_.FillRecord(*wanted.entry, std::move(wanted.value))) {
      unreadable_ = wanted.needed_by;
      return database.Malformed(Family::kInstances, format::EncodeId(wanted.entry->key));
    }
  }
  for (auto& wanted : states_.wanted()) {
    const std::optional<Resident>& resident = wanted.entry->value;
    if (!resident || !resident->head.initialized() || resident->state) continue;
    if (!wanted.value || wanted.value->size() != resident->head.state_size()) {
      unreadable_ = wanted.needed_by;
      return database.Malformed(Family::kBlobs, format::StateKey(wanted.entry->key));
    }
    image_.instances().Fill(*wanted.entry,
                            [&](auto& value) { value->state = std::move(wanted.value); });
  }
  for (auto& wanted : rows_.wanted()) {
    if (!wanted.entry->known)
      image_.rows().Fill(*wanted.entry, [&](auto& value) { value = std::move(wanted.value); });
  }
  records_.fetched = records_.entries.size();
  states_.fetched = states_.entries.size();
  rows_.fetched = rows_.entries.size();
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
  pages_.clear();
  missed_ = false;
}

}  // namespace dormouse::cache
