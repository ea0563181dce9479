#ifndef DORMOUSE_ENGINE_CACHE_WRITE_BACK_H_
#define DORMOUSE_ENGINE_CACHE_WRITE_BACK_H_

#include <mutex>

#include "absl/status/status.h"
#include "engine/cache/image.h"
#include "engine/storage/database.h"

namespace dormouse::cache {

// Writes `frozen`, with the index entries that follow from it, and flushes it as the store at
// `position`. Takes `mutex`, which guards `image`, only for short spells. After a failure the image
// and the database are fit only to be closed.
absl::Status WriteBack(Frozen& frozen, format::Position position, std::mutex& mutex, Image& image,
                       storage::Database& database);

}  // namespace dormouse::cache

#endif  // DORMOUSE_ENGINE_CACHE_WRITE_BACK_H_
