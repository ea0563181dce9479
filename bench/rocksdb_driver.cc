#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/memtablerep.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/version.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "bench/peer.h"

namespace dormouse::bench {
namespace {

absl::Status Check(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  return MakeError(Error::kIoError, "RocksDB: " + status.ToString());
}

template <class T>
rocksdb::Slice SliceOf(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof(T)};
}

enum Family : uint8_t { kControls, kStates, kTimers };

rocksdb::DBOptions DatabaseOptions() {
  rocksdb::DBOptions options;
  options.create_if_missing = true;
  options.create_missing_column_families = true;
  // A write only fills the log's buffer, and one system call per sync empties it.
  options.manual_wal_flush = true;
  // There is one writer, and the memtables below need this.
  options.allow_concurrent_memtable_write = false;
  // Memtables that are updated in place never fill, so this is what starts a flush.
  options.max_total_wal_size = uint64_t{1} << 30;
  // Tables are read straight from the kernel's cache, which leaves the budget to the memtables.
  options.allow_mmap_reads = true;
  options.avoid_unnecessary_blocking_io = true;  // Old files are deleted in the background.
  // Log files are not recycled: 7.8 allows that only with a recovery that skips over damage.
  return options;
}

// In the order of Family. Each has two memtables, and with the cache they add up to the budget.
std::vector<rocksdb::ColumnFamilyDescriptor> Families() {
  const size_t share = MemoryBudget() / 128;

  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(2 * share, /*num_shard_bits=*/0);
  table.checksum = rocksdb::kXXH3;  // Debian's build has no hardware CRC32C.
  // For point reads: skip the tables without the key, and hash within a block.
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  table.data_block_index_type = rocksdb::BlockBasedTableOptions::kDataBlockBinaryAndHash;

  // The index must be readable in order at any moment, so it keeps the skip list; a small one is
  // quicker to insert into. A vector would be quicker still, but is sorted anew for every scan.
  rocksdb::ColumnFamilyOptions timers;
  timers.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  timers.compression = rocksdb::kNoCompression;  // Ids and states are random.
  timers.write_buffer_size = share;

  // The others are read only by id. A hash table about halves the time of each call, and updates
  // in place keep one version of each record, so that a flush writes it once.
  rocksdb::ColumnFamilyOptions controls = timers;
  controls.prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(sizeof(IdKey)));
  controls.memtable_factory.reset(rocksdb::NewHashLinkListRepFactory(size_t{1} << 18));
  controls.inplace_update_support = true;
  controls.write_buffer_size = 4 * share;

  rocksdb::ColumnFamilyOptions states = controls;
  states.write_buffer_size = 58 * share;
  return {{rocksdb::kDefaultColumnFamilyName, controls}, {"states", states}, {"timers", timers}};
}

// Syncs the log on a thread of its own, so that the caller works meanwhile.
class Syncer {
 public:
  explicit Syncer(rocksdb::DB& db)
      : thread_([this, &db](const std::stop_token& stop) { Run(db, stop); }) {}

  // Asks for the first `saves` saves, which have been written, to be synced.
  void Request(uint64_t saves) {
    const std::lock_guard lock(mutex_);
    requested_ = saves;
    changed_.notify_all();
  }
  uint64_t requested() const { return requested_; }

  absl::StatusOr<uint64_t> Await(uint64_t saves) {
    if (const uint64_t durable = durable_; durable >= saves) return durable;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return durable_ >= saves || !status_.ok(); });
    DM_RETURN_IF_ERROR(status_);
    return durable_.load();
  }

 private:
  void Run(rocksdb::DB& db, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (status_.ok() && changed_.wait(lock, stop, [this] { return requested_ > durable_; })) {
      const uint64_t saves = requested_;
      lock.unlock();
      const absl::Status status = Check(db.FlushWAL(/*sync=*/true));
      lock.lock();
      status_ = status;
      if (status.ok()) durable_ = saves;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t requested_ = 0;
  std::atomic<uint64_t> durable_ = 0;
  absl::Status status_;
  std::jthread thread_;
};

class RocksDbDriver final : public Peer {
 public:
  absl::Status Open(const std::string& directory, const workload::Shape& shape) override {
#if ROCKSDB_MAJOR >= 10
    DM_RETURN_IF_ERROR(
        Check(rocksdb::DB::Open(DatabaseOptions(), directory, Families(), &families_, &db_)));
#else
    rocksdb::DB* db = nullptr;
    DM_RETURN_IF_ERROR(
        Check(rocksdb::DB::Open(DatabaseOptions(), directory, Families(), &families_, &db)));
    db_.reset(db);
#endif
    // A mapped block would be checked on every read. SQLite and LMDB check none.
    read_.verify_checksums = false;
    // Half of the saves in flight are synced while the other half are made. A lone save syncs on
    // the caller's thread.
    saves_per_sync_ = shape.in_flight / 2;
    if (saves_per_sync_ > 0) syncer_.emplace(*db_);
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> Await(uint64_t saves) override {
    if (!syncer_) return Peer::Await(saves);
    const uint64_t requested = syncer_->requested();
    if (saves > requested || saves_made() - requested >= saves_per_sync_) {
      syncer_->Request(saves_made());
    }
    return syncer_->Await(saves);
  }

  absl::Status Insert(InstanceId id, std::string_view state, absl::Time timer) override {
    filled_ = true;
    batch_.Clear();
    return Write(id, state, timer);
  }

  absl::StatusOr<std::string_view> Load(InstanceId id) override {
    DM_ASSIGN_OR_RETURN(Control control, GetControl(id));
    DM_ASSIGN_OR_RETURN(control.fence, Grant(id, control.fence));
    batch_.Clear();
    DM_RETURN_IF_ERROR(Put(kControls, SliceOf(KeyOf(id)), SliceOf(control)));
    DM_RETURN_IF_ERROR(Check(db_->Write(write_, &batch_)));
    return Get(kStates, SliceOf(KeyOf(id)));
  }

  absl::Status Save(std::string_view state, absl::Time timer) override {
    DM_ASSIGN_OR_RETURN(const Control control, GetControl(held()));
    DM_RETURN_IF_ERROR(CheckFence(control.fence));
    batch_.Clear();
    // Each entry is put once, so its deletion can vanish with it at the first flush.
    DM_RETURN_IF_ERROR(
        Check(batch_.SingleDelete(families_[kTimers], SliceOf(KeyOf(control.timer_us, held())))));
    return Write(held(), state, timer);
  }

  absl::StatusOr<workload::Stored> Read(InstanceId id) override {
    DM_ASSIGN_OR_RETURN(const Control control, GetControl(id));
    DM_RETURN_IF_ERROR(Get(kTimers, SliceOf(KeyOf(control.timer_us, id))).status());
    DM_ASSIGN_OR_RETURN(const std::string_view state, Get(kStates, SliceOf(KeyOf(id))));
    return workload::Stored{std::string(state), absl::FromUnixMicros(control.timer_us),
                            control.fence != 0};
  }

 private:
  absl::Status Sync() override { return Check(db_->FlushWAL(/*sync=*/true)); }

  absl::Status CloseStore() override {
    if (db_ == nullptr) return absl::OkStatus();
    syncer_.reset();
    value_.Reset();
    absl::Status status = Check(db_->Flush({}, families_));
    for (rocksdb::ColumnFamilyHandle* family : families_) {
      // The set-up leaves no compaction for the timed span to pay for.
      if (filled_) status.Update(Check(db_->CompactRange({}, family, nullptr, nullptr)));
      status.Update(Check(db_->DestroyColumnFamilyHandle(family)));
    }
    status.Update(Check(db_->Close()));
    db_.reset();
    filled_ = false;
    return status;
  }

  absl::Status Put(Family family, rocksdb::Slice key, rocksdb::Slice value) {
    return Check(batch_.Put(families_[family], key, value));
  }

  // Adds an unlocked instance to the batch, and writes the batch.
  absl::Status Write(InstanceId id, std::string_view state, absl::Time timer) {
    const Control control{.timer_us = absl::ToUnixMicros(timer)};
    DM_RETURN_IF_ERROR(Put(kControls, SliceOf(KeyOf(id)), SliceOf(control)));
    DM_RETURN_IF_ERROR(Put(kStates, SliceOf(KeyOf(id)), state));
    DM_RETURN_IF_ERROR(Put(kTimers, SliceOf(KeyOf(control.timer_us, id)), {}));
    CountSave();
    return Check(db_->Write(write_, &batch_));
  }

  // The result is valid until the next Get.
  absl::StatusOr<std::string_view> Get(Family family, rocksdb::Slice key) {
    value_.Reset();
    DM_RETURN_IF_ERROR(Check(db_->Get(read_, families_[family], key, &value_)));
    return value_.ToStringView();
  }

  absl::StatusOr<Control> GetControl(InstanceId id) {
    DM_ASSIGN_OR_RETURN(const std::string_view bytes, Get(kControls, SliceOf(KeyOf(id))));
    return ParseControl(bytes);
  }

  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
  rocksdb::ReadOptions read_;
  const rocksdb::WriteOptions write_;  // Logged, but not synced.
  rocksdb::WriteBatch batch_;
  rocksdb::PinnableSlice value_;
  std::optional<Syncer> syncer_;
  uint64_t saves_per_sync_ = 0;
  bool filled_ = false;
};

}  // namespace

std::unique_ptr<workload::Driver> NewRocksDbDriver() { return std::make_unique<RocksDbDriver>(); }

}  // namespace dormouse::bench
