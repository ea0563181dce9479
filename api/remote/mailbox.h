#ifndef DORMOUSE_API_REMOTE_MAILBOX_H_
#define DORMOUSE_API_REMOTE_MAILBOX_H_

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "api/remote/transport/transport.h"

namespace dormouse::remote {

// Holds a few of a call's messages for a thread that may block. Thread-safe.
class Mailbox : public Receiver {
 public:
  bool OnMessage(std::string_view message) override {
    const std::lock_guard lock(mutex_);
    if (bytes_ >= kFull) return false;
    bytes_ += sizeof(std::string) + message.size();
    messages_.emplace_back(message);
    changed_.notify_all();
    return true;
  }

  void OnEnd(const absl::Status& status) override {
    const std::lock_guard lock(mutex_);
    end_ = status.ok() ? absl::UnavailableError("the call has ended") : status;
    changed_.notify_all();
  }

  // The next message of `pipe`, or why there is none.
  absl::StatusOr<std::string> Take(Pipe& pipe, absl::Duration patience = absl::InfiniteDuration()) {
    std::unique_lock lock(mutex_);
    const auto wait = absl::ToChronoNanoseconds(std::min(patience, absl::Hours(24 * 365)));
    changed_.wait_for(lock, wait, [this] { return !messages_.empty() || !end_.ok(); });
    if (messages_.empty()) return end_.ok() ? absl::DeadlineExceededError("timed out") : end_;
    std::string message = std::move(messages_.front());
    messages_.pop_front();
    if (std::exchange(bytes_, bytes_ - sizeof(std::string) - message.size()) >= kFull)
      pipe.Resume();
    return message;
  }

 private:
  static constexpr size_t kFull = 1 << 20;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> messages_;
  size_t bytes_ = 0;
  absl::Status end_;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_MAILBOX_H_
