// Server, which leads each call to the part that answers it, and ThroughServer.

#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "api/remote/client.h"
#include "api/remote/conversation.h"
#include "api/remote/reading.h"
#include "api/remote/reflection.h"
#include "api/remote/transport/address.h"
#include "dormouse/remote.h"
#include "dormouse/status_macros.h"

namespace dormouse {
namespace remote {

class Service {
 public:
  static absl::StatusOr<std::unique_ptr<Service>> Start(Store& store, ServerOptions options,
                                                        bool owners_are_remote) {
    const std::shared_ptr<Backend> backend = store.backend();
    if (backend == nullptr) return MakeError(Error::kInvalid, "the store has been moved from");
    DM_RETURN_IF_ERROR(Validate(options));
    if (options.address.empty()) {
      if (backend->directory().empty()) {
        return MakeError(Error::kInvalid,
                         "the store has no directory, so give the server an address");
      }
      options.address = DefaultAddress(backend->directory());
    }
    DM_ASSIGN_OR_RETURN(const Address address, Address::Parse(options.address));
    std::unique_ptr<Service> service(new Service(
        std::make_shared<Served>(backend, options, address.on_tcp(), owners_are_remote)));
    DM_ASSIGN_OR_RETURN(service->listener_,
                        Listener::Start(options, std::bind_front(&Service::Accept, service.get())));
    return service;
  }

  ~Service() {
    if (listener_ == nullptr) return;
    listener_->Refuse();
    reflection_.Stop();
    readings_.Stop();
    std::unique_lock lock(mutex_);
    stopping_ = true;
    const auto conversations = std::move(conversations_);
    lock.unlock();
    for (const auto& [client, weak] : conversations) {
      if (const auto conversation = weak.lock()) conversation->Drain();
    }
    served_->backend->EndWaits();
    listener_->Stop(served_->options.drain_timeout);
  }

  const std::string& address() const { return listener_->address(); }

 private:
  explicit Service(std::shared_ptr<Served> served)
      : served_(std::move(served)),
        readings_(served_->backend->directory(), served_->options.max_readers) {}

  static absl::Status Validate(const ServerOptions& options) {
    const auto invalid = [](std::string_view rule) { return MakeError(Error::kInvalid, rule); };
    if (options.max_connections == 0) return invalid("max_connections must be at least 1");
    if (options.max_request_bytes < 1 << 10 || options.max_request_bytes > 1 << 30)
      return invalid("max_request_bytes must be from 1 KiB to 1 GiB");
    if (options.drain_timeout < absl::ZeroDuration())
      return invalid("drain_timeout must not be negative");
    return absl::OkStatus();
  }

  std::shared_ptr<Receiver> Accept(std::string_view path, std::string_view client,
                                   const std::shared_ptr<Pipe>& pipe) {
    if (path == kReadPath) return readings_.Accept(pipe);
    if (path != kPipelinePath && path != kRunPath) return reflection_.Accept(path, pipe);
    const Framing framing = path == kRunPath ? Framing::kOne : Framing::kMany;
    const auto conversation = std::make_shared<Conversation>(served_, pipe, framing);
    const bool named = framing == Framing::kMany && !client.empty();
    std::shared_ptr<Conversation> earlier;
    if (const std::lock_guard lock(mutex_); stopping_) {
      conversation->Drain();
    } else {
      Prune();
      auto& slot = conversations_[{std::string(named ? client : ""), named ? 0 : ++nameless_}];
      earlier = std::exchange(slot, conversation).lock();
    }
    earlier != nullptr ? earlier->GiveWayTo(conversation) : conversation->Open();
    return conversation;
  }

  void Prune() {
    if (conversations_.size() < prune_at_) return;
    std::erase_if(conversations_, [](const auto& entry) { return entry.second.expired(); });
    prune_at_ = 2 * conversations_.size() + 16;
  }

  const std::shared_ptr<Served> served_;
  Reflection reflection_{"dormouse.v1.Store"};
  Readings readings_;

  std::mutex mutex_;
  // By the name of their client, or else by a number.
  std::map<std::pair<std::string, uint64_t>, std::weak_ptr<Conversation>> conversations_;
  uint64_t nameless_ = 0;
  size_t prune_at_ = 0;
  bool stopping_ = false;
  std::unique_ptr<Listener> listener_;
};

namespace {

// A client, its server and their store, which close in that order.
class Loopback final : public Backend {
 public:
  Loopback(Store store, std::unique_ptr<Service> service, std::unique_ptr<Client> client)
      : store_(std::move(store)), service_(std::move(service)), client_(std::move(client)) {}
  ~Loopback() override { Close().IgnoreError(); }

  bool Submit(Command&& command, Completion& completion, Caller caller) override {
    return client_->Submit(std::move(command), completion, caller);
  }

  absl::Status Close() override {
    const std::lock_guard lock(mutex_);
    absl::Status status = client_->Close(/*unregister=*/false);  // Its owners end with the store.
    service_.reset();
    status.Update(store_.Close());
    return status;
  }

 private:
  std::mutex mutex_;
  Store store_;
  std::unique_ptr<Service> service_;
  const std::unique_ptr<Client> client_;
};

}  // namespace
}  // namespace remote

absl::StatusOr<Server> Server::Start(Store& store, const ServerOptions& options) {
  DM_ASSIGN_OR_RETURN(auto service,
                      remote::Service::Start(store, options, /*owners_are_remote=*/true));
  return Server(std::move(service));
}

Server::Server(std::unique_ptr<remote::Service> service)
    : service_(std::move(service)), address_(service_->address()) {}
Server::Server(Server&& other) noexcept = default;
Server& Server::operator=(Server&& other) noexcept = default;
Server::~Server() = default;

void Server::Stop() { service_.reset(); }

absl::StatusOr<Store> ThroughServer(Store store, bool polled) {
  DM_ASSIGN_OR_RETURN(auto service, remote::Service::Start(store, {}, /*owners_are_remote=*/false));
  DM_ASSIGN_OR_RETURN(auto client, remote::Client::Connect(service->address(),
                                                           {.connect_timeout = absl::Minutes(1)}));
  return Store::Wrap(
      std::make_unique<remote::Loopback>(std::move(store), std::move(service), std::move(client)),
      polled);
}

}  // namespace dormouse
