// The store as it is now, so far as it is in memory. What is not here is in the database.

#ifndef DORMOUSE_ENGINE_CACHE_IMAGE_H_
#define DORMOUSE_ENGINE_CACHE_IMAGE_H_

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "engine/cache/sorts.h"
#include "engine/rules/catalog.h"
#include "engine/schedule/schedule.h"
#include "format/change.h"
#include "format/payload.h"

namespace dormouse::cache {

// All that changed between two write-backs.
struct Frozen {
  format::CatalogT catalog;
  format::Codec state_codec{};
  InstanceTable::Generation instances;
  RowTable::Generation rows;
};

// Not thread-safe.
class Image {
 public:
  // Evicts to stay within `capacity` bytes, and with lent_bytes() within a third more.
  Image(format::Micros now, size_t capacity);

  // Starts from the catalog that the last write-back stored.
  absl::Status Restore(const format::CatalogT& stored);

  // The one way that the store changes, in commits and in recovery alike. Moves from `change`.
  // REQUIRES: the record of each instance that it edits is `known`.
  // Fails only if the change does not fit the store, which means damage.
  absl::Status Apply(format::Change& change, Stamp stamp);

  // Gives an entry that is not `known` the database's record. False if that is impossible.
  bool FillRecord(InstanceTable::Entry& entry, std::optional<format::Record> record);
  // Ends Schedule::BeginPaging.
  void FillPage(const schedule::Page& page);
  // Puts some of the timers that are due in their queues. Returns whether none is left.
  bool Advance(format::Micros now);

  Frozen Freeze();
  // The memory that the database is using for what it has not yet flushed.
  size_t lent_bytes() const { return lent_bytes_; }
  void set_lent_bytes(size_t bytes) { lent_bytes_ = bytes; }
  // Evicts clean entries if it is over its capacity, with bounded work.
  void Evict() {
    if (bytes() > limit()) EvictSome();
  }

  size_t bytes() const {
    return instances_.bytes() + rows_.bytes() + schedule_.bytes() + lent_bytes_;
  }
  // What cannot be evicted before the next write-back.
  size_t dirty_bytes() const { return instances_.open_bytes() + rows_.open_bytes(); }

  // Of that, what the write-back must write.
  size_t changed_bytes() const { return dirty_bytes() - instances_.open_unchanged_bytes(); }

  // No entry of the expiry index is earlier. The other two bracket a scan of that index, which
  // finds `next` to be the earliest of those that it leaves.
  format::Micros soonest_expiry() const { return soonest_expiry_; }
  void BeginExpiry() { soonest_expiry_added_ = format::kNever; }
  void EndExpiry(format::Micros next) { soonest_expiry_ = std::min(next, soonest_expiry_added_); }

  // No back-off ends later.
  format::Micros latest_retry() const { return latest_retry_; }

  // The properties whose index write-backs keep up, sorted.
  const std::vector<std::string>& indexed() const { return indexed_; }
  void set_indexed(std::vector<std::string> names) { indexed_ = std::move(names); }

  const rules::Catalog& catalog() const { return catalog_; }
  schedule::Schedule& schedule() { return schedule_; }
  InstanceTable& instances() { return instances_; }
  RowTable& rows() { return rows_; }

 private:
  absl::Status ApplyEdit(format::InstanceEdit& edit, Stamp stamp);
  void ApplyEdit(format::RowEdit& edit, Stamp stamp);
  void Schedule(const format::Place& place, InstanceTable::Entry& entry);
  size_t limit() const { return capacity_ + std::min(lent_bytes_, capacity_ / 3); }
  void EvictSome();

  const size_t capacity_;
  size_t lent_bytes_ = 0;
  format::Micros soonest_expiry_ = format::kNever;
  format::Micros soonest_expiry_added_ = format::kNever;
  format::Micros latest_retry_ = format::kFirstTime;
  format::PackedEvent last_event_ = 0;
  std::vector<std::string> indexed_;
  rules::Catalog catalog_;
  schedule::Schedule schedule_;
  InstanceTable instances_;
  RowTable rows_;
};

}  // namespace dormouse::cache

#endif  // DORMOUSE_ENGINE_CACHE_IMAGE_H_
