#include "engine/store/recovery.h"

#include <mutex>
#include <utility>

#include "dormouse/status_macros.h"
#include "engine/cache/reader.h"
#include "engine/cache/write_back.h"
#include "engine/journal/replay.h"
#include "engine/store/directory.h"

namespace dormouse::engine {
namespace {

using format::Family;
using storage::Reach;

absl::Status RestoreCatalog(const storage::Database& database, cache::Image& image) {
  bool found = false;
  const auto restore = [&](std::string_view bytes) {
    const std::unique_ptr<format::CatalogT> catalog = format::DecodeCatalog(bytes);
    found = true;
    return catalog != nullptr && image.Restore(*catalog).ok();
  };
  DM_RETURN_IF_ERROR(
      database.Get(Family::kCatalog, format::kCatalogKey, Reach::kDisk, restore).status());
  if (found || database.position() == 0) return absl::OkStatus();
  return database.Malformed(Family::kCatalog, format::kCatalogKey);
}

absl::Status Redo(format::Change& change, Data& data, std::mutex& mutex) {
  std::unique_lock lock(mutex);
  cache::Reader reader(*data.image);
  for (const format::InstanceEdit& edit : change.instances) reader.FindRecord(edit.id);
  if (reader.missed())
    DM_RETURN_IF_ERROR(reader.Fetch(lock, *data.database, Reach::kDisk).status());
  // No stamp: by the time anyone can see this change, it is durable.
  DM_RETURN_IF_ERROR(data.image->Apply(change, {}));
  data.image->Evict();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<journal::Tail> RecoverImage(const journal::Segments& segments, const Budget& budget,
                                           format::Micros now, Data& data) {
  data.image = std::make_unique<cache::Image>(now, budget.image);
  DM_RETURN_IF_ERROR(RestoreCatalog(*data.database, *data.image));

  std::mutex mutex;  // Nobody else has the image yet.
  const auto redo = [&](format::Change& change, format::Position end) {
    // It takes a journal that was written under a larger budget to get here.
    const bool overfull = data.image->dirty_bytes() > budget.image;
    DM_RETURN_IF_ERROR(Redo(change, data, mutex));
    if (!overfull) return absl::OkStatus();
    cache::Frozen frozen = data.image->Freeze();
    DM_RETURN_IF_ERROR(cache::WriteBack(frozen, mutex, *data.image, *data.database));
    return cache::Flush(frozen.catalog, end, mutex, *data.image, *data.database);
  };
  return journal::Replay(segments, data.database->position(), redo);
}

absl::StatusOr<Data> Recover(const std::shared_ptr<io::FileSystem>& files, const std::string& path,
                             const Budget& budget, format::Micros now) {
  Data data;
  DM_ASSIGN_OR_RETURN(journal::Segments segments,
                      journal::Segments::Load(files, JournalPath(path)));
  DM_ASSIGN_OR_RETURN(data.database,
                      storage::Database::Open(files, DatabasePath(path), budget.block_cache));
  DM_ASSIGN_OR_RETURN(const journal::Tail tail, RecoverImage(segments, budget, now, data));
  DM_ASSIGN_OR_RETURN(data.journal,
                      journal::Journal::Resume(std::move(segments), tail, budget.segment));
  return data;
}

}  // namespace dormouse::engine
