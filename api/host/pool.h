// The threads that run handlers.

#ifndef DORMOUSE_API_HOST_POOL_H_
#define DORMOUSE_API_HOST_POOL_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/any_invocable.h"

namespace dormouse::host {

// Whether this thread is one of some host's, and so must not wait for a host.
bool OnHostThread();
void BecomeHostThread(const char* name);

// For one thread to use.
class Pool {
 public:
  using Job = absl::AnyInvocable<void()>;

  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() { Join(); }

  // Throws std::system_error if a thread cannot be started.
  void Start(uint64_t threads);
  // Jobs start in order, once Flush has handed them over together.
  void Add(Job job) { added_.push_back(std::move(job)); }
  void Flush();
  // REQUIRES: every job has been started.
  void Join();

 private:
  void Work();
  void WakeOne(std::unique_lock<std::mutex>& lock);

  std::vector<Job> added_;
  std::vector<std::thread> threads_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Job> jobs_;
  uint64_t asleep_ = 0;
  bool waking_ = false;
  bool ending_ = false;
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_POOL_H_
