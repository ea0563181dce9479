// A store's directory: what it holds, how a new one is made, and who has it open.

#ifndef DORMOUSE_ENGINE_STORE_DIRECTORY_H_
#define DORMOUSE_ENGINE_STORE_DIRECTORY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/io/file_system.h"

namespace dormouse::engine {

inline std::string DatabasePath(const std::string& store) { return store + "/db"; }
inline std::string JournalPath(const std::string& store) { return store + "/journal"; }
inline std::string ReservePath(const std::string& store) { return store + "/RESERVE"; }

// Locks the store at `path` and checks its format, having made it if `create` and there is none.
// Touches nothing in a directory that it refuses.
absl::StatusOr<std::unique_ptr<io::FileLock>> OpenDirectory(
    const std::shared_ptr<io::FileSystem>& files, const std::string& path, bool create);

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_DIRECTORY_H_
