#include "dormouse/host.h"

#include <sys/utsname.h>

#include <future>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "api/host/activation.h"
#include "api/host/dispatcher.h"
#include "api/host/notes.h"
#include "dormouse/status_macros.h"

namespace dormouse {
namespace {

constexpr uint64_t kMostThreads = 1024;
constexpr size_t kLongestRequestId = 1024;

absl::Status Require(bool condition, std::string_view rule) {
  return condition ? absl::OkStatus() : MakeError(Error::kInvalid, rule);
}

absl::Status Validate(const HostOptions& options) {
  constexpr absl::Duration kZero = absl::ZeroDuration();
  absl::Status status = CheckRanges(options.settings);
  for (const auto& [condition, rule] : std::initializer_list<std::pair<bool, const char*>>{
           {options.threads >= 1 && options.threads <= kMostThreads,
            "threads must be from 1 to 1,024"},
           {options.max_resident >= 1, "max_resident must be at least 1"},
           {options.max_calls >= 1, "max_calls must be at least 1"},
           {options.timeout > kZero, "timeout must be above zero"},
           {options.remembered_replies >= 1, "remembered_replies must be at least 1"},
           {options.reply_retention >= kZero, "reply_retention must not be negative"},
           {options.clock != nullptr, "the clock is null"}}) {
    status.Update(Require(condition, rule));
  }
  return status;
}

absl::Status Validate(const Request& request) {
  DM_RETURN_IF_ERROR(Require(request.id.has_value() != request.key.has_value(),
                             "a request needs exactly one of an id and a key"));
  DM_RETURN_IF_ERROR(Require(!request.id || !request.id->nil(), "the id is the nil UUID"));
  DM_RETURN_IF_ERROR(Require(!request.key || !request.key->empty(), "the key is empty"));
  if (request.request_id.size() <= kLongestRequestId) return absl::OkStatus();
  return MakeError(Error::kTooLarge, absl::StrFormat("the request id has %d bytes, and may have %d",
                                                     request.request_id.size(), kLongestRequestId));
}

absl::Status CheckMayWait() {
  return Require(
      !host::OnHostThread(),
      "a handler or a callback must not wait for a host: use Context::Send or CallAsync");
}

absl::Status CheckPresent(const void* dispatcher) {
  return Require(dispatcher != nullptr, "the host has been moved from");
}

}  // namespace

absl::StatusOr<Host> Host::Start(Store& store, Named<WorkflowFactory> workflows,
                                 HostOptions options) {
  DM_RETURN_IF_ERROR(Validate(options));
  DM_RETURN_IF_ERROR(Require(store.descriptor() < 0, "a host cannot use a polled store"));
  DM_RETURN_IF_ERROR(Require(!workflows.empty(), "a host needs at least one workflow"));
  Named<WorkflowFactory> hashed;  // As instances from SQL Server name their types.
  for (const auto& [type, factory] : workflows) {
    DM_RETURN_IF_ERROR(Require(factory != nullptr, absl::StrFormat("the type \"%s\" has no factory",
                                                                   absl::CHexEscape(type))));
    hashed.emplace(HashedName(type).ToString(), factory);
  }
  workflows.merge(hashed);
  DM_RETURN_IF_ERROR(Require(
      workflows.emplace(host::kReceiptType, host::ReceiptFactory(options.reply_retention)).second,
      absl::StrFormat("the type \"%s\" is the host's own", host::kReceiptType)));
  if (utsname names{}; options.machine.empty() && uname(&names) == 0) {
    options.machine = names.nodename;
  }
  const bool has_peers = options.peers != nullptr;
  if (has_peers) {
    DM_RETURN_IF_ERROR(Require(options.address.empty(), "a host with peers has their address"));
    options.address = options.peers->address();
  }

  DM_ASSIGN_OR_RETURN(Owner owner, store.Register(host::OwnerOptionsOf(options, workflows)));
  auto dispatcher = std::make_unique<host::Dispatcher>(store, std::move(workflows),
                                                       std::move(options), std::move(owner));
  DM_RETURN_IF_ERROR(dispatcher->Start());
  const auto run_errand = [&served = *dispatcher](Errand errand, Request request, Callback done) {
    DM_RETURN_IF_ERROR(Validate(request));
    return served.Submit(std::move(request), std::move(done), errand);
  };
  if (has_peers) DM_RETURN_IF_ERROR(dispatcher->Serve(run_errand));
  return Host(std::move(dispatcher));
}

Host::Host(std::unique_ptr<host::Dispatcher> dispatcher) : dispatcher_(std::move(dispatcher)) {}
Host::Host(Host&& other) noexcept = default;

// Each stops first, since a handler that is still running may use this object.
Host& Host::operator=(Host&& other) noexcept {
  if (this == &other) return *this;
  Stop().IgnoreError();
  dispatcher_ = std::move(other.dispatcher_);
  return *this;
}

Host::~Host() { Stop().IgnoreError(); }

absl::StatusOr<Bytes> Host::Call(Request request) {
  DM_RETURN_IF_ERROR(CheckMayWait());
  std::promise<absl::StatusOr<Bytes>> promise;
  std::future<absl::StatusOr<Bytes>> reply = promise.get_future();
  DM_RETURN_IF_ERROR(CallAsync(
      std::move(request), [waiting = std::move(promise)](absl::StatusOr<Bytes> answer) mutable {
        waiting.set_value(std::move(answer));
      }));
  return reply.get();
}

absl::Status Host::CallAsync(Request request, Callback done) {
  DM_RETURN_IF_ERROR(CheckPresent(dispatcher_.get()));
  DM_RETURN_IF_ERROR(Require(done != nullptr, "the callback is null"));
  DM_RETURN_IF_ERROR(Validate(request));
  return dispatcher_->Submit(std::move(request), std::move(done));
}

absl::Status Host::CatchUp() {
  DM_RETURN_IF_ERROR(CheckPresent(dispatcher_.get()));
  DM_RETURN_IF_ERROR(CheckMayWait());
  return dispatcher_->CatchUp();
}

absl::Status Host::Stop() {
  if (dispatcher_ == nullptr) return absl::OkStatus();
  DM_RETURN_IF_ERROR(CheckMayWait());
  return dispatcher_->Stop();
}

}  // namespace dormouse
