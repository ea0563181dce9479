#include "engine/cache/write_back.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dormouse/status_macros.h"
#include "engine/rules/records.h"
#include "format/payload.h"

namespace dormouse::cache {
namespace {

using format::Codec;
using format::Family;
using format::Place;

// Each spell under the mutex handles this many entries, or as many as reach this many bytes.
constexpr size_t kBatchEntries = 64;
constexpr size_t kBatchBytes = 256 << 10;

class Writer {
 public:
  Writer(std::mutex& mutex, Image& image, storage::Database& database)
      : mutex_(mutex), image_(image), database_(database) {}

  absl::Status WriteStates(StateTable::Generation& states, Codec codec) {
    return WriteTable(image_.states(), states, /*clean=*/true, [&](auto& dirty, auto& value) {
      WriteValue(Family::kBlobs, format::StateKey(dirty.entry->key), dirty.stored, value, codec);
    });
  }

  absl::Status WriteRows(RowTable::Generation& rows) {
    return WriteTable(image_.rows(), rows, /*clean=*/true, [&](auto& dirty, auto& value) {
      const format::RowKey& row = dirty.entry->key;
      WriteValue(row.family, row.key, dirty.stored, value, Codec::kPlain);
    });
  }

  absl::Status WriteRecords(RecordTable::Generation& records) {
    DM_RETURN_IF_ERROR(WriteTable(image_.records(), records, /*clean=*/false,
                                  [&](auto& dirty, auto& value) { WriteRecord(dirty, value); }));
    DM_RETURN_IF_ERROR(WritePlaces());
    // Only now may they be evicted, since paging must then find their places.
    for (auto next = records.begin(); next != records.end();) {
      const std::lock_guard lock(mutex_);
      for (size_t i = 0; i < kBatchEntries && next != records.end(); ++i) {
        image_.records().Clean(*next++);
      }
      Settle();
    }
    return absl::OkStatus();
  }

 private:
  // In key order, which is several times faster to insert.
  template <class Table>
  absl::Status WriteTable(Table& table, typename Table::Generation& generation, bool clean,
                          const auto& write) {
    std::vector<std::pair<typename Table::Key, typename Table::Dirty*>> order;
    order.reserve(generation.size());
    for (auto& dirty : generation) order.emplace_back(dirty.entry->key, &dirty);
    std::ranges::sort(order);

    std::vector<std::optional<typename Table::Value>> values;
    for (std::span rest(order); !rest.empty(); rest = rest.subspan(values.size())) {
      values.clear();
      std::unique_lock lock(mutex_);
      for (size_t bytes = 0;
           values.size() < std::min(rest.size(), kBatchEntries) && bytes < kBatchBytes;) {
        bytes += HeapBytes(values.emplace_back(table.Take(*rest[values.size()].second)));
      }
      lock.unlock();
      for (size_t i = 0; i < values.size(); ++i) write(*rest[i].second, values[i]);
      DM_RETURN_IF_ERROR(WriteBatch());
      if (!clean) continue;
      lock.lock();
      for (size_t i = 0; i < values.size(); ++i) table.Clean(*rest[i].second);
      Settle();
    }
    return absl::OkStatus();
  }

  void WriteValue(Family family, std::string_view key, bool stored,
                  const std::optional<Bytes>& value, Codec codec) {
    if (value) {
      format::EncodePayload(codec, value->view(), buffer_);
      database_.Put(family, key, buffer_);
    } else if (stored) {
      database_.Delete(family, key);
    }
  }

  void WriteRecord(const RecordTable::Dirty& dirty, const std::optional<format::Record>& record) {
    const InstanceId id = dirty.entry->key;
    if (record) {
      format::EncodeRecord(*record, buffer_);
      database_.Put(Family::kInstances, format::EncodeId(id), buffer_);
    } else if (dirty.stored) {
      database_.Delete(Family::kInstances, format::EncodeId(id));
    }
    const auto before = dirty.stored ? rules::PlaceOf(id, *dirty.stored) : std::nullopt;
    const auto after = record ? rules::PlaceOf(id, *record) : std::nullopt;
    if (before == after) return;
    if (before) places_.emplace_back(*before, false);
    if (after) places_.emplace_back(*after, true);
  }

  absl::Status WritePlaces() {
    std::ranges::sort(places_);
    size_t count = 0;
    for (const auto& [place, present] : places_) {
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

  // Makes way for what the database now holds in memory. REQUIRES: the mutex.
  void Settle() {
    image_.set_lent_bytes(written_bytes_);
    image_.Evict();
  }

  std::mutex& mutex_;
  Image& image_;
  storage::Database& database_;
  std::string buffer_;
  std::vector<std::pair<Place, bool>> places_;  // With whether it is added or removed.
  size_t written_bytes_ = 0;
};

Codec CodecOf(std::mutex& mutex, const Image& image) {
  const std::lock_guard lock(mutex);
  return image.catalog().settings().encoding == Encoding::kGzip ? Codec::kGzip : Codec::kPlain;
}

}  // namespace

absl::Status WriteBack(Frozen& frozen, format::Position position, std::mutex& mutex, Image& image,
                       storage::Database& database) {
  {
    Writer writer(mutex, image, database);
    DM_RETURN_IF_ERROR(writer.WriteStates(frozen.states, CodecOf(mutex, image)));
    DM_RETURN_IF_ERROR(writer.WriteRows(frozen.rows));
    DM_RETURN_IF_ERROR(writer.WriteRecords(frozen.records));
  }
  database.Put(Family::kCatalog, format::kCatalogKey, format::EncodeCatalog(frozen.catalog).view());
  frozen = {};
  DM_RETURN_IF_ERROR(database.Flush(position));
  const std::lock_guard lock(mutex);
  image.set_lent_bytes(0);
  return absl::OkStatus();
}

}  // namespace dormouse::cache
