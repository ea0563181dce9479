#include "engine/storage/tuning.h"

#include <cstdarg>
#include <memory>

#include "format/keys.h"
#include "rocksdb/cache.h"
#include "rocksdb/filter_policy.h"
#include "rocksdb/listener.h"
#include "rocksdb/table.h"
#include "rocksdb/version.h"

namespace dormouse::storage {
namespace {

using format::Family;

// Debian's build aborts the process when its own logger meets a full disk. Errors reach the caller
// as statuses.
class NoLog final : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::InfoLogLevel::HEADER_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

class ErrorPolicy final : public rocksdb::EventListener {
 public:
  // A compaction that runs out of space has changed nothing, and is tried again.
  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override {
    if (reason == rocksdb::BackgroundErrorReason::kCompaction && error->IsNoSpace()) {
      *error = rocksdb::Status::OK();
    }
  }
  // Recovering flushes the memtables, which may hold half of a write-back.
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }
};

rocksdb::BlockBasedTableOptions TableOptions(Family family,
                                             const std::shared_ptr<rocksdb::Cache>& cache) {
  rocksdb::BlockBasedTableOptions table;
  table.format_version = 5;         // The newest that RocksDB 7.8 reads.
  table.checksum = rocksdb::kXXH3;  // Debian's build has no hardware CRC32C.
  // Indexes and filters come in small pieces through the cache, so that they obey the budget.
  table.block_cache = cache;
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  // Every create and every new key looks for something absent. The indexes are only scanned.
  if (family != Family::kLocks && family != Family::kTimers && family != Family::kIndex) {
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    table.partition_filters = true;
  }
  return table;
}

}  // namespace

rocksdb::DBOptions DatabaseOptions(rocksdb::Env& env, bool create, Use use) {
  rocksdb::DBOptions options;
  options.env = &env;
  options.create_if_missing = create;
  options.create_missing_column_families = create || use == Use::kSalvage;
  options.paranoid_checks = use != Use::kSalvage;
  options.info_log = std::make_shared<NoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
#if ROCKSDB_MAJOR < 10
  options.fail_if_options_file_error = false;  // Our Env declines to make one.
#endif

  // Our journal is the log, so the families agree only if they are flushed together, and only when
  // a write-back is whole.
  options.atomic_flush = true;
  options.avoid_flush_during_shutdown = true;
  options.max_bgerror_resume_count = 0;
  options.listeners.push_back(std::make_shared<ErrorPolicy>());

  // There is one writer, and it writes in key order, which this kind of insert turns to account.
  options.allow_concurrent_memtable_write = false;
  // Opening does not visit every file, and leaves most of a default 1,024 descriptors to the host.
  options.max_open_files = 500;
  options.skip_stats_update_on_db_open = true;
  options.max_file_opening_threads = 1;
  options.compaction_readahead_size = 1 << 20;
  // A new MANIFEST for every edit: RocksDB will not open if a power cut tears an append to one.
  // Not for a salvage, where RocksDB 7.8 would then fail one of its own assertions.
  if (use != Use::kSalvage) options.max_manifest_file_size = 1;
  [](auto& newer) {
    if constexpr (requires { newer.max_manifest_space_amp_pct; })
      newer.max_manifest_space_amp_pct = 0;
  }(options);
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> FamilyOptions(uint64_t cache_bytes, Use use) {
  const std::shared_ptr<rocksdb::Cache> cache = rocksdb::NewLRUCache(cache_bytes);
  std::vector<rocksdb::ColumnFamilyDescriptor> families;
  for (const char* name : Names(Family{})) {
    const auto family = static_cast<Family>(families.size());
    rocksdb::ColumnFamilyOptions options;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(TableOptions(family, cache)));
    // Never reached, so that no flush starts by itself. Memory is taken a block at a time.
    options.write_buffer_size = uint64_t{64} << 30;
    options.arena_block_size = 256 << 10;
    // Most of what a flush writes is soon replaced, so only what lasts is compressed.
    options.compression = rocksdb::kNoCompression;
    options.bottommost_compression = rocksdb::kLZ4Compression;
    options.level_compaction_dynamic_level_bytes =
        true;  // Bounds the space that old versions take.
    // RocksDB never stalls a write, which nothing could interrupt. Our write-backs wait instead.
    options.level0_slowdown_writes_trigger = 1 << 20;
    options.level0_stop_writes_trigger = 1 << 20;
    options.soft_pending_compaction_bytes_limit = 0;
    options.hard_pending_compaction_bytes_limit = 0;
    options.disable_auto_compactions = use != Use::kServe;
    options.force_consistency_checks = use != Use::kSalvage;
    families.emplace_back(name, options);
  }
  return families;
}

}  // namespace dormouse::storage
