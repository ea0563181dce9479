#ifndef DORMOUSE_TESTS_API_REMOTE_RELAY_H_
#define DORMOUSE_TESTS_API_REMOTE_RELAY_H_

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "api/remote/transport/acceptor.h"

namespace dormouse::test {

// Stands between clients and a server on Unix sockets, as a network that fails. Thread-safe.
class Relay {
 public:
  Relay(const std::string& path, std::string server_path);
  ~Relay();

  std::string address() const { return acceptor_->address().ToString(); }

  // What the server says is lost, until Cut.
  void Mute() { muted_ = true; }
  // Breaks every connection. With `one_side`, the server is not told.
  void Cut(bool one_side = false);
  // While it is down, it breaks each new connection.
  void SetDown(bool down) { down_ = down; }

 private:
  struct Link;

  const std::string server_path_;
  std::atomic<bool> muted_ = false;
  std::atomic<bool> down_ = false;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Link>> links_;
  std::vector<remote::Descriptor> left_open_;
  std::unique_ptr<remote::Acceptor> acceptor_;
};

// A blocking connection to a Unix socket, or -1.
remote::Descriptor ConnectSocket(const std::string& path);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_API_REMOTE_RELAY_H_
