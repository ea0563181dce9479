#ifndef DORMOUSE_ENGINE_STORE_RECOVERY_H_
#define DORMOUSE_ENGINE_STORE_RECOVERY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "engine/cache/image.h"
#include "engine/io/file_system.h"
#include "engine/journal/journal.h"
#include "engine/storage/database.h"
#include "engine/store/budget.h"

namespace dormouse::engine {

// The store's data, in its three places.
struct Data {
  std::unique_ptr<storage::Database> database;
  std::unique_ptr<cache::Image> image;
  std::unique_ptr<journal::Journal> journal;
};

// Gives `data`, which has its database, an image, and replays the journal into that.
absl::StatusOr<journal::Tail> RecoverImage(const journal::Segments& segments, const Budget& budget,
                                           format::Micros now, Data& data);

// Opens the database and replays the journal over it. All that it finds is durable on return.
absl::StatusOr<Data> Recover(const std::shared_ptr<io::FileSystem>& files, const std::string& path,
                             const Budget& budget, format::Micros now);

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_RECOVERY_H_
