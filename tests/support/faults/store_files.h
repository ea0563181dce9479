// Whole directories of files, on a disk of any kind. These throw if the disk fails.

#ifndef DORMOUSE_TESTS_SUPPORT_FAULTS_STORE_FILES_H_
#define DORMOUSE_TESTS_SUPPORT_FAULTS_STORE_FILES_H_

#include <map>
#include <string>

#include "engine/io/file_system.h"

namespace dormouse::test {

// Where tests keep a store and its backups on a simulated disk.
inline constexpr const char* kStorePath = "/store";
inline constexpr const char* kBackupsPath = "/backups";

// The contents of each, by path.
using Files = std::map<std::string, std::string>;

Files ReadAll(io::FileSystem& disk, const std::string& directory = kStorePath);

// Makes the directory `to` on `target`, and syncs nothing.
void CopyTree(io::FileSystem& source, const std::string& from, io::FileSystem& target,
              const std::string& to);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_FAULTS_STORE_FILES_H_
