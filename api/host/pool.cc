#include "api/host/pool.h"

#include <pthread.h>

#include <utility>

namespace dormouse::host {
namespace {

thread_local bool on_host_thread = false;

}  // namespace

bool OnHostThread() { return on_host_thread; }

void BecomeHostThread(const char* name) {
  on_host_thread = true;
  pthread_setname_np(pthread_self(), name);
}

void Pool::Start(uint64_t threads) {
  while (threads_.size() < threads) threads_.emplace_back(&Pool::Work, this);
}

void Pool::Flush() {
  if (added_.empty()) return;
  std::unique_lock lock(mutex_);
  for (Job& job : added_) jobs_.push_back(std::move(job));
  WakeOne(lock);
  added_.clear();
}

void Pool::Join() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Pool::Work() {
  BecomeHostThread("dormouse-step");
  std::unique_lock lock(mutex_);
  while (!ending_) {
    if (jobs_.empty()) {
      ++asleep_;
      wake_.wait(lock);
      --asleep_;
      waking_ = false;
      continue;
    }
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    WakeOne(lock);
    job();
    lock.lock();
  }
}

// Unlocks. Each thread wakes the next if jobs remain, so a few quick jobs wake few threads.
void Pool::WakeOne(std::unique_lock<std::mutex>& lock) {
  const bool wakes = !jobs_.empty() && asleep_ > 0 && !std::exchange(waking_, true);
  lock.unlock();
  if (wakes) wake_.notify_one();
}

}  // namespace dormouse::host
