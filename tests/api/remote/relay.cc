#include "tests/api/remote/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "tests/support/testing.h"

namespace dormouse::test {

using remote::Descriptor;

Descriptor ConnectSocket(const std::string& path) {
  const remote::ShortPath way = Must(remote::ShortPath::To(path));
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  way.path.copy(name.sun_path, way.path.size());
  Descriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool ok = connect(connection.get(), reinterpret_cast<sockaddr*>(&name), sizeof name) == 0;
  return ok ? std::move(connection) : Descriptor();
}

struct Relay::Link {
  void Run(const std::atomic<bool>& muted) {
    std::array<pollfd, 2> ends{{{client.get(), POLLIN, 0}, {server.get(), POLLIN, 0}}};
    std::vector<char> bytes(1 << 16);
    while (poll(ends.data(), ends.size(), -1) > 0) {
      const size_t from = ends[0].revents != 0 ? 0 : 1;
      const ssize_t count = read(ends[from].fd, bytes.data(), bytes.size());
      if (count <= 0) break;
      if (from == 1 && muted) continue;
      if (send(ends[1 - from].fd, bytes.data(), count, MSG_NOSIGNAL) != count) break;
    }
    shutdown(client.get(), SHUT_RDWR);
    if (!one_side) shutdown(server.get(), SHUT_RDWR);
  }

  Descriptor client;
  Descriptor server;
  std::atomic<bool> one_side = false;
  std::thread thread;
};

Relay::Relay(const std::string& path, std::string server_path)
    : server_path_(std::move(server_path)),
      acceptor_(Must(remote::Acceptor::Bind({.path = path}))) {
  acceptor_->Start(/*most=*/1000, [this](int /*listener*/, int connection) {
    auto link = std::make_unique<Link>();
    link->client = Descriptor(connection);
    const std::lock_guard lock(mutex_);
    if (!down_) link->server = ConnectSocket(server_path_);
    if (link->server.get() < 0) return;
    fcntl(connection, F_SETFL, 0);
    link->thread = std::thread(&Link::Run, link.get(), std::cref(muted_));
    links_.push_back(std::move(link));
  });
}

Relay::~Relay() {
  acceptor_.reset();
  Cut();
}

void Relay::Cut(bool one_side) {
  const std::lock_guard lock(mutex_);
  for (const std::unique_ptr<Link>& link : links_) {
    link->one_side = one_side;
    shutdown(link->client.get(), SHUT_RDWR);
    link->thread.join();
    left_open_.push_back(std::move(link->server));
  }
  links_.clear();
  muted_ = false;
}

}  // namespace dormouse::test
