#ifndef DORMOUSE_ENGINE_STORE_HEALTH_H_
#define DORMOUSE_ENGINE_STORE_HEALTH_H_

#include <atomic>
#include <mutex>

#include "absl/status/status.h"
#include "engine/store/worker.h"

namespace dormouse::engine {

// Latches the first failure after which memory can no longer be trusted to match the disk.
// Thread-safe.
class Health {
 public:
  explicit Health(Signal& on_failure) : on_failure_(on_failure) {}

  // Does nothing if `status` is OK.
  void Report(const absl::Status& status) {
    if (status.ok()) return;
    const std::lock_guard lock(mutex_);
    failure_.Update(status);
    failed_ = true;
    on_failure_.Raise();
  }

  bool failed() const { return failed_; }
  absl::Status failure() const {
    const std::lock_guard lock(mutex_);
    return failure_;
  }

 private:
  Signal& on_failure_;
  mutable std::mutex mutex_;
  absl::Status failure_;
  std::atomic<bool> failed_ = false;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_HEALTH_H_
