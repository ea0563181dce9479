#include "engine/cache/write_back.h"

#include <algorithm>
#include <deque>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dormouse/status_macros.h"
#include "engine/rules/records.h"

namespace dormouse::cache {
namespace {

using format::Codec;
using format::Family;
using format::Place;
using format::Record;

// Each spell under the mutex handles this many entries, or as many as reach this many bytes.
constexpr size_t kBatchEntries = 64;
constexpr size_t kBatchBytes = 256 << 10;

// Key order is several times faster to insert.
template <class Dirty>
std::vector<Dirty*> Sorted(std::deque<Dirty>& generation) {
  std::vector<Dirty*> order;
  order.reserve(generation.size());
  if constexpr (std::is_same_v<Dirty, InstanceTable::Dirty>) {
    std::vector<std::pair<InstanceId, Dirty*>>
        keyed;  // Spares each comparison two trips to memory.
    keyed.reserve(generation.size());
    for (Dirty& dirty : generation) keyed.emplace_back(dirty.entry->key, &dirty);
    std::ranges::sort(keyed);
    for (const auto& [id, dirty] : keyed) order.push_back(dirty);
  } else {
    for (Dirty& dirty : generation) order.push_back(&dirty);
    std::ranges::sort(order, {},
                      [](const Dirty* dirty) -> const auto& { return dirty->entry->key; });
  }
  return order;
}

class Writer {
 public:
  Writer(Frozen& frozen, std::mutex& mutex, Image& image, storage::Database& database)
      : frozen_(frozen), mutex_(mutex), image_(image), database_(database) {}

  // An instance may be evicted only once its index entries are there for paging to find. States are
  // the bulk, so they go last, and make way for themselves as they go.
  absl::Status WriteInstances() {
    const std::vector<InstanceTable::Dirty*> order = Sorted(frozen_.instances);
    const auto take_record = [](const std::optional<Resident>& value) {
      return std::optional<Record>(value);
    };
    const auto write_record = [this](const auto& dirty, const auto& record) {
      WriteRecord(dirty, record);
    };
    DM_RETURN_IF_ERROR(
        WriteAll(order, take_record, write_record, static_cast<InstanceTable*>(nullptr)));
    DM_RETURN_IF_ERROR(WritePlaces());

    const auto take_state = [](const std::optional<Resident>& value) {
      return State{value && value->head.initialized(),
                   value && value->state_changed ? value->state : std::nullopt};
    };
    const auto write_state = [this](const InstanceTable::Dirty& dirty, const State& state) {
      const bool removed = !state.exists && dirty.stored && dirty.stored->head.initialized();
      WriteValue(Family::kBlobs, format::StateKey(dirty.entry->key), state.changed, removed,
                 frozen_.state_codec);
    };
    return WriteAll(order, take_state, write_state, &image_.instances());
  }

  absl::Status WriteRows() {
    const auto write = [this](const RowTable::Dirty& dirty, const std::optional<Bytes>& value) {
      WriteValue(dirty.entry->key.family, dirty.entry->key.key, value, dirty.stored, Codec::kPlain);
    };
    return WriteAll(
        Sorted(frozen_.rows), [](const auto& value) { return value; }, write, &image_.rows());
  }

 private:
  struct State {
    bool exists;
    std::optional<Bytes> changed;
  };

  // In batches: takes what it needs of each value under the mutex, writes it outside, and then
  // cleans it in `table` unless that is null.
  template <class Sort>
  absl::Status WriteAll(const std::vector<typename Table<Sort>::Dirty*>& order, const auto& take,
                        const auto& write, Table<Sort>* table) {
    std::vector<decltype(take(order.front()->frozen()))> taken;
    for (std::span rest(order); !rest.empty(); rest = rest.subspan(taken.size())) {
      taken.clear();
      const auto batch = rest.first(std::min(rest.size(), kBatchEntries));
      for (const auto* dirty : batch) Prefetch(dirty);
      for (const auto* dirty : batch) Prefetch(dirty->entry);
      std::unique_lock lock(mutex_);
      size_t bytes = 0;
      for (const auto* dirty : batch)
        bytes += dirty->frozen() ? Sort::HeapBytes(*dirty->frozen()) : 0;
      const size_t count =
          std::clamp<size_t>(batch.size() * kBatchBytes / (bytes + 1), 1, batch.size());
      for (const auto* dirty : batch.first(count)) taken.push_back(take(dirty->frozen()));
      lock.unlock();

      for (size_t i = 0; i < count; ++i) write(*batch[i], taken[i]);
      DM_RETURN_IF_ERROR(WriteBatch());

      lock.lock();
      if (table != nullptr) {
        for (auto* dirty : batch.first(count)) table->Clean(*dirty);
      }
      image_.set_lent_bytes(image_.lent_bytes() + std::exchange(written_bytes_, 0));
      image_.Evict();
      lock.unlock();
      if (table == nullptr) continue;
      for (auto* dirty : batch.first(count)) *dirty = {nullptr, {}};
    }
    return absl::OkStatus();
  }

  void WriteValue(Family family, std::string_view key, const std::optional<Bytes>& value,
                  bool remove_if_none, Codec codec) {
    if (value) {
      format::EncodePayload(codec, value->view(), buffer_);
      database_.Put(family, key, buffer_);
    } else if (remove_if_none) {
      database_.Delete(family, key);
    }
  }

  void WriteRecord(const InstanceTable::Dirty& dirty, const std::optional<Record>& record) {
    const InstanceId id = dirty.entry->key;
    if (record) {
      format::EncodeRecord(*record, buffer_);
      database_.Put(Family::kInstances, format::EncodeId(id), buffer_);
    } else if (dirty.stored) {
      database_.Delete(Family::kInstances, format::EncodeId(id));
    }

    const auto place_of = [&](const std::optional<Record>& version) {
      return version ? rules::PlaceOf(id, *version) : std::nullopt;
    };
    if (const auto before = place_of(dirty.stored), after = place_of(record); before != after) {
      if (before) places_.emplace_back(*before, false);
      if (after) places_.emplace_back(*after, true);
    }

    const auto keys_of = [&](const std::optional<Record>& version) {
      return version ? rules::IndexKeysOf(id, *version, frozen_.catalog.indexed)
                     : std::vector<std::string>();
    };
    const std::vector<std::string> before = keys_of(dirty.stored);
    const std::vector<std::string> after = keys_of(record);
    // These go in at once: most are in the order of their ids anyway.
    for (const std::string& key : before) {
      if (!std::ranges::binary_search(after, key)) database_.Delete(Family::kIndex, key);
    }
    for (const std::string& key : after) {
      if (!std::ranges::binary_search(before, key)) database_.Put(Family::kIndex, key, "");
    }
  }

  absl::Status WritePlaces() {
    std::ranges::sort(places_);
    size_t count = 0;
    for (const auto& [place, present] : std::exchange(places_, {})) {
      const Family family = format::FamilyOf(place.queue.lane);
      const std::string key = format::EncodePlace(place);
      present ? database_.Put(family, key, "") : database_.DeleteOnce(family, key);
      if (++count % 1024 == 0) DM_RETURN_IF_ERROR(WriteBatch());
    }
    return WriteBatch();
  }

  absl::Status WriteBatch() {
    DM_ASSIGN_OR_RETURN(const size_t bytes, database_.WriteBatch());
    written_bytes_ += bytes;
    return absl::OkStatus();
  }

  Frozen& frozen_;
  std::mutex& mutex_;
  Image& image_;
  storage::Database& database_;
  std::string buffer_;
  std::vector<std::pair<Place, bool>> places_;  // With whether it is added or removed.
  size_t written_bytes_ = 0;                    // That the image has not been told of.
};

}  // namespace

absl::Status WriteBack(Frozen& frozen, std::mutex& mutex, Image& image,
                       storage::Database& database) {
  Writer writer(frozen, mutex, image, database);
  DM_RETURN_IF_ERROR(writer.WriteRows());
  frozen.rows = RowTable::Generation();
  DM_RETURN_IF_ERROR(writer.WriteInstances());
  frozen.instances = InstanceTable::Generation();
  return absl::OkStatus();
}

absl::Status Flush(const format::CatalogT& catalog, format::Position position, std::mutex& mutex,
                   Image& image, storage::Database& database) {
  database.Put(Family::kCatalog, format::kCatalogKey, format::EncodeCatalog(catalog).view());
  DM_RETURN_IF_ERROR(database.Flush(position));
  const std::lock_guard lock(mutex);
  image.set_lent_bytes(0);
  return absl::OkStatus();
}

}  // namespace dormouse::cache
