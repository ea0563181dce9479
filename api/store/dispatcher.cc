#include "api/store/dispatcher.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "dormouse/errors.h"

namespace dormouse::internal {

absl::StatusOr<std::shared_ptr<Dispatcher>> Dispatcher::Create(bool polled) {
  const int descriptor = polled ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
  if (polled && descriptor < 0) {
    return MakeError(Error::kIoError, "eventfd: " + std::generic_category().message(errno));
  }
  return std::make_shared<Dispatcher>(descriptor);
}

Dispatcher::~Dispatcher() {
  if (polled()) close(descriptor_);
}

void Dispatcher::Post(Callback callback) {
  std::unique_lock lock(mutex_);
  if (stopped_) {
    lock.unlock();
    callback();
    return;
  }
  ready_.push_back(std::move(callback));
  if (ready_.size() > 1) return;  // Whoever runs callbacks has been told already.
  if (polled()) {
    eventfd_write(descriptor_, 1);
  } else if (thread_.joinable()) {
    posted_.notify_one();
  } else {
    thread_ = std::thread(&Dispatcher::Serve, shared_from_this());
  }
}

size_t Dispatcher::Poll() { return polled() ? RunReady() : 0; }

void Dispatcher::Stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  std::thread thread = std::move(thread_);
  lock.unlock();
  posted_.notify_one();
  if (thread.get_id() == std::this_thread::get_id()) {
    thread.detach();  // A callback is closing the store. The thread keeps this object alive.
  } else if (thread.joinable()) {
    thread.join();
  }
  RunReady();
}

size_t Dispatcher::RunReady() {
  const std::lock_guard running(running_);
  std::deque<Callback> batch;
  {
    const std::lock_guard lock(mutex_);
    batch.swap(ready_);
    eventfd_t ignored = 0;
    if (polled() && !batch.empty()) eventfd_read(descriptor_, &ignored);
  }
  const size_t count = batch.size();
  // Each is destroyed before the next runs, as it may hold a lock that the next one wants.
  for (; !batch.empty(); batch.pop_front()) batch.front()();
  return count;
}

void Dispatcher::Serve() {
  for (bool stopped = false; !stopped; RunReady()) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return stopped_ || !ready_.empty(); });
    stopped = stopped_;
  }
}

}  // namespace dormouse::internal
