// A store's directory: what it holds, how one is made and removed, and who has it open.

#ifndef DORMOUSE_ENGINE_STORE_DIRECTORY_H_
#define DORMOUSE_ENGINE_STORE_DIRECTORY_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "engine/io/file_system.h"
#include "format/record.h"

namespace dormouse::engine {

inline std::string DatabasePath(const std::string& store) { return store + "/db"; }
inline std::string JournalPath(const std::string& store) { return store + "/journal"; }
inline std::string ReservePath(const std::string& store) { return store + "/RESERVE"; }

// Whether `path` holds a store of a format that we read. Changes nothing.
absl::Status CheckStore(io::FileSystem& files, const std::string& path);
// The same, but it may be so damaged that only its journal's index shows it to be one.
absl::Status CheckDamagedStore(io::FileSystem& files, const std::string& path);

// Locks the store at `path` and checks its format, having made it if `create` and there is none.
// Touches nothing in a directory that it refuses. Has `patience` for a guest to leave.
absl::StatusOr<std::unique_ptr<io::FileLock>> OpenDirectory(
    const std::shared_ptr<io::FileSystem>& files, const std::string& path, bool create,
    absl::Duration patience = absl::ZeroDuration());
// A guest shows itself by a lock on the journal's directory, which outlasts that on the store.
absl::StatusOr<std::unique_ptr<io::FileLock>> OpenDirectoryAsGuest(
    const std::shared_ptr<io::FileSystem>& files, const std::string& path);

// A store that does not exist until it is finished. Else it removes itself.
class NewStore {
 public:
  // It has an empty directory for a database, which must be given one that ends at `position`.
  static absl::StatusOr<std::unique_ptr<NewStore>> Begin(std::shared_ptr<io::FileSystem> files,
                                                         std::string path,
                                                         format::Position position);
  ~NewStore();

  absl::Status Finish();

 private:
  NewStore(std::shared_ptr<io::FileSystem> files, std::string path)
      : files_(std::move(files)), path_(std::move(path)) {}

  const std::shared_ptr<io::FileSystem> files_;
  const std::string path_;
  std::unique_ptr<io::FileLock> lock_;
  bool made_directory_ = false;
  bool unfinished_ = false;
};

// As dormouse::Destroy.
absl::StatusOr<std::vector<std::string>> DestroyStore(io::FileSystem& files,
                                                      const std::string& path);

struct DiskUse {
  uint64_t all = 0;
  uint64_t journal = 0;
};
DiskUse MeasureStore(io::FileSystem& files, const std::string& path);

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_DIRECTORY_H_
