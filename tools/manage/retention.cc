#include "tools/manage/retention.h"

#include <sys/stat.h>
#include <unistd.h>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "dormouse/store.h"

namespace dormouse::manage {
namespace {

absl::StatusOr<bool> HasLetterDeadBefore(const Reader& reader, absl::Time time) {
  Paging paging{.limit = 16};
  do {
    DM_ASSIGN_OR_RETURN(const DeadLetterListing page, reader.DeadLetters(paging));
    for (const DeadLetter& letter : page.messages) {
      if (letter.died < time) return true;
      if (letter.arrived >= time) return false;  // As did all that follow.
    }
    paging.cursor = page.cursor;
  } while (!paging.cursor.empty());
  return false;
}

}  // namespace

absl::StatusOr<bool> HasOutlived(const Reader& reader, absl::Duration retention) {
  if (retention == absl::InfiniteDuration()) return false;
  const TimeRange old{.until = reader.info().now - retention};
  for (const Filter& filter : {Filter{.status = ExecutionStatus::kClosed, .updated = old},
                               Filter{.status = ExecutionStatus::kFaulted, .updated = old},
                               Filter{.status = ExecutionStatus::kCanceled, .updated = old},
                               Filter{.initialized = false, .locked = false, .updated = old}}) {
    DM_ASSIGN_OR_RETURN(const Listing found, reader.List(filter, {.limit = 1}));
    if (!found.instances.empty()) return true;
  }
  return HasLetterDeadBefore(reader, *old.until);
}

absl::Status PurgeAsGuest(const Configured& store, absl::Duration retention) {
  if (struct stat info{}; stat(store.path.c_str(), &info) == 0 && info.st_uid != geteuid()) {
    return MakeError(Error::kInvalid, "retention needs us to run as the owner of " + store.path);
  }
  Options options = store.options;
  // Or the store would go by the one that it keeps, which may be shorter than the file's.
  options.settings = {.retention = store.options.settings.retention};
  options.create_if_missing = false;
  options.guest = true;
  DM_ASSIGN_OR_RETURN(Store opened, Store::Open(store.path, options));
  DM_RETURN_IF_ERROR(opened.Purge(OneTurn(retention)).status());
  return opened.Close();
}

}  // namespace dormouse::manage
