#include <mutex>

#include "dormouse/status_macros.h"
#include "engine/cache/write_back.h"
#include "engine/offline/offline.h"
#include "engine/store/directory.h"
#include "engine/store/owners.h"
#include "engine/store/recovery.h"

namespace dormouse::offline {

absl::Status Compact(const Files& files, const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto lock, engine::OpenDirectory(files, path, /*create=*/false));
  const Options defaults;
  DM_ASSIGN_OR_RETURN(engine::Data data,
                      engine::Recover(files, path, engine::Budget(defaults.memory_budget),
                                      engine::Owners::Read(*defaults.clock).wall));
  const format::Position end = data.journal->appended();
  std::mutex mutex;  // Nobody else has the image.
  cache::Frozen frozen = data.image->Freeze();
  DM_RETURN_IF_ERROR(cache::WriteBack(frozen, mutex, *data.image, *data.database));
  DM_RETURN_IF_ERROR(cache::Flush(frozen.catalog, end, mutex, *data.image, *data.database));
  DM_RETURN_IF_ERROR(data.journal->Trim(end));
  DM_RETURN_IF_ERROR(data.journal->Close());
  DM_ASSIGN_OR_RETURN(const uint64_t free_bytes, files->FreeBytes(path));
  return data.database->Compact(free_bytes);
}

}  // namespace dormouse::offline
