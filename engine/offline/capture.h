#ifndef DORMOUSE_ENGINE_OFFLINE_CAPTURE_H_
#define DORMOUSE_ENGINE_OFFLINE_CAPTURE_H_

#include <memory>
#include <optional>
#include <string>

#include "engine/admin/snapshot.h"
#include "engine/offline/offline.h"
#include "engine/store/recovery.h"

namespace dormouse::offline {

// A private opening of a store at one moment. It holds the store's files open in a file system in
// memory, and recovers there as Store::Open would, so all that recovery writes stays in memory.
class Capture {
 public:
  // Leaves checking the format to its caller.
  static absl::StatusOr<std::unique_ptr<Capture>> Take(const Files& files, const std::string& path,
                                                       Clock& clock);

  // It holds the whole store.
  const storage::Database& database() const { return *database_; }
  const format::CatalogT& catalog() const { return catalog_; }
  const admin::Snapshot& snapshot() const { return *snapshot_; }
  // As much of it as takes no reading of the database.
  const StoreInfo& info() const { return info_; }

  // Puts what the journal had into tables.
  absl::Status Flush();

 private:
  Capture() = default;
  absl::Status Recover(const Files& files, const std::string& path, format::Micros now);

  std::unique_ptr<storage::Database> database_;
  format::CatalogT catalog_;
  format::Position end_ = 0;
  std::optional<admin::Snapshot> snapshot_;
  StoreInfo info_;
};

// Ends the live owners of `catalog`, as of its last event.
enum class Whose : uint8_t { kLocal, kAll };
void BuryOwners(format::CatalogT& catalog, const StoreSettings& settings, Whose whose);

}  // namespace dormouse::offline

#endif  // DORMOUSE_ENGINE_OFFLINE_CAPTURE_H_
