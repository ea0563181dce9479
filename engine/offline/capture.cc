#include "engine/offline/capture.h"

#include <mutex>
#include <utility>

#include "dormouse/status_macros.h"
#include "engine/cache/write_back.h"
#include "engine/io/memory_file_system.h"
#include "engine/storage/pin.h"
#include "engine/store/directory.h"
#include "engine/store/owners.h"
#include "format/event.h"
#include "format/version.h"

namespace dormouse::offline {

void BuryOwners(format::CatalogT& catalog, const StoreSettings& settings, Whose whose) {
  for (const auto& owner : catalog.owners) {
    if (owner->state != format::OwnerState::Live || (owner->remote && whose == Whose::kLocal))
      continue;
    owner->state = format::OwnerState::Died;
    // Not as of now, so that every reading of a crashed store is the same.
    owner->ended = absl::ToUnixMicros(format::UnpackEvent(catalog.last_event).time);
    owner->max_attempts = *settings.max_attempts;
  }
}

absl::StatusOr<std::unique_ptr<Capture>> Capture::Take(const Files& files, const std::string& path,
                                                       Clock& clock) {
  std::unique_ptr<Capture> capture(new Capture());
  StoreInfo& info = capture->info_;
  DM_ASSIGN_OR_RETURN(info.open_in_process, files->LockHolder(path));
  const format::Micros now = engine::Owners::Read(clock).wall;
  DM_RETURN_IF_ERROR(capture->Recover(files, path, now));
  capture->snapshot_.emplace(*capture->database_, capture->catalog_, now,
                             [] { return absl::OkStatus(); });

  info.format = format::kVersion;
  info.now = absl::FromUnixMicros(now);
  if (const format::PackedEvent last = capture->catalog_.last_event; last != 0)
    info.last_event = format::UnpackEvent(last).time;
  const engine::DiskUse use = engine::MeasureStore(*files, path);
  info.disk_bytes = use.all;
  info.journal_bytes = use.journal;
  return capture;
}

absl::Status Capture::Recover(const Files& files, const std::string& path, format::Micros now) {
  // In this order, since the database is never behind the start of the journal.
  DM_ASSIGN_OR_RETURN(journal::Segments segments,
                      journal::Segments::Pin(files, engine::JournalPath(path)));
  const auto pinned = std::make_shared<io::MemoryFileSystem>();
  DM_RETURN_IF_ERROR(storage::PinDatabase(*files, engine::DatabasePath(path), *pinned));
  DM_RETURN_IF_ERROR(segments.EndHere());
  if (!info_.open_in_process) {  // One may have started meanwhile.
    DM_ASSIGN_OR_RETURN(info_.open_in_process, files->LockHolder(path));
  }
  info_.crashed = !info_.open_in_process && !segments.index().segments.empty();

  constexpr uint64_t kMemoryBudget = 256 << 20;
  const engine::Budget budget(kMemoryBudget);
  engine::Data data;
  DM_ASSIGN_OR_RETURN(
      data.database, storage::Database::Open(pinned, engine::DatabasePath(path), budget.block_cache,
                                             storage::Use::kRead));
  DM_ASSIGN_OR_RETURN(const journal::Tail tail, engine::RecoverImage(segments, budget, now, data));
  std::mutex mutex;  // Nobody else has the image.
  cache::Frozen frozen = data.image->Freeze();
  DM_RETURN_IF_ERROR(cache::WriteBack(frozen, mutex, *data.image, *data.database));

  end_ = tail.end();
  database_ = std::move(data.database);
  catalog_ = std::move(frozen.catalog);
  info_.settings = data.image->catalog().settings();
  if (!info_.open_in_process) BuryOwners(catalog_, info_.settings, Whose::kLocal);
  return absl::OkStatus();
}

absl::Status Capture::Flush() {
  if (end_ == database_->position()) return absl::OkStatus();
  database_->Put(format::Family::kCatalog, format::kCatalogKey,
                 format::EncodeCatalog(catalog_).view());
  return database_->Flush(end_);
}

absl::StatusOr<std::shared_ptr<const Capture>> CaptureStore(const Files& files,
                                                            const std::string& path, Clock& clock) {
  DM_RETURN_IF_ERROR(engine::CheckStore(*files, path));
  return Capture::Take(files, path, clock);
}

}  // namespace dormouse::offline
