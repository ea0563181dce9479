// Hosts that hand instances and requests to each other.

#include <future>
#include <stdexcept>

#include "dormouse/peers.h"
#include "tests/api/remote/fixture.h"
#include "tests/api/remote/relay.h"

namespace dormouse::test {
namespace {

struct Hooks {
  std::atomic<int> held = 0;  // Steps that have begun to wait for `go`.
  std::atomic<bool> go = false;
};

// Its state and its reply are its requests, each with the machine that ran it.
class Log final : public Workflow {
 public:
  explicit Log(Hooks* hooks) : hooks_(hooks) {}
  Bytes Save() const override { return text_; }
  void Restore(const Bytes& state) override { text_ = state.view(); }
  void OnRequest(Context& context, const Bytes& request) override {
    if (request == "throw") throw std::runtime_error("out of tea");
    if (request == "pin") context.SetAffinity(context.machine());
    if (request == "hold") {
      ++hooks_->held;
      EXPECT_TRUE(Eventually([this] { return hooks_->go.load(); }));
    }
    text_ += std::string(request.view()) + '@' + context.machine() + ' ';
    context.Reply(text_);
  }

 private:
  Hooks* hooks_;
  std::string text_;
};

// Counts the errands of real Peers.
class CountedPeers final : public Peers {
 public:
  CountedPeers(const PeerOptions& options, std::atomic<int>& runs)
      : real_(Must(ListenForPeers(options))), runs_(runs) {}
  const std::string& address() const override { return real_->address(); }
  absl::Status Serve(Handler handler) override { return real_->Serve(std::move(handler)); }
  void Send(const std::string& to, Errand errand, const Request& request,
            Host::Callback done) override {
    runs_ += errand == Errand::kRun ? 1 : 0;
    real_->Send(to, errand, request, std::move(done));
  }
  void Stop() override { real_->Stop(); }

 private:
  const std::shared_ptr<Peers> real_;
  std::atomic<int>& runs_;
};

class Farming : public Served {
 protected:
  using Answer = std::future<absl::StatusOr<Bytes>>;

  Host Start(const std::string& machine, PeerOptions peers = {},
             absl::Duration timeout = kLongWait) {
    if (peers.address.empty()) peers.address = "grpc://127.0.0.1:0";
    if (peers.credentials.token.empty()) peers.credentials.token = kToken;
    peers.patience = kLongWait;
    return Must(Host::Start(client_, {{"log", Factory<Log>(&hooks_)}},
                            {.machine = machine,
                             .peers = std::make_shared<CountedPeers>(peers, forwarded_),
                             .timeout = timeout,
                             .clock = clock_}));
  }

  static Answer Begin(Host& host, const std::string& payload, const std::string& id = "") {
    std::promise<absl::StatusOr<Bytes>> promise;
    Answer answer = promise.get_future();
    Must(host.CallAsync({.key = "k", .type = "log", .payload = payload, .request_id = id},
                        [told = std::move(promise)](absl::StatusOr<Bytes> reply) mutable {
                          told.set_value(std::move(reply));
                        }));
    return answer;
  }
  static std::string Text(Answer answer) { return std::string(Must(answer.get()).view()); }
  static std::string Say(Host& host, const std::string& payload, const std::string& id = "") {
    return Text(Begin(host, payload, id));
  }

  Hooks hooks_;
  std::atomic<int> forwarded_ = 0;
  Store client_ = Connect();
  Host a_ = Start("a");
  Host b_ = Start("b");
};

TEST_F(Farming, AnIdleInstanceFollowsItsRequests) {
  EXPECT_EQ(Say(a_, "1", "first"), "1@a ");
  EXPECT_EQ(Say(b_, "2"), "1@a 2@b ");
  EXPECT_EQ(Say(a_, "3"), "1@a 2@b 3@a ");
  EXPECT_EQ(Say(b_, "1", "first"), "1@a ");
  EXPECT_EQ(forwarded_, 0);
}

TEST_F(Farming, ABusyInstanceHasItsRequestForwarded) {
  Answer held = Begin(a_, "hold");
  ASSERT_TRUE(Eventually([&] { return hooks_.held == 1; }));
  Answer behind = Begin(b_, "2");
  ASSERT_TRUE(Eventually([&] { return forwarded_ == 1; }));
  hooks_.go = true;
  EXPECT_EQ(Text(std::move(behind)), "hold@a 2@a ");
  EXPECT_OK(held.get());
}

TEST_F(Farming, APinnedInstanceHasItsRequestsForwardedInOrderWithTheirFailures) {
  std::string expected = Say(a_, "pin");
  std::vector<Answer> answers;
  for (int n = 0; n < 20; ++n) {
    answers.push_back(Begin(b_, std::to_string(n)));
    expected += std::to_string(n) + "@a ";
  }
  EXPECT_EQ(Text(std::move(answers.back())), expected);

  const absl::Status thrown = Begin(b_, "throw").get().status();
  EXPECT_TRUE(absl::IsAborted(thrown) && !ErrorOf(thrown)) << thrown;
  EXPECT_THAT(std::string(thrown.message()), ::testing::HasSubstr("out of tea"));
  EXPECT_ERROR(Begin(b_, "after").get(), Error::kSuspended);
}

TEST_F(Farming, APinnedInstanceIsFoundOnAnyHostOfItsMachine) {
  Host twin = Start("a");
  for (Host* holder : {&twin, &a_}) {
    Must(holder->Call({.key = "k", .type = "log", .payload = "pin"}));
    EXPECT_THAT(Say(b_, "x"), ::testing::EndsWith("pin@a x@a "));
    const InstanceId id = Must(store_.List({.key = "k"})).instances.at(0).id;
    ASSERT_OK(store_.Control(Action::kUnlock, id));
    ASSERT_OK(twin.CatchUp());
    ASSERT_OK(a_.CatchUp());
  }
}

TEST_F(Farming, APinnedHostThatIsDeadOrRefusesOurTokenGivesAClearError) {
  Relay relay(scratch_ / "relay", scratch_ / "c");
  Host c = Start("c", {.address = "unix:" + scratch_ / "c", .advertised = relay.address()});
  Say(c, "pin");
  relay.SetDown(true);
  const absl::StatusOr<Bytes> silent = Begin(b_, "x").get();
  EXPECT_ERROR(silent, Error::kWrongHost, "cannot be reached");
  EXPECT_EQ(AddressOf(silent.status()), relay.address());
  ASSERT_OK(c.Stop());
  EXPECT_ERROR(Begin(b_, "x").get(), Error::kWrongHost, "no live owner");

  Host stranger = Start("c", {.credentials = {"another-token-altogether"}});
  EXPECT_ERROR(Begin(b_, "x").get(), Error::kWrongHost, "refused the token");
  EXPECT_EQ(Say(stranger, "y"), "pin@c y@c ");
}

TEST_F(Farming, AForwardedRequestWhoseReplyIsLostIsRepeatedOnlyIfItHasAnId) {
  Relay relay(scratch_ / "relay", scratch_ / "c");
  Host c = Start("c", {.address = "unix:" + scratch_ / "c", .advertised = relay.address()});
  Say(c, "pin");
  for (const std::string id : {"", "named"}) {
    hooks_.go = false;
    hooks_.held = 0;
    Answer answer = Begin(b_, "hold", id);
    ASSERT_TRUE(Eventually([&] { return hooks_.held == 1; }));
    relay.Cut();
    hooks_.go = true;
    if (id.empty()) {
      EXPECT_ERROR(answer.get(), Error::kOutcomeUnknown);
      EXPECT_EQ(Say(c, "next"), "pin@c hold@c next@c ");
    } else {
      EXPECT_EQ(Text(std::move(answer)), "pin@c hold@c next@c hold@c ");
    }
  }
}

TEST_F(Farming, AHolderThatPointsAtAnotherHostMakesNoLoop) {
  // It holds the instance, and gives the address of a host that does not.
  const std::string address = Must(store_.Stats()).leases.at(0).address;
  Owner liar = Must(store_.Register({.machine = "z", .address = address}));
  Lock lock = Must(liar.LoadOrCreate("k", {kFirst, "log"})).lock;
  Host hasty = Start("c", {}, absl::Milliseconds(100));
  EXPECT_ERROR(Begin(hasty, "x").get(), Error::kLocked);
  ASSERT_OK(lock.Save({.state = "", .affinity = "z"}));
  EXPECT_ERROR(Begin(hasty, "x").get(), Error::kWrongHost);
  ASSERT_OK(lock.Save({.affinity = ""}));
  Answer patient = Begin(b_, "x");
  ASSERT_OK(lock.Release());
  EXPECT_EQ(Text(std::move(patient)), "x@b ");
}

TEST_F(Farming, HostsThatContendLoseNoRequest) {
  Host c = Start("c");
  constexpr int kEach = 20;
  std::vector<std::jthread> clients;
  for (Host* host : {&a_, &b_, &c}) {
    clients.emplace_back([host] {
      for (int n = 0; n < kEach; ++n) EXPECT_OK(Begin(*host, "x").get());
    });
  }
  clients.clear();
  EXPECT_EQ(std::ranges::count(Say(a_, "last"), 'x'), 3 * kEach);
}

TEST_F(Farming, PeersServeOneHostAndCheckTheirOptions) {
  EXPECT_ERROR(ListenForPeers({.address = "grpc://localhost:0"}), Error::kInvalid, "token");
  const std::string address = "unix:" + scratch_ / "p";
  EXPECT_ERROR(ListenForPeers({address, "grpc://0.0.0.0:1"}), Error::kInvalid, "advertised");
  const std::shared_ptr<Peers> peers = Must(ListenForPeers({address}));
  const auto start = [&] {
    return Host::Start(client_, {{"log", Factory<Log>(&hooks_)}},
                       {.peers = peers, .clock = clock_});
  };
  Host first = Must(start());
  EXPECT_ERROR(start(), Error::kInvalid, "another host");
  Say(first, "pin");
  EXPECT_OK(Begin(b_, "still served").get());
  EXPECT_ERROR(Connect(address), Error::kInvalid, "another kind of server");
}

}  // namespace
}  // namespace dormouse::test
