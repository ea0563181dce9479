// Store::Open, with the seams that tests need.

#ifndef DORMOUSE_ENGINE_OPEN_H_
#define DORMOUSE_ENGINE_OPEN_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/backend.h"
#include "dormouse/options.h"
#include "engine/io/file_system.h"

namespace dormouse::engine {

// Pass the result to Store::Wrap.
absl::StatusOr<std::unique_ptr<Backend>> Open(std::shared_ptr<io::FileSystem> files,
                                              const std::string& path, const Options& options);

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_OPEN_H_
