#include "tests/support/faults/store_files.h"

#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

std::string Within(std::string directory, const std::string& name) {
  return directory.append("/").append(name);
}

}  // namespace

Files ReadAll(io::FileSystem& disk, const std::string& directory) {
  Files files;
  for (const std::string& name : Must(disk.List(directory))) {
    const std::string path = Within(directory, name);
    if (Must(disk.Stat(path)).is_directory) {
      files.merge(ReadAll(disk, path));
    } else {
      files[path] = Must(io::ReadWholeFile(disk, path));
    }
  }
  return files;
}

void CopyTree(io::FileSystem& source, const std::string& from, io::FileSystem& target,
              const std::string& to) {
  Must(target.MakeDirectory(to));
  for (const std::string& name : Must(source.List(from))) {
    const std::string path = Within(from, name);
    if (Must(source.Stat(path)).is_directory) {
      CopyTree(source, path, target, Within(to, name));
    } else {
      const auto copy = Must(target.Open(Within(to, name), io::OpenMode::kCreate));
      Must(copy->Write(0, Must(io::ReadWholeFile(source, path))));
    }
  }
}

}  // namespace dormouse::test
