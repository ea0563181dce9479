#ifndef DORMOUSE_TOOLS_WORKLOAD_COMMIT_QUEUE_H_
#define DORMOUSE_TOOLS_WORKLOAD_COMMIT_QUEUE_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "dormouse/status_macros.h"
#include "dormouse/store.h"

namespace dormouse::workload {

// One thread's saves on their way to the disk, oldest first.
class CommitQueue {
 public:
  // Starts a save of `make_changes()`. If the store is overloaded, makes them again and blocks.
  absl::Status SaveAsync(Lock& lock, const auto& make_changes) {
    Commit commit = lock.SaveAsync(make_changes());
    if (commit.ready() && ErrorOf(commit.Wait()) == Error::kBusy) {
      ++busy_saves_;
      return Save(lock, make_changes());
    }
    commits_.emplace_back(std::move(commit));
    return absl::OkStatus();
  }

  absl::Status Save(Lock& lock, Changes changes) {
    DM_RETURN_IF_ERROR(lock.Save(std::move(changes)));
    commits_.emplace_back(std::nullopt);
    return absl::OkStatus();
  }

  // Waits for the first `saves` saves. Returns how many, from the first, are acknowledged.
  absl::StatusOr<uint64_t> Await(uint64_t saves) {
    for (; !commits_.empty(); commits_.pop_front(), ++acknowledged_) {
      std::optional<Commit>& oldest = commits_.front();
      if (!oldest) continue;
      if (acknowledged_ >= saves && !oldest->ready()) break;
      DM_RETURN_IF_ERROR(oldest->Wait());
    }
    return acknowledged_;
  }

  uint64_t busy_saves() const { return busy_saves_; }

 private:
  std::deque<std::optional<Commit>> commits_;  // None for a save that blocked.
  uint64_t acknowledged_ = 0;
  uint64_t busy_saves_ = 0;
};

}  // namespace dormouse::workload

#endif  // DORMOUSE_TOOLS_WORKLOAD_COMMIT_QUEUE_H_
