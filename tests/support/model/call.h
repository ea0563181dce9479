#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_CALL_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_CALL_H_

#include <condition_variable>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "dormouse/backend.h"

namespace dormouse::test {

// Submits one command. The destructor waits for its answer.
class Call final : private Completion {
 public:
  // `on_ok` runs the moment that the store answers OK, on whichever thread does.
  Call(Backend& backend, Command command, Caller caller = Caller::kBlocking,
       std::function<void()> on_ok = {})
      : on_ok_(std::move(on_ok)), accepted_(backend.Submit(std::move(command), *this, caller)) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { Wait(); }

  bool accepted() const { return accepted_; }

  bool ready() {
    const std::lock_guard lock(mutex_);
    return outcome_.has_value();
  }

  const absl::StatusOr<Reply>& Wait() {
    std::unique_lock lock(mutex_);
    completed_.wait(lock, [this] { return outcome_.has_value(); });
    return *outcome_;
  }

 private:
  void Complete(absl::Status status, Reply&& reply) override {
    if (status.ok() && on_ok_) on_ok_();
    const std::lock_guard lock(mutex_);
    if (outcome_) std::abort();  // Completed twice.
    status.ok() ? outcome_.emplace(std::move(reply)) : outcome_.emplace(std::move(status));
    completed_.notify_one();
  }

  const std::function<void()> on_ok_;
  std::mutex mutex_;
  std::condition_variable completed_;
  std::optional<absl::StatusOr<Reply>> outcome_;
  const bool accepted_;  // Last, since Submit may complete the call.
};

// Submits a command whose reply is a T, and waits.
template <class T>
absl::StatusOr<T> Ask(Backend& backend, Command command) {
  Call call(backend, std::move(command));
  if (!call.Wait().ok()) return call.Wait().status();
  return std::get<T>(*call.Wait());
}

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_CALL_H_
