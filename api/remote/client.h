// The back end of Store::Connect. It keeps each call until its answer has come, on one stream at a
// time. After a break it opens another, rejoins, and sends again in the first order.

#ifndef DORMOUSE_API_REMOTE_CLIENT_H_
#define DORMOUSE_API_REMOTE_CLIENT_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "api/remote/holdings.h"
#include "api/remote/transport/transport.h"

namespace dormouse::remote {

// How long a store's server may leave a ping unanswered.
inline constexpr absl::Duration kServerPatience = absl::Seconds(20);

class Client final : public Backend, private Receiver {
 public:
  static absl::StatusOr<std::unique_ptr<Client>> Connect(const std::string& address,
                                                         const ConnectOptions& options);
  ~Client() override { Close().IgnoreError(); }

  bool Submit(Command&& command, Completion& completion, Caller caller) override;
  absl::Status Close() override { return Close(/*unregister=*/true); }
  absl::Status Close(bool unregister);

 private:
  enum class Phase : uint8_t { kLost, kDialing, kRejoining, kReady };

  struct Call {
    Command command;
    Completion* completion;  // Null if the call is our own.
    absl::Duration made;
    bool patient;  // It is sent again while the answer is `busy`.
    absl::Duration wait_ends{};
    size_t weight = 0;
    bool sent = false;      // On this stream, and not answered.
    bool in_doubt = false;  // An earlier stream may have given it effect.
  };
  using Calls = std::map<uint64_t, Call>;  // By tag.

  // Holds the mutex, and completes the calls that have failed once it has let go.
  class Turn;

  Client(std::string address, const ConnectOptions& options, std::unique_ptr<Dialer> dialer);

  bool OnMessage(std::string_view message) override;
  void OnEnd(const absl::Status& status) override;
  void OnGreeting(uint64_t max_request_bytes);
  void OnAnswer(uint64_t tag, absl::Status status, Reply&& reply);

  // Redials, renews, retries and gives up.
  void Keep();
  absl::Duration KeepLost(Turn& turn);
  absl::Duration KeepReady(Turn& turn);

  void Add(Turn& turn, Command&& command, Completion* completion, bool patient);
  void Send(Turn& turn, Calls::iterator call);
  void SendAgain(Turn& turn, Calls::iterator call);
  void BecomeReady(Turn& turn);
  void Break(absl::Status why);
  Calls::node_type Remove(Calls::iterator call, const absl::Status& status, const Reply& reply,
                          absl::Duration now);
  void Fail(Turn& turn, Calls::iterator call, absl::Status status);

  const std::string address_;
  const std::string name_ = InstanceId::Random().ToString();
  const absl::Duration busy_timeout_;
  std::unique_ptr<Dialer> dialer_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::kLost;
  std::shared_ptr<Pipe> pipe_;
  uint64_t max_request_bytes_ = 0;
  absl::Status trouble_;  // Why it is not ready.
  absl::Duration lost_at_;
  absl::Duration redial_at_ = -absl::InfiniteDuration();
  size_t rejoining_ = 0;

  Calls calls_;
  uint64_t next_tag_ = 1;
  size_t weight_ = 0;
  std::deque<uint64_t> saves_;  // The tags of all that are unanswered, and perhaps of others.
  std::vector<uint64_t> retries_;
  absl::Duration retry_at_;
  Holdings holdings_;

  bool closing_ = false;
  bool stopped_ = false;
  absl::Status failure_at_close_;
  std::mutex close_mutex_;
  std::thread keeper_;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_CLIENT_H_
