// ListenForPeers: both sides of dormouse.proto's service Host.

#include <mutex>
#include <optional>
#include <shared_mutex>
#include <utility>

#include "absl/strings/str_format.h"
#include "api/remote/layouts.h"
#include "api/remote/messages.h"
#include "api/remote/reflection.h"
#include "api/remote/transport/address.h"
#include "dormouse/status_macros.h"

namespace dormouse {
namespace remote {
namespace {

absl::Status NoHost() { return MakeError(Error::kClosed, "the host is not running"); }

// Waits for the outcome of an errand of ours.
class Petitioner final : public Receiver {
 public:
  Petitioner(std::string address, Host::Callback done)
      : address_(std::move(address)), done_(std::move(done)) {}

  bool OnMessage(std::string_view message) override {
    Outcome outcome;
    if (!Decode(message, outcome, Decoder::Unknown::kIgnore).ok()) return true;
    const auto* failure = std::get_if<Failure>(&outcome);
    Tell(failure != nullptr ? absl::StatusOr<Bytes>(failure->ToStatus())
                            : std::get<Bytes>(outcome));
    return true;
  }

  void OnEnd(const absl::Status& status) override {
    if (done_ == nullptr) return;
    const absl::Status why = Unreachable(address_, status);
    const bool refused = ErrorOf(why) == Error::kInvalid;
    Tell(refused ? why : MakeError(Error::kOutcomeUnknown, std::string(why.message())));
  }

  void Tell(absl::StatusOr<Bytes> answer) {
    if (done_ != nullptr) std::exchange(done_, nullptr)(std::move(answer));
  }

 private:
  const std::string address_;
  Host::Callback done_;
};

class GrpcPeers final : public Peers {
 public:
  ~GrpcPeers() override { Stop(); }

  absl::Status Listen(const PeerOptions& options) {
    patience_ = options.patience;
    DM_ASSIGN_OR_RETURN(dialer_, Dialer::Create(options.credentials, patience_));
    DM_ASSIGN_OR_RETURN(
        listener_, Listener::Start({.address = options.address, .credentials = options.credentials},
                                   std::bind_front(&GrpcPeers::Accept, this)));
    address_ = options.advertised.empty() ? listener_->address() : options.advertised;
    DM_ASSIGN_OR_RETURN(const Address parsed, Address::Parse(address_));
    if (!parsed.wildcard()) return absl::OkStatus();
    return MakeError(Error::kInvalid,
                     "other hosts cannot find " + address_ + ": give `advertised`");
  }

  const std::string& address() const override { return address_; }

  absl::Status Serve(Handler handler) override {
    const std::lock_guard lock(mutex_);
    if (handler_ != nullptr || stopped_) {
      return MakeError(Error::kInvalid, "these peers have served another host");
    }
    handler_ = std::move(handler);
    return absl::OkStatus();
  }

  void Send(const std::string& to, Errand errand, const Request& request,
            Host::Callback done) override {
    const auto petitioner = std::make_shared<Petitioner>(to, std::move(done));
    std::string plea = Encode(Plea{errand, request});
    absl::Status status = CheckRequestBytes(plea.size(), ServerOptions().max_request_bytes);
    if (std::shared_lock lock(mutex_); stopped_) {
      status = NoHost();
    } else if (status.ok()) {
      // A request may run for long. Pings then tell whether its host is alive.
      const absl::Duration timeout = errand == Errand::kRun ? absl::InfiniteDuration() : patience_;
      const auto pipe = dialer_->Call({to, kAskPath, "", timeout}, petitioner);
      status = pipe.status();
      if (pipe.ok()) {
        (*pipe)->Send(std::move(plea));
        (*pipe)->Finish(absl::OkStatus());
      }
    }
    if (!status.ok()) petitioner->Tell(status);
  }

  void Stop() override {
    if (const std::lock_guard lock(mutex_); std::exchange(stopped_, true)) return;
    reflection_.Stop();
    if (listener_ != nullptr) listener_->Stop(patience_);
    if (dialer_ != nullptr) dialer_->Await(patience_);
    dialer_.reset();
  }

 private:
  // Takes one errand of another host's.
  class Porter final : public Receiver {
   public:
    Porter(GrpcPeers& peers, std::shared_ptr<Pipe> pipe) : peers_(peers), pipe_(std::move(pipe)) {}

    bool OnMessage(std::string_view message) override {
      if (std::exchange(asked_, true)) return true;
      const auto answer = [pipe = pipe_](const absl::StatusOr<Bytes>& reply) {
        pipe->Send(Encode(reply.ok() ? Outcome(*reply) : Failure::Of(reply.status())));
        pipe->Finish(absl::OkStatus());
      };
      Plea plea;
      absl::Status status = Decode(message, plea, Decoder::Unknown::kRefuse);
      if (const std::shared_lock lock(peers_.mutex_); peers_.stopped_ || !peers_.handler_) {
        status = NoHost();
      } else if (status.ok()) {
        status = peers_.handler_(plea.errand, std::move(plea.request), answer);
      }
      if (!status.ok()) answer(status);
      return true;
    }

    void OnLastMessage() override {
      if (!asked_) pipe_->Finish(absl::InvalidArgumentError("there is no request"));
    }

   private:
    GrpcPeers& peers_;
    const std::shared_ptr<Pipe> pipe_;
    bool asked_ = false;
  };

  std::shared_ptr<Receiver> Accept(std::string_view path, std::string_view /*client*/,
                                   const std::shared_ptr<Pipe>& pipe) {
    return path == kAskPath ? std::make_shared<Porter>(*this, pipe)
                            : reflection_.Accept(path, pipe);
  }

  std::string address_;
  absl::Duration patience_;
  Reflection reflection_{"dormouse.v1.Host"};
  std::shared_mutex mutex_;
  Handler handler_;
  bool stopped_ = false;
  std::unique_ptr<Dialer> dialer_;
  std::unique_ptr<Listener> listener_;
};

}  // namespace
}  // namespace remote

absl::StatusOr<std::shared_ptr<Peers>> ListenForPeers(const PeerOptions& options) {
  if (options.patience < absl::Milliseconds(100) || options.patience > absl::Hours(1)) {
    return MakeError(Error::kInvalid, "patience must be from 100 ms to an hour");
  }
  auto peers = std::make_shared<remote::GrpcPeers>();
  DM_RETURN_IF_ERROR(peers->Listen(options));
  return peers;
}

}  // namespace dormouse
