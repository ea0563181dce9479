// The values of one sort that are in memory: those recently used, and all that are not yet in the
// database, deletions included. So a key that is not here is in the database as it should be.

#ifndef DORMOUSE_ENGINE_CACHE_TABLE_H_
#define DORMOUSE_ENGINE_CACHE_TABLE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "format/record.h"

namespace dormouse::cache {

// When a value last changed, which is what an answer that shows it must wait for.
struct Stamp {
  format::Position changed = 0;
  format::Position saved = 0;  // The same, ignoring changes that only take or release a lock.
};

// Starts fetching all of `object` from memory at once, rather than a line at a time as it is used.
void Prefetch(const auto* object) {
  for (size_t offset = 0; offset < sizeof *object + 63; offset += 64) {
    __builtin_prefetch(reinterpret_cast<const char*>(object) + offset, /*for writing=*/1);
  }
}

// Not thread-safe. Changes gather in the open generation. Freeze hands that to a write-back, which
// sees each value as it was at that moment while later changes go on.
//
// `Sort` gives the types Key, Value, Extra (the owner's, in each entry) and Stored (what a
// write-back needs to know of the version that it replaces); `HeapBytes` for each but Extra; the
// `UnchangedBytes` of a value, which a write-back will skip; and `Stored
// StartGeneration(std::optional<Value>&, bool known)`.
template <class Sort>
class Table {
 public:
  using Key = typename Sort::Key;
  using Value = typename Sort::Value;
  struct Dirty;

  struct Entry {
    const Key key;
    std::optional<Value> value{};  // None if the key does not exist.
    Stamp stamp{};
    Dirty* dirty = nullptr;
    [[no_unique_address]] typename Sort::Extra extra{};
    uint32_t generation = 0;  // That of `dirty`.
    uint32_t pins : 29 = 0;   // It stays while there are any.
    bool known : 1 = false;   // False while it is being read.
    bool used : 1 = true;     // Since eviction last passed it.
    bool queued : 1 = false;
  };

  struct Dirty {
    Entry* entry;
    typename Sort::Stored stored;
    std::unique_ptr<std::optional<Value>>
        copy{};  // Made if the entry changes while this is frozen.

    const std::optional<Value>& frozen() const { return copy != nullptr ? *copy : entry->value; }
  };
  using Generation = std::deque<Dirty>;

  Entry* Find(const Key& key) {
    if (last_ != nullptr && last_->key == key) return last_;
    const Hashed hashed(key);
    Shard& shard = ShardOf(hashed);
    const auto found = shard.find(hashed);
    return found == shard.end() ? nullptr : last_ = found->get();
  }

  // Adds an entry that is not `known`, if there is none.
  Entry& FindOrAdd(const Key& key) {
    if (Entry* found = Find(key)) return *found;
    last_ = ShardOf(Hashed(key)).insert(std::unique_ptr<Entry>(new Entry{key})).first->get();
    bytes_ += Charge(*last_);
    Enqueue(*last_);
    return *last_;
  }

  // Calls `fill(entry.value)` to add what the database holds.
  void Fill(Entry& entry, const auto& fill) {
    const size_t before = BytesOf(entry.value);
    const size_t unchanged_before = Sort::UnchangedBytes(entry.value);
    fill(entry.value);
    const size_t growth = BytesOf(entry.value) - before;  // Wraps around if it shrank.
    bytes_ += growth;
    if (IsOpen(entry)) {
      open_bytes_ += growth;
      open_unchanged_bytes_ += Sort::UnchangedBytes(entry.value) - unchanged_before;
    }
    entry.known = true;
    entry.used = true;
  }

  // Calls `change(entry.value)`. If the entry is not `known`, that must replace the whole value.
  void Change(Entry& entry, Stamp stamp, const auto& change) {
    if (!IsOpen(entry)) Soil(entry);
    Fill(entry, change);
    entry.stamp = {stamp.changed, std::max(entry.stamp.saved, stamp.saved)};
  }

  // REQUIRES: every member of the last frozen generation has been cleaned.
  Generation Freeze() {
    ++generation_;
    open_bytes_ = 0;
    open_unchanged_bytes_ = 0;
    return std::exchange(open_, {});
  }

  // Says that the database now gives the frozen value. The caller is left to free `dirty`.
  void Clean(Dirty& dirty) {
    bytes_ -= DirtyCharge(dirty) + (dirty.copy != nullptr ? CopyCharge(*dirty.copy) : 0);
    if (dirty.entry->dirty != &dirty) return;
    dirty.entry->dirty = nullptr;
    Enqueue(*dirty.entry);
  }

  // Looks at the next clean entry, and evicts it unless it is in use. Calls `evicting(entry)`
  // first.
  void TryEvict(const auto& evicting) {
    Entry& entry = *clean_.front();
    clean_.pop_front();
    if (!clean_.empty()) Prefetch(clean_.front());
    entry.queued = false;
    if (entry.dirty != nullptr) return;
    if (entry.used || entry.pins > 0) {
      entry.used = false;
      return Enqueue(entry);
    }
    evicting(entry);
    bytes_ -= Charge(entry);
    last_ = nullptr;
    const Hashed hashed(entry.key);
    Shard& shard = ShardOf(hashed);
    shard.erase(shard.find(hashed));
  }

  // How many entries TryEvict could look at.
  size_t candidates() const { return clean_.size(); }
  size_t bytes() const { return bytes_; }
  // What the open generation keeps in memory.
  size_t open_bytes() const { return open_bytes_; }
  size_t open_unchanged_bytes() const { return open_unchanged_bytes_; }

 private:
  struct Hashed {
    explicit Hashed(const Key& given) : key(given), hash(absl::Hash<Key>()(given)) {}
    const Key& key;
    size_t hash;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const Hashed& hashed) const { return hashed.hash; }
    size_t operator()(const std::unique_ptr<Entry>& entry) const { return Hashed(entry->key).hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const std::unique_ptr<Entry>& entry, const Hashed& hashed) const {
      Prefetch(entry.get());  // It is nearly always the one.
      return entry->key == hashed.key;
    }
    bool operator()(const std::unique_ptr<Entry>& a, const std::unique_ptr<Entry>& b) const {
      return a->key == b->key;
    }
  };
  // Many small sets, so that no rehash holds up a call for long.
  using Shard = absl::flat_hash_set<std::unique_ptr<Entry>, Hash, Equal>;
  static constexpr int kShardBits = 6;
  Shard& ShardOf(const Hashed& hashed) { return shards_[hashed.hash >> (64 - kShardBits)]; }

  static size_t BytesOf(const std::optional<Value>& value) {
    return value ? Sort::HeapBytes(*value) : 0;
  }
  static size_t Charge(const Entry& entry) {
    constexpr size_t kOverhead = 48;  // The allocator's, and its places in a shard and in clean_.
    return sizeof(Entry) + kOverhead + Sort::HeapBytes(entry.key) + BytesOf(entry.value);
  }
  static size_t DirtyCharge(const Dirty& dirty) {
    return sizeof(Dirty) + Sort::HeapBytes(dirty.stored);
  }
  static size_t CopyCharge(const std::optional<Value>& value) {
    return sizeof value + 16 + BytesOf(value);
  }

  bool IsOpen(const Entry& entry) const {
    return entry.dirty != nullptr && entry.generation == generation_;
  }

  void Enqueue(Entry& entry) {
    if (!entry.queued) clean_.push_back(&entry);
    entry.queued = true;
  }

  void Soil(Entry& entry) {
    if (entry.dirty != nullptr) {
      entry.dirty->copy = std::make_unique<std::optional<Value>>(entry.value);
      bytes_ += CopyCharge(entry.value);
    }
    entry.dirty = &open_.emplace_back(&entry, Sort::StartGeneration(entry.value, entry.known));
    entry.generation = generation_;
    bytes_ += DirtyCharge(*entry.dirty);
    open_bytes_ += DirtyCharge(*entry.dirty) + Charge(entry);
    open_unchanged_bytes_ += Sort::UnchangedBytes(entry.value);
  }

  std::array<Shard, size_t{1} << kShardBits> shards_;
  Entry* last_ = nullptr;  // A call looks one key up several times.
  // Every clean entry, oldest first, and some that have changed since they joined.
  std::deque<Entry*> clean_;
  Generation open_;
  uint32_t generation_ = 0;
  size_t bytes_ = 0;
  size_t open_bytes_ = 0;
  size_t open_unchanged_bytes_ = 0;
};

}  // namespace dormouse::cache

#endif  // DORMOUSE_ENGINE_CACHE_TABLE_H_
