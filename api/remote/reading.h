// A server's side of Read: each call has a Reader and a thread.

#ifndef DORMOUSE_API_REMOTE_READING_H_
#define DORMOUSE_API_REMOTE_READING_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "api/remote/transport/transport.h"

namespace dormouse::remote {

// Thread-safe.
class Readings {
 public:
  // `directory` is the store's, or empty.
  Readings(std::string directory, uint64_t most) : directory_(std::move(directory)), most_(most) {}
  // Waits for the threads. REQUIRES: every call has ended.
  ~Readings() = default;

  std::shared_ptr<Receiver> Accept(const std::shared_ptr<Pipe>& pipe);
  // Ends every call, and those that are yet to come.
  void Stop();

 private:
  class Reading;

  const std::string directory_;
  const uint64_t most_;
  std::mutex mutex_;
  std::vector<std::pair<std::shared_ptr<Reading>, std::jthread>> readings_;
  bool stopped_ = false;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_READING_H_
