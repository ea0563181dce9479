#include "engine/io/file_system.h"

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"

namespace dormouse::io {

absl::StatusOr<std::string> ReadWholeFile(FileSystem& files, const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto file, files.Open(path, OpenMode::kRead));
  DM_ASSIGN_OR_RETURN(const uint64_t size, file->Size());
  std::string contents(size, '\0');
  DM_ASSIGN_OR_RETURN(const size_t count, file->Read(0, contents));
  contents.resize(count);
  return contents;
}

uint64_t BytesIn(FileSystem& files, const std::string& directory) {
  uint64_t bytes = 0;
  for (const std::string& name : files.List(directory).value_or(std::vector<std::string>())) {
    bytes += files.Stat((directory + "/").append(name)).value_or(PathInfo()).size;
  }
  return bytes;
}

absl::Status ReplaceFile(FileSystem& files, const std::string& directory, std::string_view name,
                         std::string_view contents) {
  const std::string path = absl::StrFormat("%s/%s", directory, name);
  const std::string temporary = path + ".tmp";
  DM_ASSIGN_OR_RETURN(const auto file, files.Open(temporary, OpenMode::kCreate));
  DM_RETURN_IF_ERROR(file->Write(0, contents));
  DM_RETURN_IF_ERROR(file->Sync());
  DM_RETURN_IF_ERROR(files.Rename(temporary, path));
  return files.SyncDirectory(directory);
}

}  // namespace dormouse::io
