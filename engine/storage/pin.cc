#include "engine/storage/pin.h"

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::storage {
namespace {

template <class Value>
absl::StatusOr<Value> OrNothing(absl::StatusOr<Value> value) {
  return ErrorOf(value.status()) == Error::kNotFound ? Value() : std::move(value);
}

}  // namespace

// Tables never change, each edit makes a new MANIFEST, and no file goes before CURRENT has stopped
// leading to it. So all that is needed has been opened if CURRENT is the same afterwards.
absl::Status PinDatabase(io::FileSystem& files, const std::string& directory,
                         io::MemoryFileSystem& pinned) {
  const std::string current_path = directory + "/CURRENT";
  std::map<std::string, std::unique_ptr<io::File>> opened;
  std::string current;
  DM_ASSIGN_OR_RETURN(std::string after, OrNothing(io::ReadWholeFile(files, current_path)));
  do {
    current = after;
    opened.clear();
    DM_ASSIGN_OR_RETURN(const std::vector<std::string> names, OrNothing(files.List(directory)));
    for (const std::string& name : names) {
      if (!name.ends_with(".sst") && !name.starts_with("MANIFEST-") && name != "IDENTITY") continue;
      const std::string path = (directory + "/").append(name);
      DM_ASSIGN_OR_RETURN(auto file, OrNothing(files.Open(path, io::OpenMode::kRead)));
      if (file != nullptr) opened[path] = std::move(file);
    }
    DM_ASSIGN_OR_RETURN(after, OrNothing(io::ReadWholeFile(files, current_path)));
  } while (after != current);

  DM_RETURN_IF_ERROR(pinned.MakeDirectory(directory));
  for (auto& [path, file] : opened) pinned.Adopt(path, std::move(file));
  return current.empty() ? absl::OkStatus()
                         : io::ReplaceFile(pinned, directory, "CURRENT", current);
}

}  // namespace dormouse::storage
