#ifndef DORMOUSE_TESTS_API_REMOTE_FIXTURE_H_
#define DORMOUSE_TESTS_API_REMOTE_FIXTURE_H_

#include <memory>
#include <optional>
#include <string>

#include "dormouse/remote.h"
#include "tests/api/store/watching.h"

namespace dormouse::test {

inline constexpr InstanceId kFirst{0, 1};
inline constexpr InstanceId kSecond{0, 2};
inline constexpr const char* kToken = "a-token-for-these-tests";

// A store with a manual clock, served at its socket.
class Served : public ::testing::Test {
 protected:
  void Serve(const ServerOptions& options = {}) {
    server_.reset();
    server_ = Must(Server::Start(store_, options));
  }
  // Closes the store too.
  void Restart() {
    server_.reset();
    EXPECT_OK(store_.Close());
    store_ = Must(Store::Open(path_, {.clock = clock_}));
    Serve();
  }

  static absl::StatusOr<Store> Connect(const std::string& address, Credentials credentials = {}) {
    return Store::Connect(address, {.credentials = std::move(credentials),
                                    .connect_timeout = kLongWait,
                                    .busy_timeout = kLongWait});
  }
  Store Connect() { return Must(Connect(server_->address())); }

  static Owner Register(Store& store, const std::string& machine = "far") {
    return Must(store.Register({.machine = machine, .types = {"order"}, .auto_renew = false}));
  }
  static Lock Hold(Owner& owner, InstanceId id, const Bytes& state = "first") {
    Lock lock = Must(owner.Create(id, "order")).lock;
    EXPECT_OK(lock.Save({.state = state}));
    return lock;
  }
  Instance Get(InstanceId id) { return Must(store_.Get(id)); }

  const ScratchDirectory scratch_;
  const std::string path_ = scratch_ / "store";
  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>(kStart);
  Store store_ = Must(Store::Open(path_, {.clock = clock_}));
  std::optional<Server> server_ = Must(Server::Start(store_));
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_API_REMOTE_FIXTURE_H_
