// A directory of backups holds any number, which share the files that they have in common.

#ifndef DORMOUSE_BACKUP_H_
#define DORMOUSE_BACKUP_H_

#include <cstdint>
#include <optional>

#include "absl/time/time.h"

namespace dormouse {

struct BackupOptions {
  // Once the new backup is durable, removes all but the latest so many. At least 1.
  std::optional<uint64_t> keep{};

  static void Fields(auto& self, auto&& visit) { visit("keep", self.keep); }
};

struct BackupInfo {
  uint64_t number = 0;  // They rise, within a directory.
  absl::Time taken{};   // To the second.
  uint64_t bytes = 0;   // Of its files, shared or not.

  static void Fields(auto& self, auto&& visit) {
    visit("number", self.number);
    visit("taken", self.taken);
    visit("bytes", self.bytes);
  }
};

}  // namespace dormouse

#endif  // DORMOUSE_BACKUP_H_
