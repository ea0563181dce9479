// The store as it is now, so far as it is in memory. What is not here is in the database.

#ifndef DORMOUSE_ENGINE_CACHE_IMAGE_H_
#define DORMOUSE_ENGINE_CACHE_IMAGE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "engine/cache/table.h"
#include "engine/rules/catalog.h"
#include "engine/schedule/schedule.h"
#include "format/change.h"

namespace dormouse::cache {

using RecordTable = Table<InstanceId, format::Record, timerwheel::Handle>;
using StateTable = Table<InstanceId, Bytes>;
using RowTable = Table<format::RowKey, Bytes>;

// All that changed between two write-backs.
struct Frozen {
  format::CatalogT catalog;
  RecordTable::Generation records;
  StateTable::Generation states;
  RowTable::Generation rows;
};

// Not thread-safe.
class Image {
 public:
  // Evicts to stay within `capacity` bytes.
  Image(format::Micros now, size_t capacity);

  // Starts from the catalog that the last write-back stored.
  absl::Status Restore(const format::CatalogT& stored);

  // The one way that the store changes, in commits and in recovery alike. Moves from `change`.
  // REQUIRES: the record of each instance that it edits is `known`.
  // Fails only if the change does not fit the store, which means damage.
  absl::Status Apply(format::Change& change, Stamp stamp);

  // Gives an entry that is not `known` the database's record. False if that is impossible.
  bool FillRecord(RecordTable::Entry& entry, std::optional<format::Record> record);
  // Ends Schedule::BeginPaging.
  void FillPage(const schedule::Page& page);
  // Schedule::Advance.
  bool Advance(format::Micros now);

  Frozen Freeze();
  // How much of the capacity the write-back under way is using in the database's memory.
  void set_lent_bytes(size_t bytes) { lent_bytes_ = bytes; }
  // Evicts clean entries if it is over its capacity, with bounded work.
  void Evict() {
    if (bytes() > capacity_) EvictSome();
  }

  size_t bytes() const {
    return records_.bytes() + states_.bytes() + rows_.bytes() + schedule_.bytes() + lent_bytes_;
  }
  // What cannot be evicted before the next write-back.
  size_t dirty_bytes() const {
    return records_.open_bytes() + states_.open_bytes() + rows_.open_bytes();
  }

  const rules::Catalog& catalog() const { return catalog_; }
  schedule::Schedule& schedule() { return schedule_; }
  RecordTable& records() { return records_; }
  StateTable& states() { return states_; }
  RowTable& rows() { return rows_; }

 private:
  absl::Status ApplyEdit(format::InstanceEdit& edit, Stamp stamp);
  void EvictSome();

  const size_t capacity_;
  size_t lent_bytes_ = 0;
  rules::Catalog catalog_;
  schedule::Schedule schedule_;
  RecordTable records_;
  StateTable states_;
  RowTable rows_;
};

std::optional<format::Place> PlaceOf(const RecordTable::Entry& entry);

}  // namespace dormouse::cache

#endif  // DORMOUSE_ENGINE_CACHE_IMAGE_H_
