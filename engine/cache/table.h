// The values of one sort that are in memory: those recently used, and all that are not yet in the
// database, deletions included. So a key that is not here is in the database as it should be.

#ifndef DORMOUSE_ENGINE_CACHE_TABLE_H_
#define DORMOUSE_ENGINE_CACHE_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "format/keys.h"
#include "format/record.h"

namespace dormouse::cache {

// About what each takes from the allocator, beyond its own sizeof.
inline size_t HeapBytes(const Bytes& bytes) { return bytes.empty() ? 0 : bytes.size() + 32; }
inline size_t HeapBytes(InstanceId /*id*/) { return 0; }
inline size_t HeapBytes(const format::RowKey& row) { return row.key.size() + 24; }
inline size_t HeapBytes(const format::Record& record) {
  size_t bytes = 0;
  for (const Bytes& part : record.parts) bytes += HeapBytes(part);
  return bytes;
}
template <class Value>
size_t HeapBytes(const std::optional<Value>& value) {
  return value ? HeapBytes(*value) : 0;
}

// When a value last changed, which is what an answer that shows it must wait for.
struct Stamp {
  format::Position changed = 0;
  format::Position saved = 0;  // The same, ignoring changes that only take or release a lock.
};

// Not thread-safe. Changes gather in the open generation. Freeze hands that to a write-back, which
// sees each value as it was at that moment while later changes go on. `Extra` is the owner's.
template <class KeyType, class ValueType, class Extra = std::monostate>
class Table {
 public:
  using Key = KeyType;
  using Value = ValueType;
  // Indexes are derived from records, so for those a write-back needs the stored version too.
  static constexpr bool kKeepsStored = std::is_same_v<Value, format::Record>;
  struct Dirty;

  struct Entry {
    const Key key;
    std::optional<Value> value{};  // None if the key does not exist.
    Stamp stamp{};
    Dirty* dirty = nullptr;
    uint32_t generation = 0;  // That of `dirty`.
    uint32_t pins = 0;        // It stays while there are any.
    [[no_unique_address]] Extra extra{};
    bool known = false;  // False while it is being read.
    bool used = true;    // Since eviction last passed it.
    bool queued = false;
  };

  struct Dirty {
    Entry* entry;
    // What the database will hold just before this is written, or at least whether it may hold any.
    std::conditional_t<kKeepsStored, std::optional<Value>, bool> stored;
    std::unique_ptr<std::optional<Value>> frozen{};  // The value to write, if it has changed since.
    bool taken = false;
  };
  using Generation = std::deque<Dirty>;

  Entry* Find(const Key& key) {
    Shard& shard = ShardOf(key);
    const auto found = shard.find(key);
    return found == shard.end() ? nullptr : found->second.get();
  }

  // Adds an entry that is not `known`, if there is none.
  Entry& FindOrAdd(const Key& key) {
    std::unique_ptr<Entry>& entry = ShardOf(key)[key];
    if (entry == nullptr) {
      entry.reset(new Entry{key});
      bytes_ += Charge(*entry);
      Enqueue(*entry);
    }
    return *entry;
  }

  // Gives an entry that is not `known` the database's value.
  void Fill(Entry& entry, std::optional<Value> value) {
    bytes_ += HeapBytes(value);
    entry.value = std::move(value);
    entry.known = true;
  }

  // Calls `change(entry.value)`. Unless kKeepsStored, the entry need not be `known`.
  void Change(Entry& entry, Stamp stamp, const auto& change) {
    if (entry.dirty == nullptr || entry.generation != generation_) Soil(entry);
    const size_t before = HeapBytes(entry.value);
    change(entry.value);
    const size_t growth = HeapBytes(entry.value) - before;  // Wraps around if it shrank.
    bytes_ += growth;
    open_bytes_ += growth;
    entry.stamp = {stamp.changed, std::max(entry.stamp.saved, stamp.saved)};
    entry.known = true;
    entry.used = true;
  }

  // REQUIRES: every member of the last frozen generation has been cleaned.
  Generation Freeze() {
    ++generation_;
    open_bytes_ = 0;
    return std::exchange(open_, {});
  }

  // The value to write for a member of the frozen generation. Call it once.
  std::optional<Value> Take(Dirty& dirty) {
    dirty.taken = true;
    if (dirty.frozen == nullptr) return dirty.entry->value;
    bytes_ -= FrozenCharge(*dirty.frozen);
    return std::move(*std::exchange(dirty.frozen, nullptr));
  }

  // Says that the database now gives what was taken.
  void Clean(Dirty& dirty) {
    bytes_ -= DirtyCharge(dirty);
    dirty.stored = {};
    if (dirty.entry->dirty != &dirty) return;
    dirty.entry->dirty = nullptr;
    Enqueue(*dirty.entry);
  }

  // Looks at the next clean entry, and evicts it unless it is in use. Calls `evicting(entry)`
  // first.
  void TryEvict(const auto& evicting) {
    Entry& entry = *clean_.front();
    clean_.pop_front();
    entry.queued = false;
    if (entry.dirty != nullptr) return;
    if (std::exchange(entry.used, false) || entry.pins > 0) return Enqueue(entry);
    evicting(entry);
    bytes_ -= Charge(entry);
    Shard& shard = ShardOf(entry.key);
    shard.erase(shard.find(entry.key));
  }

  // How many entries TryEvict could look at.
  size_t candidates() const { return clean_.size(); }
  size_t bytes() const { return bytes_; }
  // What the open generation keeps in memory.
  size_t open_bytes() const { return open_bytes_; }

 private:
  // Many small maps, so that no rehash holds up a call for long.
  using Shard = absl::flat_hash_map<Key, std::unique_ptr<Entry>>;
  static constexpr int kShardBits = 6;
  Shard& ShardOf(const Key& key) { return shards_[absl::Hash<Key>()(key) >> (64 - kShardBits)]; }

  static size_t Charge(const Entry& entry) {
    constexpr size_t kOverhead = 16 + 2 * sizeof(typename Shard::value_type) + sizeof(Entry*);
    return sizeof(Entry) + kOverhead + 2 * HeapBytes(entry.key) + HeapBytes(entry.value);
  }
  static size_t DirtyCharge(const Dirty& dirty) {
    if constexpr (kKeepsStored) return sizeof(Dirty) + HeapBytes(dirty.stored);
    return sizeof(Dirty);
  }
  static size_t FrozenCharge(const std::optional<Value>& value) {
    return sizeof value + 16 + HeapBytes(value);
  }

  void Enqueue(Entry& entry) {
    if (!std::exchange(entry.queued, true)) clean_.push_back(&entry);
  }

  void Soil(Entry& entry) {
    if (entry.dirty != nullptr && !entry.dirty->taken) {
      entry.dirty->frozen = std::make_unique<std::optional<Value>>(entry.value);
      bytes_ += FrozenCharge(entry.value);
    }
    if constexpr (kKeepsStored) {
      open_.push_back({&entry, entry.value});
    } else {
      open_.push_back({&entry, !entry.known || entry.value.has_value()});
    }
    entry.dirty = &open_.back();
    entry.generation = generation_;
    bytes_ += DirtyCharge(*entry.dirty);
    open_bytes_ += DirtyCharge(*entry.dirty) + Charge(entry);
  }

  std::array<Shard, size_t{1} << kShardBits> shards_;
  // Every clean entry, oldest first, and some that have changed since they joined.
  std::deque<Entry*> clean_;
  Generation open_;
  uint32_t generation_ = 0;
  size_t bytes_ = 0;
  size_t open_bytes_ = 0;
};

}  // namespace dormouse::cache

#endif  // DORMOUSE_ENGINE_CACHE_TABLE_H_
