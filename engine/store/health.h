#ifndef DORMOUSE_ENGINE_STORE_HEALTH_H_
#define DORMOUSE_ENGINE_STORE_HEALTH_H_

#include <atomic>
#include <mutex>

#include "absl/status/status.h"
#include "engine/store/worker.h"

namespace dormouse::engine {

// A status that is set once. Thread-safe, and cheap to look at while it is OK.
class Latch {
 public:
  // Does nothing if `status` is OK.
  void Set(const absl::Status& status) {
    if (status.ok()) return;
    const std::lock_guard lock(mutex_);
    status_.Update(status);
    set_ = true;
  }

  bool is_set() const { return set_; }
  absl::Status status() const {
    if (!set_) return absl::OkStatus();
    const std::lock_guard lock(mutex_);
    return status_;
  }

 private:
  mutable std::mutex mutex_;
  absl::Status status_;
  std::atomic<bool> set_ = false;
};

// Thread-safe.
class Health {
 public:
  explicit Health(Signal& on_failure) : on_failure_(on_failure) {}

  // For a failure after which memory can no longer be trusted to match the disk. Does nothing if
  // `status` is OK.
  void Report(const absl::Status& status) {
    if (status.ok()) return;
    failure_.Set(status);
    on_failure_.Raise();
  }
  bool failed() const { return failure_.is_set(); }
  absl::Status failure() const { return failure_.status(); }

  // Once set, what calls that would wait or work for long are told instead.
  Latch& closing() { return closing_; }

 private:
  Signal& on_failure_;
  Latch failure_;
  Latch closing_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_HEALTH_H_
