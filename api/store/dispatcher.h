#ifndef DORMOUSE_API_STORE_DISPATCHER_H_
#define DORMOUSE_API_STORE_DISPATCHER_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"

namespace dormouse::internal {

// Runs users' callbacks away from the back end's threads, so that a slow one delays no sync and
// any of them may call the store. Thread-safe.
class Dispatcher : public std::enable_shared_from_this<Dispatcher> {
 public:
  using Callback = absl::AnyInvocable<void()>;

  // If `polled`, callbacks wait for Poll. Otherwise the first one starts a thread.
  static absl::StatusOr<std::shared_ptr<Dispatcher>> Create(bool polled);

  explicit Dispatcher(int descriptor) : descriptor_(descriptor) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher();

  void Post(Callback callback);
  size_t Poll();
  // -1 unless polled.
  int descriptor() const { return descriptor_; }

  // Runs what is left. From then on, Post runs its callback at once. A callback may call this.
  void Stop();

 private:
  bool polled() const { return descriptor_ >= 0; }
  size_t RunReady();
  void Serve();

  const int descriptor_;
  // Held while callbacks run, which keeps them one at a time whoever polls.
  std::recursive_mutex running_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Callback> ready_;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace dormouse::internal

#endif  // DORMOUSE_API_STORE_DISPATCHER_H_
