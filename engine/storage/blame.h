#ifndef DORMOUSE_ENGINE_STORAGE_BLAME_H_
#define DORMOUSE_ENGINE_STORAGE_BLAME_H_

#include <mutex>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace rocksdb {
class Env;
class Status;
}  // namespace rocksdb

namespace dormouse::storage {

// Finds the damaged file in a database, which many of RocksDB's messages leave out. Thread-safe.
class Blame {
 public:
  Blame(rocksdb::Env& env, std::string directory) : env_(env), directory_(std::move(directory)) {}

  // `corrupt`, for the damage that `status` reports.
  absl::Status For(const rocksdb::Status& status);

 private:
  std::string FindSuspects() const;

  rocksdb::Env& env_;
  const std::string directory_;
  std::mutex mutex_;
  // Looking opens every table, and a host may meet the same damage many times a second.
  std::string suspects_;
  absl::Time stale_at_ = absl::InfinitePast();
};

}  // namespace dormouse::storage

#endif  // DORMOUSE_ENGINE_STORAGE_BLAME_H_
