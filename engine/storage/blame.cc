#include "engine/storage/blame.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "dormouse/errors.h"
#include "rocksdb/env.h"
#include "rocksdb/sst_file_reader.h"

namespace dormouse::storage {

absl::Status Blame::For(const rocksdb::Status& status) {
  // RocksDB looks for a missing table under LevelDB's name too, and reports that one.
  const std::string message = absl::StrReplaceAll(status.ToString(), {{".ldb", ".sst"}});
  if (message.find(".sst") != std::string::npos) {
    return MakeError(Error::kCorrupt, absl::StrFormat("%s is damaged: %s", directory_, message));
  }
  const std::lock_guard lock(mutex_);
  if (absl::Now() >= stale_at_) {
    suspects_ = FindSuspects();
    stale_at_ = absl::Now() + absl::Seconds(10);
  }
  return MakeError(Error::kCorrupt,
                   absl::StrFormat("%s is damaged, in %s: %s", directory_, suspects_, message));
}

std::string Blame::FindSuspects() const {
  std::vector<std::string> names;
  env_.GetChildren(directory_, &names).PermitUncheckedError();
  std::ranges::sort(names);
  rocksdb::Options options;
  options.env = &env_;
  std::vector<std::string> tables;
  std::vector<std::string> lists{"CURRENT"};
  for (const std::string& name : names) {
    if (name.starts_with("MANIFEST-")) lists.push_back(name);
    if (name.ends_with(".sst") &&
        !rocksdb::SstFileReader(options).Open(directory_ + "/" + name).ok())
      tables.push_back(name);
  }
  // A table that was still being written does not open either, so the lists stay under suspicion.
  tables.insert(tables.end(), lists.begin(), lists.end());
  return absl::StrJoin(tables, " or ");
}

}  // namespace dormouse::storage
