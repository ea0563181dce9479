// gRPC's C++ layer builds the server, since only that takes TLS connections from outside. The calls
// go through its core.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <optional>
#include <span>

#include "api/remote/transport/acceptor.h"
#include "api/remote/transport/credentials.h"
#include "api/remote/transport/pipe.h"
#include "dormouse/status_macros.h"

namespace dormouse::remote {
namespace {

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const Secrets& secrets) {
  if (secrets.key.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({secrets.key, secrets.certificates});
  return grpc::SslServerCredentials(tls);
}

// gRPC reports a bad key only for a port of its own, so this gives it one, with no service.
absl::Status TryKey(const Secrets& secrets) {
  grpc::ServerBuilder builder;
  builder.AddListeningPort("unix-abstract:dormouse-" + InstanceId::Random().ToString(),
                           CredentialsOf(secrets));
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  if (server != nullptr) server->Shutdown(DeadlineIn(absl::ZeroDuration()));
  queue->Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) continue;
  if (server != nullptr) return absl::OkStatus();
  return MakeError(Error::kInvalid, "the certificate and the key are unfit, or do not go together");
}

class CoreListener final : public Listener {
 public:
  CoreListener(Secrets secrets, std::unique_ptr<Acceptor> acceptor, Accept accept)
      : secrets_(std::move(secrets)),
        on_tcp_(acceptor->address().on_tcp()),
        address_(acceptor->address().ToString()),
        accept_(std::move(accept)),
        acceptor_(std::move(acceptor)) {}

  ~CoreListener() override { Stop(absl::ZeroDuration()); }

  absl::Status Begin(const ServerOptions& options) {
    grpc::ServerBuilder builder;
    // The last call of a batch begins short of kBatchBytes, and has a tag and a length.
    builder.SetMaxReceiveMessageSize(
        static_cast<int>(options.max_request_bytes + Pipe::kBatchBytes + 64));
    for (const auto& [name, value] : std::initializer_list<std::pair<const char*, int>>{
             {GRPC_ARG_MAX_CONCURRENT_STREAMS, 10'000},
             // These free the places of connections that are silent, unused or dead.
             {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000},
             {GRPC_ARG_MAX_CONNECTION_IDLE_MS, 120'000},
             {GRPC_ARG_KEEPALIVE_TIME_MS, 60'000},
             {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0}}) {  // Clients ping as often as they choose.
      builder.AddChannelArgument(name, value);
    }
    for (const auto& [name, value] : kCommonArguments) builder.AddChannelArgument(name, value);
    builder.RegisterAsyncGenericService(&generic_);
    queue_ = builder.AddCompletionQueue();
    connections_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        CredentialsOf(secrets_));
    server_ = builder.BuildAndStart();
    if (server_ != nullptr) Request();
    poller_.emplace(queue_->cq(), "dormouse-serve");
    if (server_ == nullptr) return MakeError(Error::kIoError, "gRPC cannot serve " + address_);
    acceptor_->Start(options.max_connections, [this](int listener, int connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
      parameters.listener_fd = listener;
      parameters.fd = connection;
      connections_->HandleNewConnection(&parameters);
    });
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }

  void Refuse() override { acceptor_.reset(); }

  void Stop(absl::Duration patience) override {
    Refuse();
    if (!poller_) return;
    const gpr_timespec deadline = DeadlineIn(patience);
    poller_->Await(patience);
    poller_->CancelAll();
    // It closes each connection once the client has answered a ping, and so has read all before it.
    if (server_ != nullptr) server_->Shutdown(deadline);
    poller_->Await(absl::InfiniteDuration());
    queue_->Shutdown();
    poller_.reset();
    server_.reset();
  }

 private:
  void Request() {
    grpc_call_details_init(&details_);
    grpc_metadata_array_init(&headers_);
    grpc_server_request_call(server_->c_server(), &call_, &details_, &headers_, queue_->cq(),
                             queue_->cq(), &on_call_);
  }

  std::string_view Header(std::string_view name) const {
    for (const grpc_metadata& header : std::span(headers_.metadata, headers_.count)) {
      if (ViewOf(header.key) == name) return ViewOf(header.value);
    }
    return {};
  }

  std::shared_ptr<Receiver> Receive(const std::shared_ptr<Pipe>& pipe) {
    if (on_tcp_ && !secrets_.Admit(Header(kTokenHeader))) {
      pipe->Finish(absl::UnauthenticatedError("the header authorization must be: Bearer TOKEN"));
      return nullptr;
    }
    std::shared_ptr<Receiver> receiver =
        accept_(ViewOf(details_.method), Header(kClientHeader), pipe);
    if (receiver == nullptr) pipe->Finish(absl::UnimplementedError("there is no such method"));
    return receiver;
  }

  void OnCall(bool ok) {
    if (ok) {
      poller_->Adopt(call_, Poller::Side::kServer, {},
                     [this](const std::shared_ptr<Pipe>& pipe) { return Receive(pipe); });
    }
    grpc_call_details_destroy(&details_);
    grpc_metadata_array_destroy(&headers_);
    if (ok) Request();  // The server cannot finish shutting down while the call above lasts.
  }

  const Secrets secrets_;
  const bool on_tcp_;
  const std::string address_;
  const Accept accept_;
  std::unique_ptr<Acceptor> acceptor_;
  grpc::AsyncGenericService generic_;  // Without one, the C++ layer would answer our calls.
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> connections_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Poller> poller_;

  grpc_call* call_ = nullptr;
  grpc_call_details details_{};
  grpc_metadata_array headers_{};
  Tag on_call_ = [this](bool ok) { OnCall(ok); };
};

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(const ServerOptions& options,
                                                          Accept accept) {
  DM_ASSIGN_OR_RETURN(Address address, Address::Parse(options.address));
  DM_ASSIGN_OR_RETURN(Secrets secrets,
                      Secrets::OfServer(address.on_tcp() ? options.credentials : Credentials()));
  DM_RETURN_IF_ERROR(secrets.Suffice(address));
  StartGrpc();
  if (!secrets.key.empty()) DM_RETURN_IF_ERROR(TryKey(secrets));
  DM_ASSIGN_OR_RETURN(auto acceptor, Acceptor::Bind(std::move(address)));
  auto listener =
      std::make_unique<CoreListener>(std::move(secrets), std::move(acceptor), std::move(accept));
  DM_RETURN_IF_ERROR(listener->Begin(options));
  return listener;
}

}  // namespace dormouse::remote
