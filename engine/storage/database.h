// RocksDB, which holds the store as it was at one position of the journal.

#ifndef DORMOUSE_ENGINE_STORAGE_DATABASE_H_
#define DORMOUSE_ENGINE_STORAGE_DATABASE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "engine/io/file_system.h"
#include "format/index.h"
#include "format/keys.h"

namespace rocksdb {
class DB;
}

namespace dormouse::storage {

enum class Reach : uint8_t { kMemory, kDisk };

enum class Use : uint8_t {
  kServe,
  kRead,     // It compacts nothing.
  kSalvage,  // Nor does it mind missing tables or positions, and its own is the lowest found.
};

// The keys from the first, inclusive, until the second. An empty `until` is no bound.
struct Range {
  format::Family family{};
  std::string from{};
  std::string until{};
};

// The keys that start with `prefix`.
inline Range Under(const format::RowKey& prefix) {
  return {prefix.family, prefix.key, format::PastPrefix(prefix.key)};
}

// What a read sees. Null is the latest.
using Moment = std::shared_ptr<const void>;

// Any thread may read. Only one at a time may write.
class Database {
 public:
  static absl::Status Create(std::shared_ptr<io::FileSystem> files, const std::string& directory);
  static absl::StatusOr<std::unique_ptr<Database>> Open(std::shared_ptr<io::FileSystem> files,
                                                        const std::string& directory,
                                                        uint64_t cache_bytes,
                                                        Use use = Use::kServe);
  // Replaces the MANIFEST by one that lists every table in the directory.
  static absl::Status Relist(const std::shared_ptr<io::FileSystem>& files,
                             const std::string& directory);
  ~Database();

  // As of opening, or of the last Flush.
  format::Position position() const { return position_; }

  // All that has been written so far, flushed or not. It must not outlive the database.
  Moment TakeMoment() const;

  // Calls `decode` with the value, if there is one; `corrupt` if that returns false. Returns false
  // if the answer is beyond `reach`. Not for keys whose values are empty.
  absl::StatusOr<bool> Get(format::Family family, std::string_view key, Reach reach,
                           absl::FunctionRef<bool(std::string_view)> decode,
                           const Moment& moment = {}) const;
  // Calls `visit(key, value)` for each in `range`, in order, while it returns true.
  using Visitor = absl::FunctionRef<absl::StatusOr<bool>(std::string_view, std::string_view)>;
  absl::Status Scan(const Range& range, Visitor visit, const Moment& moment = {}) const;
  absl::Status Malformed(format::Family family, std::string_view key) const;

  // Reads every block of every table.
  absl::Status VerifyChecksums() const;

  // These gather a batch.
  void Put(format::Family family, std::string_view key, std::string_view value);
  void Delete(format::Family family, std::string_view key);
  // For a key that has been put exactly once since it was last deleted. Its tombstone goes with
  // that value, at the first compaction that meets both.
  void DeleteOnce(format::Family family, std::string_view key);
  // Makes the batch readable, but not durable. Returns about how much memory that took.
  absl::StatusOr<size_t> WriteBatch();
  // Makes all that was written durable, in one atomic step, as the store at `position`. After a
  // failure the database is fit only to be closed.
  absl::Status Flush(format::Position position);

  // Fills an empty family with what `produce` passes to its argument, in order of key. Only for a
  // database that will be thrown away if this fails, since it may then never open again.
  using Sink = absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)>;
  absl::Status Fill(format::Family family, absl::FunctionRef<absl::Status(Sink)> produce);
  // Rewrites every table, using no more than `spare_bytes` of the disk at a time.
  absl::Status Compact(uint64_t spare_bytes);
  // Rewrites each family of which what is live fits in `spare_bytes`, however large it is now.
  // REQUIRES: nothing has been written since the last Flush.
  absl::Status Squeeze(uint64_t spare_bytes);

  // For the rest of this folder.
  rocksdb::DB& rocks() const;

  // While it is patient, a flush that finds the disk full waits for room rather than fail.
  void set_patient(bool patient) { patient_ = patient; }
  bool waiting_for_space() const { return waiting_for_space_; }
  // From now on no compaction starts that could need more than `bytes` of the disk.
  void AllowCompactions(uint64_t bytes);
  uint64_t table_bytes() const;
  uint64_t cache_bytes() const;
  // How far compaction is behind. Each slows reads down.
  uint64_t UncompactedFlushes() const;

 private:
  struct Rocks;

  explicit Database(std::string directory);
  absl::Status Connect(std::shared_ptr<io::FileSystem> files, uint64_t cache_bytes, bool create,
                       Use use);
  absl::Status CompactFamily(format::Family family, uint64_t most_input_bytes);
  absl::Status ReadPosition(Use use);

  const std::string directory_;
  std::atomic<bool> patient_ = false;
  std::atomic<bool> waiting_for_space_ = false;
  const std::unique_ptr<Rocks> rocks_;
  format::Position position_ = 0;
};

}  // namespace dormouse::storage

#endif  // DORMOUSE_ENGINE_STORAGE_DATABASE_H_
