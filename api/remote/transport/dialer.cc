#include <arpa/inet.h>
#include <grpc/grpc_security.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "api/remote/transport/credentials.h"
#include "api/remote/transport/pipe.h"
#include "dormouse/status_macros.h"

namespace dormouse::remote {
namespace {

constexpr size_t kMostChannels = 1024;

// In gRPC's syntax for names.
std::string TargetOf(Address address) {
  if (!address.on_tcp()) {
    std::string target = "unix:";
    for (const char c : address.path) {
      const bool plain = absl::ascii_isalnum(c) || (c == '/' && !target.ends_with('/'));
      target += plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<uint8_t>(c));
    }
    return target;
  }
  address.host = address.host_to_resolve();
  if (address.host.find(':') != std::string::npos) return "ipv6:" + address.HostAndPort();
  in_addr bits{};
  const bool numeric = inet_pton(AF_INET, address.host.c_str(), &bits) == 1;
  return (numeric ? "ipv4:" : "dns:///") + address.HostAndPort();
}

class CoreDialer final : public Dialer {
 public:
  CoreDialer(Secrets secrets, absl::Duration patience)
      : secrets_(std::move(secrets)),
        patience_ms_(static_cast<int>(absl::ToInt64Milliseconds(patience))) {}

  ~CoreDialer() override {
    poller_->CancelAll();
    poller_->Await(absl::InfiniteDuration());
    channels_.clear();
    grpc_completion_queue_shutdown(queue_);
    poller_.reset();
    grpc_completion_queue_destroy(queue_);
  }

  absl::StatusOr<std::shared_ptr<Pipe>> Call(const Target& target,
                                             std::shared_ptr<Receiver> receiver) override {
    std::unique_lock lock(mutex_);
    auto found = channels_.find(target.address);
    // A channel that has failed would fail its calls untried until its back-off had passed.
    if (found == channels_.end() ||
        grpc_channel_check_connectivity_state(found->second.core.get(), 0) ==
            GRPC_CHANNEL_TRANSIENT_FAILURE) {
      DM_ASSIGN_OR_RETURN(Channel fresh, Open(target.address));
      if (channels_.size() >= kMostChannels) channels_.clear();  // Their calls go on.
      found = channels_.insert_or_assign(target.address, std::move(fresh)).first;
    }
    Poller::Headers headers;
    if (found->second.on_tcp) headers.emplace_back(kTokenHeader, secrets_.authorization);
    if (!target.client.empty()) headers.emplace_back(kClientHeader, target.client);
    const grpc_slice path = grpc_slice_from_copied_buffer(target.path.data(), target.path.size());
    grpc_call* const call =
        grpc_channel_create_call(found->second.core.get(), nullptr, GRPC_PROPAGATE_DEFAULTS, queue_,
                                 path, nullptr, DeadlineIn(target.timeout), nullptr);
    grpc_slice_unref(path);
    lock.unlock();
    return poller_->Adopt(call, Poller::Side::kClient, std::move(headers),
                          [&](const auto& /*pipe*/) { return std::move(receiver); });
  }

  void Await(absl::Duration patience) override { poller_->Await(patience); }

 private:
  struct Channel {
    bool on_tcp = false;
    Descriptor directory{};
    std::unique_ptr<grpc_channel, void (*)(grpc_channel*)> core{nullptr, grpc_channel_destroy};
  };

  absl::StatusOr<Channel> Open(const std::string& text) const {
    DM_ASSIGN_OR_RETURN(Address address, Address::Parse(text));
    DM_RETURN_IF_ERROR(secrets_.Suffice(address));
    Channel channel{.on_tcp = address.on_tcp()};
    if (!channel.on_tcp) {
      DM_ASSIGN_OR_RETURN(ShortPath way, ShortPath::To(address.path));
      address.path = std::move(way.path);
      channel.directory = std::move(way.directory);
    }
    // TLS checks the certificate against this.
    std::string authority = channel.on_tcp ? address.HostAndPort() : "localhost";
    std::vector<grpc_arg> arguments{
        {GRPC_ARG_STRING, const_cast<char*>(GRPC_ARG_DEFAULT_AUTHORITY), {authority.data()}}};
    const auto add = [&](const char* name, int value) {
      arguments.push_back({GRPC_ARG_INTEGER, const_cast<char*>(name), {.integer = value}});
    };
    for (const auto& [name, value] : kCommonArguments) add(name, value);
    for (const auto& [name, value] : std::initializer_list<std::pair<const char*, int>>{
             {GRPC_ARG_ENABLE_HTTP_PROXY, 0},  // The token goes to the address and nowhere else.
             {GRPC_ARG_ENABLE_RETRIES, 0},     // We know which calls may be repeated.
             {GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1},
             {GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1},  // Or a new channel would share the back-off.
             {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1},
             {GRPC_ARG_KEEPALIVE_TIME_MS, std::max(1000, patience_ms_ / 2)},
             {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, patience_ms_}}) {
      add(name, value);
    }
    grpc_channel_credentials* const credentials =
        channel.on_tcp && !secrets_.certificates.empty()
            ? grpc_ssl_credentials_create(secrets_.certificates.c_str(), nullptr, nullptr, nullptr)
            : grpc_insecure_credentials_create();
    const grpc_channel_args all{arguments.size(), arguments.data()};
    channel.core.reset(grpc_channel_create(TargetOf(address).c_str(), credentials, &all));
    grpc_channel_credentials_release(credentials);
    return channel;
  }

  const Secrets secrets_;
  const int patience_ms_;
  grpc_completion_queue* const queue_ = grpc_completion_queue_create_for_next(nullptr);
  std::optional<Poller> poller_{std::in_place, queue_, "dormouse-dial"};
  std::mutex mutex_;
  std::map<std::string, Channel> channels_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Dialer>> Dialer::Create(const Credentials& credentials,
                                                       absl::Duration patience) {
  DM_ASSIGN_OR_RETURN(Secrets secrets, Secrets::OfClient(credentials));
  StartGrpc();
  return std::make_unique<CoreDialer>(std::move(secrets), patience);
}

absl::Status Unreachable(std::string_view address, const absl::Status& status) {
  const std::string where(address);
  if (absl::IsUnauthenticated(status)) {
    return MakeError(Error::kInvalid, where + " has refused the token");
  }
  if (absl::IsUnimplemented(status)) {
    return MakeError(Error::kInvalid, where + " is another kind of server");
  }
  return MakeError(Error::kIoError,
                   absl::StrFormat("no answer from %s: %s", where, status.message()));
}

}  // namespace dormouse::remote
