#include "api/remote/transport/acceptor.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::remote {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kOn = 1;

ino_t InodeOf(int descriptor) {
  struct stat facts{};
  return fstat(descriptor, &facts) == 0 ? facts.st_ino : 0;
}

ino_t InodeOf(const std::string& path) {
  struct stat facts{};
  return lstat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Acceptor>> Acceptor::Bind(Address address) {
  std::unique_ptr<Acceptor> acceptor(new Acceptor(std::move(address)));
  DM_RETURN_IF_ERROR(acceptor->address_.on_tcp() ? acceptor->BindPort() : acceptor->BindPath());
  acceptor->stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  if (acceptor->stop_.get() < 0 || listen(acceptor->socket_.get(), SOMAXCONN) != 0) {
    return SystemError("cannot listen at " + acceptor->address_.ToString());
  }
  return acceptor;
}

absl::Status Acceptor::BindPath() {
  const std::string failure = "cannot listen at " + address_.ToString();
  DM_ASSIGN_OR_RETURN(const ShortPath way, ShortPath::To(address_.path));
  sockaddr_un name{.sun_family = AF_UNIX, .sun_path = {}};
  way.path.copy(name.sun_path, way.path.size());
  const auto* const generic = reinterpret_cast<const sockaddr*>(&name);

  if (struct stat found{}; lstat(way.path.c_str(), &found) == 0) {
    if (!S_ISSOCK(found.st_mode)) {
      return MakeError(Error::kInvalid, address_.path + " exists, and is not a socket");
    }
    const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
    if (connect(probe.get(), generic, sizeof name) != 0 && errno == ECONNREFUSED) {
      unlink(way.path.c_str());
    }
  }
  socket_ = Descriptor(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0));
  // Linux makes the file with the socket's own mode.
  if (socket_.get() < 0 || fchmod(socket_.get(), S_IRUSR | S_IWUSR) != 0 ||
      bind(socket_.get(), generic, sizeof name) != 0) {
    return SystemError(failure);
  }
  file_ = InodeOf(address_.path);
  return absl::OkStatus();
}

absl::Status Acceptor::BindPort() {
  const std::string failure = "cannot listen at " + address_.ToString();
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address_.host_to_resolve().c_str(),
                                    std::to_string(address_.port).c_str(), &hints, &found)) {
    return MakeError(Error::kIoError, failure + ": " + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);
  socket_ = Descriptor(socket(found->ai_family, SOCK_STREAM | kSocketFlags, 0));
  sockaddr_in6 bound{};  // Both families have their port in the same place.
  socklen_t size = sizeof bound;
  if (socket_.get() < 0 ||
      setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn) != 0 ||
      bind(socket_.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
    return SystemError(failure);
  }
  address_.port = ntohs(bound.sin6_port);
  return absl::OkStatus();
}

Acceptor::~Acceptor() {
  if (thread_.joinable()) {
    eventfd_write(stop_.get(), 1);
    thread_.join();
  }
  if (file_ != 0 && InodeOf(address_.path) == file_) unlink(address_.path.c_str());
}

void Acceptor::Start(uint64_t most, std::function<void(int, int)> take) {
  thread_ = std::thread([this, most, give = std::move(take)] {
    pthread_setname_np(pthread_self(), "dormouse-accept");
    std::array<pollfd, 2> watched{{{stop_.get(), POLLIN, 0}, {socket_.get(), POLLIN, 0}}};
    while (poll(watched.data(), watched.size(), -1) < 0 || watched[0].revents == 0) {
      Descriptor connection(accept4(socket_.get(), nullptr, nullptr, kSocketFlags));
      if (connection.get() < 0) {
        poll(watched.data(), 1, /*timeout=*/10);  // There may be no descriptor to spare.
      } else if (Admit(connection.get(), most)) {
        give(socket_.get(), connection.Release());
      }
    }
  });
}

bool Acceptor::Admit(int connection, uint64_t most) {
  if (address_.on_tcp()) setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  if (connections_.size() >= most) {
    std::erase_if(connections_,
                  [](const auto& open) { return InodeOf(open.first) != open.second; });
  }
  if (connections_.size() >= most) return false;
  connections_[connection] = InodeOf(connection);
  return true;
}

}  // namespace dormouse::remote
