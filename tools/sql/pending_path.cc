#include "tools/sql/pending_path.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::sql {
namespace {

namespace fs = std::filesystem;

absl::Status IsTaken(const std::string& path) {
  return MakeError(Error::kAlreadyExists, path + " exists already, and is left as it is");
}

absl::Status Cannot(std::string_view verb, const std::string& path, int number = errno) {
  return MakeError(
      number == ENOSPC || number == EDQUOT ? Error::kNoSpace : Error::kIoError,
      absl::StrFormat("cannot %s %s: %s", verb, path, std::generic_category().message(number)));
}

absl::Status Sync(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return Cannot("open", path);
  absl::Status status = fsync(descriptor) == 0 ? absl::OkStatus() : Cannot("sync", path);
  close(descriptor);
  return status;
}

bool RenameFileIfFree(const char* from, const char* to) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
  return errno == EINVAL && link(from, to) == 0 && unlink(from) == 0;  // As NFS needs.
}

}  // namespace

absl::StatusOr<std::unique_ptr<PendingPath>> PendingPath::Create(std::string path, Kind kind) {
  if (path.empty()) return MakeError(Error::kInvalid, "the path of the output is empty");
  while (kind == Kind::kDirectory && path.size() > 1 && path.ends_with('/')) path.pop_back();
  std::error_code error;
  const fs::file_status found = fs::symlink_status(path, error);
  if (fs::exists(found) &&
      (kind == Kind::kFile || !fs::is_directory(found) || !fs::is_empty(path, error))) {
    return IsTaken(path);
  }
  std::string temporary = path + ".partial-XXXXXX";
  if (kind == Kind::kDirectory) {
    if (mkdtemp(temporary.data()) == nullptr) return Cannot("create", path);
  } else {
    const int descriptor = mkostemp(temporary.data(), O_CLOEXEC);
    if (descriptor < 0) return Cannot("create", path);
    close(descriptor);
  }
  return std::unique_ptr<PendingPath>(new PendingPath(std::move(path), std::move(temporary), kind));
}

PendingPath::PendingPath(std::string path, std::string temporary, Kind kind)
    : path_(std::move(path)), temporary_(std::move(temporary)), kind_(kind) {}

PendingPath::~PendingPath() {
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove_all(temporary_, ignored);
}

absl::Status PendingPath::Publish() {
  if (kind_ == Kind::kDirectory) {
    std::error_code error;
    for (fs::directory_iterator file(temporary_, error); file != end(file); file.increment(error)) {
      DM_RETURN_IF_ERROR(Sync(file->path()));
    }
    if (error) return Cannot("list", temporary_, error.value());
  }
  DM_RETURN_IF_ERROR(Sync(temporary_));
  // A directory can replace only an empty one.
  if (kind_ == Kind::kDirectory ? rename(temporary_.c_str(), path_.c_str()) != 0
                                : !RenameFileIfFree(temporary_.c_str(), path_.c_str())) {
    return errno == EEXIST || errno == ENOTEMPTY ? IsTaken(path_) : Cannot("create", path_);
  }
  temporary_.clear();
  return Sync(fs::path(path_).replace_filename("."));
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  const int descriptor = open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (descriptor >= 0) file_ = fdopen(descriptor, "a");
  if (file_ == nullptr) status_ = Cannot("create", path_);
  if (file_ == nullptr && descriptor >= 0) close(descriptor);
}

const absl::Status& OutputFile::Write(std::string_view text) {
  if (status_.ok() && std::fwrite(text.data(), 1, text.size(), file_) != text.size()) {
    status_ = Cannot("write", path_);
  }
  return status_;
}

const absl::Status& OutputFile::Close() {
  if (file_ != nullptr && std::fclose(std::exchange(file_, nullptr)) != 0) {
    status_.Update(Cannot("write", path_));
  }
  return status_;
}

}  // namespace dormouse::sql
