// Puts RocksDB on our file system, and translates its errors.

#ifndef DORMOUSE_ENGINE_STORAGE_ROCKS_ENV_H_
#define DORMOUSE_ENGINE_STORAGE_ROCKS_ENV_H_

#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "engine/io/file_system.h"

namespace rocksdb {
class Env;
class Status;
}  // namespace rocksdb

namespace dormouse::storage {

// An Env with the default one's threads and clock, whose every file is in `files`. It must outlive
// the databases that use it. It has no memory maps, direct I/O, hard links or modification times.
// When any write but a compaction's finds the disk full, it is tried again for as long as
// `wait_for_space()` returns true.
std::unique_ptr<rocksdb::Env> NewRocksEnv(
    std::shared_ptr<io::FileSystem> files,
    std::function<bool()> wait_for_space = [] { return false; });

// OK, `corrupt`, `no_space` or `io_error`, with RocksDB's message. A NotFound is an `io_error` too,
// so look for it first where it means that a key is absent.
absl::Status FromRocks(const rocksdb::Status& status);

}  // namespace dormouse::storage

#endif  // DORMOUSE_ENGINE_STORAGE_ROCKS_ENV_H_
