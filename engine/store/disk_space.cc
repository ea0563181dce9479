#include "engine/store/disk_space.h"

#include <limits>
#include <utility>

#include "dormouse/errors.h"
#include "engine/journal/journal.h"
#include "engine/store/directory.h"

namespace dormouse::engine {
namespace {

constexpr uint64_t kReserveBytes = 4 << 20;
// For RocksDB's small files and our index.
constexpr uint64_t kMargin = 1 << 20;

// If the file system will not say, our writes find out.
uint64_t FreeBytes(io::FileSystem& files, const std::string& path) {
  return files.FreeBytes(path).value_or(std::numeric_limits<uint64_t>::max());
}

}  // namespace

DiskSpace::DiskSpace(io::FileSystem& files, std::string store)
    : files_(files), store_(std::move(store)) {
  const auto reserve = files_.Stat(ReservePath(store_));
  has_reserve_ = reserve.ok() && reserve->size == kReserveBytes;
}

bool DiskSpace::CanTake(uint64_t bytes) const {
  return !full() && owed_ + bytes + kMargin / 2 <= free_;
}

absl::Status DiskSpace::NoSpace() const {
  return MakeError(Error::kNoSpace, "the disk under " + store_ +
                                        " is full; saves resume by themselves when it has room");
}

absl::Status DiskSpace::CheckOwed() {
  Review();
  return FreeBytes(files_, store_) >= owed_ + kMargin / 2 ? absl::OkStatus() : NoSpace();
}

uint64_t DiskSpace::Review() {
  const std::lock_guard lock(mutex_);
  // Half, because what the journal takes will be owed to the database as well.
  const auto allowance = [this] {
    const uint64_t free = free_ = FreeBytes(files_, store_);
    const uint64_t needed = owed_ + kMargin;
    return free > needed ? (free - needed) / 2 : 0;
  };
  const uint64_t before = allowance();
  if (has_reserve_ && before >= journal::Journal::kSmallestSegment) return before;
  // Asking for twice the reserve keeps it from being taken and given up in turn.
  if (!has_reserve_ && before >= kReserveBytes && TakeReserve()) {
    full_ = false;
  } else {
    RunOut();
  }
  return allowance();
}

bool DiskSpace::TakeReserve() {
  const auto file = files_.Open(ReservePath(store_), io::OpenMode::kCreate);
  const absl::Status status = file.ok() ? (*file)->Allocate(kReserveBytes) : file.status();
  // Any other fault is no sign of a full disk, and the store can do without.
  has_reserve_ = ErrorOf(status) != Error::kNoSpace;
  return has_reserve_;
}

void DiskSpace::RunOut() {
  files_.Remove(ReservePath(store_)).IgnoreError();  // It may be gone already.
  has_reserve_ = false;
  full_ = true;
}

}  // namespace dormouse::engine
