// Every RocksDB option that we set, with its reason.

#ifndef DORMOUSE_ENGINE_STORAGE_TUNING_H_
#define DORMOUSE_ENGINE_STORAGE_TUNING_H_

#include <cstdint>
#include <vector>

#include "engine/storage/database.h"
#include "rocksdb/db.h"

namespace dormouse::storage {

rocksdb::DBOptions DatabaseOptions(rocksdb::Env& env, bool create, Use use);
// In the order of format::Family. They share a block cache of `cache_bytes`.
std::vector<rocksdb::ColumnFamilyDescriptor> FamilyOptions(uint64_t cache_bytes, Use use);

}  // namespace dormouse::storage

#endif  // DORMOUSE_ENGINE_STORAGE_TUNING_H_
