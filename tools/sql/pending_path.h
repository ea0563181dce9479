#ifndef DORMOUSE_TOOLS_SQL_PENDING_PATH_H_
#define DORMOUSE_TOOLS_SQL_PENDING_PATH_H_

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace dormouse::sql {

// A new file or directory, private to the user, that has a temporary name until it is whole.
class PendingPath {
 public:
  enum class Kind : uint8_t { kFile, kDirectory };

  // Refuses `already_exists` if anything but an empty directory for a kDirectory is at `path`.
  static absl::StatusOr<std::unique_ptr<PendingPath>> Create(std::string path, Kind kind);

  PendingPath(const PendingPath&) = delete;
  PendingPath& operator=(const PendingPath&) = delete;
  // Removes it, unless it has been published.
  ~PendingPath();

  const std::string& temporary() const { return temporary_; }

  // Syncs it and any files in it, and gives it its name, which it never takes from another.
  absl::Status Publish();

 private:
  PendingPath(std::string path, std::string temporary, Kind kind);

  const std::string path_;
  std::string temporary_;
  const Kind kind_;
};

// Appends to a file, which it makes private to the user if it is new. After a failure it ignores
// what it is given.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() { Close().IgnoreError(); }

  // Both return the first failure.
  const absl::Status& Write(std::string_view text);
  const absl::Status& Close();

 private:
  const std::string path_;
  std::FILE* file_ = nullptr;
  absl::Status status_;
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_PENDING_PATH_H_
