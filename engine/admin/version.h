#ifndef DORMOUSE_ENGINE_ADMIN_VERSION_H_
#define DORMOUSE_ENGINE_ADMIN_VERSION_H_

#include <string>

#include "absl/status/statusor.h"
#include "engine/io/file_system.h"

namespace dormouse::admin {

// The whole of a file whose first line gives its format. Refuses: `corrupt`, `newer_format`.
absl::StatusOr<std::string> ReadVersioned(io::FileSystem& files, const std::string& file);

}  // namespace dormouse::admin

#endif  // DORMOUSE_ENGINE_ADMIN_VERSION_H_
