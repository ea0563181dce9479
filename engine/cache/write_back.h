#ifndef DORMOUSE_ENGINE_CACHE_WRITE_BACK_H_
#define DORMOUSE_ENGINE_CACHE_WRITE_BACK_H_

#include <mutex>

#include "absl/status/status.h"
#include "engine/cache/image.h"
#include "engine/storage/database.h"

namespace dormouse::cache {

// Writes `frozen` to the database's memory, with the index entries that follow from it, and keeps
// only its catalog. Takes `mutex`, which guards `image`, only for short spells. After a failure the
// image and the database are fit only to be closed.
absl::Status WriteBack(Frozen& frozen, std::mutex& mutex, Image& image,
                       storage::Database& database);

// Makes what has been written durable, as the store at `position`.
absl::Status Flush(const format::CatalogT& catalog, format::Position position, std::mutex& mutex,
                   Image& image, storage::Database& database);

}  // namespace dormouse::cache

#endif  // DORMOUSE_ENGINE_CACHE_WRITE_BACK_H_
