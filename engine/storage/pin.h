#ifndef DORMOUSE_ENGINE_STORAGE_PIN_H_
#define DORMOUSE_ENGINE_STORAGE_PIN_H_

#include <string>

#include "absl/status/status.h"
#include "engine/io/file_system.h"
#include "engine/io/memory_file_system.h"

namespace dormouse::storage {

// Gives `pinned` the database in `directory` as of one flush or compaction, though a writer goes
// on. It can then be opened there, and no file in `files` changes. What is missing stays missing.
absl::Status PinDatabase(io::FileSystem& files, const std::string& directory,
                         io::MemoryFileSystem& pinned);

}  // namespace dormouse::storage

#endif  // DORMOUSE_ENGINE_STORAGE_PIN_H_
