#include "api/host/intake.h"

#include <algorithm>
#include <optional>

namespace dormouse::host {
namespace {

constexpr uint64_t kLargestClaim = 64;
// Few, so that the pool and the disk have work while the rest are loaded.
constexpr int kLoadsAtOnce = 32;
constexpr absl::Duration kPauseAfterTrouble = absl::Milliseconds(100);

// Whether the instance that a call is for may have come and gone.
bool IsAbsent(std::optional<Error> error) {
  return error == Error::kNotFound || error == Error::kKeyNotFound || error == Error::kNotReady ||
         error == Error::kCompleted || error == Error::kKeyCompleted;
}

}  // namespace

OwnerOptions OwnerOptionsOf(const HostOptions& options, const Named<WorkflowFactory>& workflows) {
  OwnerOptions owner{
      .machine = options.machine, .address = options.address, .locks = options.locks};
  for (const auto& [type, factory] : workflows) owner.types.push_back(type);
  // A load can meet a lock of our own whose grant is still on its way, and must not fail for that.
  if (owner.locks.locked_action == LockedAction::kNone) {
    owner.locks.locked_action = LockedAction::kWait;
  }
  return owner;
}

void Intake::Route(Calls calls) {
  if (stopping_) return Refuse(calls, Stopped(), shared_.answered);
  while (!calls.empty()) {
    Calls call;
    MoveFirst(calls, call);
    call.front().informed = call.front().receipt_sought = false;
    const Request& request = call.front().request;
    Address address{request.id.value_or(InstanceId()), request.key.value_or("")};
    if (Intercept(address, call) || residents_.Offer(address, call)) continue;
    const auto [search, is_new] = searches_.try_emplace(address);
    MoveAll(call, search->second.calls);
    if (is_new) unplaced_.push_back(std::move(address));
  }
}

Calls Intake::TakeWaiting(const Address& address) {
  const auto search = searches_.find(address);
  if (search == searches_.end() || search->second.forwarding) return {};
  Calls calls = std::exchange(search->second.calls, {});
  for (Call& call : calls) call.informed = false;  // This grant may be older than they are.
  // A load cannot be called off. If it is granted later, the lock is simply given back.
  if (!search->second.loading) searches_.erase(search);
  return calls;
}

uint64_t Intake::room() const {
  const uint64_t most = shared_.options.max_resident;
  return most - std::min(most, residents_.size() + loads_ + claiming_);
}

bool Intake::Pump() {
  if (stopping_) return false;
  // Work that no thread could start soon is better left to other hosts.
  const auto wants_claim = [this] {
    return runnable_ && claiming_ == 0 && !pausing_ && !registering_ &&
           residents_.running() < shared_.options.threads + kLargestClaim;
  };
  const auto can_claim = [&] { return wants_claim() && room() > 0; };
  const auto can_load = [this] { return !unplaced_.empty() && room() > 0 && !registering_; };
  AwaitWork();
  // Calls and claims take turns at scarce room, so that neither starves the other.
  if (claims_first_ && can_claim()) Claim();
  for (int loads = 0; loads < kLoadsAtOnce && can_load(); ++loads) {
    const Address address = std::move(unplaced_.front());
    unplaced_.pop_front();
    claims_first_ = true;
    Load(address);
  }
  if (can_claim()) Claim();
  AwaitWork();

  const uint64_t for_claim = wants_claim() ? std::min(2 * last_claimed_ + 1, kLargestClaim) : 0;
  residents_.MakeRoom(room() > 0 ? 0 : unplaced_.size() + for_claim);
  return can_load() || can_claim();
}

void Intake::Load(const Address& address) {
  const auto found = searches_.find(address);
  if (found == searches_.end() || found->second.loading) return;
  Search& search = found->second;
  search.loading = true;
  for (Call& call : search.calls) call.informed = true;
  ++loads_;
  Seek(address, std::string(search.calls.front().request.type), /*create=*/false);
}

// By key, one call loads or creates. By id, it takes two.
void Intake::Seek(const Address& address, const std::string& type, bool create) {
  const auto start = [this, address, type, create] {
    LoadOptions options{.timeout = shared_.options.timeout};
    if (shared_.options.peers != nullptr) options.locked_action = LockedAction::kNone;
    if (create) return owner_.CreateAsync(address.id, type, options);
    if (address.key.empty()) return owner_.LoadAsync(address.id, options);
    if (type.empty()) return owner_.LoadByKeyAsync(address.key, options);
    return owner_.LoadOrCreateAsync(address.key, {InstanceId::Random(), type}, options);
  };
  shared_.loop.Ask(start, [this, address, type, create, asked = shared_.loop.now().wall,
                           owner = owner_.id()](absl::StatusOr<Loaded>&& loaded) {
    if (!loaded.ok() && address.key.empty() && !searches_.at(address).calls.empty()) {
      const std::optional<Error> error = ErrorOf(loaded.status());
      const bool missing = error == Error::kNotFound || error == Error::kNotReady;
      if (create ? error == Error::kAlreadyExists : missing && !type.empty()) {
        return Seek(address, type, !create);
      }
    }
    Found(address, type, asked, owner, loaded);
  });
}

void Intake::Found(const Address& address, const std::string& type, absl::Time asked, OwnerId owner,
                   absl::StatusOr<Loaded>& loaded) {
  --loads_;
  Calls calls = std::move(searches_.extract(address).mapped().calls);
  if (loaded.ok()) return residents_.Admit(*loaded, asked, calls);
  const std::optional<Error> error = ErrorOf(loaded.status());
  if (error == Error::kLeaseExpired) {
    NoteTrouble(loaded.status(), owner);
    return Route(std::move(calls));
  }
  if (IsElsewhere(loaded.status())) return Pursue(address, std::move(calls), loaded.status());
  // The refusal is no answer to a call that came after it, or that would have asked otherwise.
  Calls others;
  while (!calls.empty()) {
    Calls call;
    MoveFirst(calls, call);
    if (call.front().informed && call.front().request.type == type) {
      TurnAway(call, loaded.status());
    } else {
      MoveAll(call, others);
    }
  }
  Route(std::move(others));
}

// Every call that this host cannot bring to its instance ends here.
void Intake::TurnAway(Calls& call, const absl::Status& why) {
  if (call.front().request.request_id.empty() || !IsAbsent(ErrorOf(why))) {
    return Refuse(call, why, shared_.answered);
  }
  ++questions_;
  const InstanceId receipt = KeyOf(call.front());
  shared_.loop.Ask(
      [this, receipt] { return shared_.store.GetAsync(receipt); },
      [this, why, repeat = std::move(call)](const absl::StatusOr<Instance>& found) mutable {
        --questions_;
        const absl::StatusOr<std::optional<Bytes>> reply = ReadReceipt(found);
        if (!reply.ok() || !*reply) {
          return Refuse(repeat, reply.ok() ? why : reply.status(), shared_.answered);
        }
        repeat.front().answer = **reply;
        MoveAll(repeat, shared_.answered);
      });
}

// It does not wait, as it would hold its room all the while.
void Intake::Claim() {
  claiming_ = std::min(room(), kLargestClaim);
  runnable_ = claims_first_ = false;
  shared_.loop.Ask([this] { return owner_.ClaimAsync({.max = claiming_}); },
                   [this, asked = shared_.loop.now().wall,
                    owner = owner_.id()](absl::StatusOr<std::vector<Loaded>> claimed) {
                     claiming_ = 0;
                     NoteTrouble(claimed.status(), owner);
                     if (!claimed.ok()) return;
                     last_claimed_ = claimed->size();
                     Calls none;
                     for (Loaded& loaded : *claimed) residents_.Admit(loaded, asked, none);
                   });
}

void Intake::AwaitWork() {
  if (runnable_ || awaiting_work_ || claiming_ > 0 || pausing_ || registering_) return;
  awaiting_work_ = true;
  AskForWork(absl::InfiniteDuration(), [this] { awaiting_work_ = false; });
}

void Intake::Doubt() {
  ++questions_;
  AskForWork(absl::ZeroDuration(), [this] { --questions_; });
}

void Intake::AskForWork(absl::Duration wait, Loop::Task answered) {
  shared_.loop.Ask([this, wait] { return owner_.WaitRunnableAsync(wait); },
                   [this, owner = owner_.id(),
                    then = std::move(answered)](const absl::StatusOr<bool>& runnable) mutable {
                     then();
                     runnable_ |= runnable.value_or(false);
                     NoteTrouble(runnable.status(), owner);
                   });
}

void Intake::NoteTrouble(const absl::Status& status, OwnerId owner) {
  if (stopping_ || owner != owner_.id()) return;
  trouble_ = status;
  if (status.ok()) return;
  if (ErrorOf(status) == Error::kLeaseExpired) {
    if (!std::exchange(registering_, true)) Register();
  } else if (!std::exchange(pausing_, true)) {
    shared_.loop.After(kPauseAfterTrouble, [this] { pausing_ = false; });
  }
}

void Intake::Register() {
  ++questions_;
  shared_.loop.Ask(
      [this] {
        return shared_.store.RegisterAsync(OwnerOptionsOf(shared_.options, shared_.workflows));
      },
      [this](absl::StatusOr<Owner> owner) {
        --questions_;
        trouble_ = owner.status();
        if (owner.ok()) {
          owner_ = *std::move(owner);
          registering_ = false;
          return Doubt();
        }
        for (const Address& address : std::exchange(unplaced_, {})) {
          Calls calls = TakeWaiting(address);
          Refuse(calls, trouble_, shared_.answered);
        }
        shared_.loop.After(kPauseAfterTrouble, [this] {
          if (!stopping_) Register();
        });
      });
}

bool Intake::at_rest() const {
  // A load that has lost its calls waits for the resident that took them, and may then be granted.
  const auto is_awaited = [this](const auto& entry) {
    return entry.second.loading && (!entry.second.calls.empty() || !residents_.Has(entry.first));
  };
  const bool will_ask = (runnable_ || !unplaced_.empty()) && room() > 0 && trouble_.ok();
  return claiming_ == 0 && questions_ == 0 && !will_ask &&
         std::ranges::none_of(searches_, is_awaited);
}

void Intake::Stop() {
  stopping_ = true;
  for (auto& [address, search] : searches_) {
    Calls waiting = std::exchange(search.calls, {});
    if (search.forwarding) MoveFirst(waiting, search.calls);
    Refuse(waiting, Stopped(), shared_.answered);
  }
}

bool Intake::Unregister() {
  if (unregistered_ || claiming_ > 0 || questions_ > 0) return unregistered_;
  shared_.loop.Ask([this] { return owner_.UnregisterAsync(); },
                   [](const absl::Status& /*status*/) {});  // It fails only if the lease is over.
  return unregistered_ = true;
}

}  // namespace dormouse::host
