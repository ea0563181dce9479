// What dormouse/admin.h declares, with the seams that tests need.

#ifndef DORMOUSE_ENGINE_OFFLINE_OFFLINE_H_
#define DORMOUSE_ENGINE_OFFLINE_OFFLINE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "engine/io/file_system.h"

namespace dormouse::offline {

class Capture;
using Files = std::shared_ptr<io::FileSystem>;

// One moment of a store, for the next two.
absl::StatusOr<std::shared_ptr<const Capture>> CaptureStore(const Files& files,
                                                            const std::string& path, Clock& clock);
absl::StatusOr<std::unique_ptr<Reader>> ReaderOf(std::shared_ptr<const Capture> capture);
absl::StatusOr<Verification> Verify(const Capture& capture, const Progress& progress = {});

absl::StatusOr<Verification> Verify(const Files& files, const std::string& path, Clock& clock,
                                    const Progress& progress = {});

// It sorts in runs of `memory_bytes`.
absl::StatusOr<std::unique_ptr<Loader>> CreateLoader(const Files& files, const std::string& path,
                                                     const StoreSettings& settings,
                                                     size_t memory_bytes = 64 << 20);

absl::StatusOr<Salvage> Repair(const Files& files, const std::string& path, const std::string& to,
                               Clock& clock, const std::function<void(const Loss&)>& on_loss,
                               const Progress& progress = {});

absl::StatusOr<BackupInfo> Backup(const Files& files, const std::string& path,
                                  const std::string& directory, const BackupOptions& options = {});
absl::StatusOr<BackupInfo> Restore(const Files& files, const std::string& directory,
                                   const std::string& path, std::optional<uint64_t> number = {},
                                   const Progress& progress = {});

absl::Status Compact(const Files& files, const std::string& path);

}  // namespace dormouse::offline

#endif  // DORMOUSE_ENGINE_OFFLINE_OFFLINE_H_
