#include "api/remote/client.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>

#include "absl/strings/str_format.h"
#include "api/remote/messages.h"
#include "dormouse/status_macros.h"

namespace dormouse::remote {
namespace {

constexpr absl::Duration kShortestPause = absl::Milliseconds(5);
constexpr absl::Duration kLongestPause = absl::Milliseconds(500);
// About the memory that unanswered calls may take, before an asynchronous one is `busy`.
constexpr size_t kMostWeight = 256 << 20;

absl::Duration RealTime() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

std::chrono::nanoseconds ToWait(absl::Duration time) {
  return absl::ToChronoNanoseconds(std::clamp(time, absl::ZeroDuration(), absl::Hours(24 * 365)));
}

absl::Status StoreClosed() { return MakeError(Error::kClosed, "the store has been closed"); }

// Nobody may be left to repeat it, so it is never turned away.
bool LetsGo(const Command& command) {
  return IsAny<command::Release, command::Unregister, command::DropSnapshot>(command);
}

bool IsRepeatable(const Command& command) {
  if (const auto* post = std::get_if<command::Post>(&command))
    return !post->message.message_id.empty();
  return !IsAny<command::Repost, command::Control, command::Purge, command::Backup>(command);
}

size_t WeightOf(const Command& command) {
  size_t bytes = sizeof command;
  if (const auto* post = std::get_if<command::Post>(&command))
    bytes += post->message.payload.size();
  if (const auto* save = std::get_if<command::Save>(&command)) {
    const Changes& changes = save->changes;
    bytes += changes.state ? changes.state->size() : 0;
    for (const auto& [name, value] : changes.metadata) bytes += value ? value->size() : 0;
    for (const Spawn& spawn : changes.spawn) bytes += spawn.state.size();
    for (const Outgoing& message : changes.send) bytes += message.payload.size();
  }
  return bytes;
}

// What to make of the refusal of a call that an earlier stream may have given effect.
absl::Status Reconsider(const Command& command, absl::Status refusal) {
  const std::optional<Error> error = ErrorOf(refusal);
  if (IsAny<command::Unregister>(command) && error == Error::kLeaseExpired) return absl::OkStatus();
  if (!IsAny<command::Save, command::Post>(command) && IsRepeatable(command)) return refusal;
  // The server gives these without looking whether the call is a repeat.
  for (const Error blind : {Error::kBusy, Error::kClosed, Error::kLeaseExpired, Error::kTooLarge,
                            Error::kIoError, Error::kCorrupt}) {
    if (error != blind) continue;
    return MakeError(Error::kOutcomeUnknown,
                     absl::StrFormat("the call's answer was lost, and %s", refusal.message()));
  }
  return refusal;
}

}  // namespace

class Client::Turn {
 public:
  explicit Turn(std::mutex& mutex) : lock(mutex) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    lock.unlock();
    for (auto& [completion, status] : failed) completion->Complete(std::move(status), {});
  }

  std::unique_lock<std::mutex> lock;
  const absl::Duration now = RealTime();
  std::vector<std::pair<Completion*, absl::Status>> failed;
};

Client::Client(std::string address, const ConnectOptions& options, std::unique_ptr<Dialer> dialer)
    : address_(std::move(address)),
      busy_timeout_(options.busy_timeout),
      dialer_(std::move(dialer)),
      lost_at_(RealTime()),
      keeper_(&Client::Keep, this) {}

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const std::string& address,
                                                        const ConnectOptions& options) {
  DM_ASSIGN_OR_RETURN(auto dialer, Dialer::Create(options.credentials, kServerPatience));
  std::unique_ptr<Client> client(new Client(address, options, std::move(dialer)));
  std::unique_lock lock(client->mutex_);
  client->changed_.wait_for(lock, ToWait(options.connect_timeout), [&] {
    return client->max_request_bytes_ > 0 || !client->trouble_.ok();
  });
  if (client->max_request_bytes_ > 0) return client;
  if (!client->trouble_.ok()) return client->trouble_;
  return Unreachable(address, absl::DeadlineExceededError("connect_timeout has passed"));
}

bool Client::Submit(Command&& command, Completion& completion, Caller caller) {
  Turn turn(mutex_);
  const auto* release = std::get_if<command::Release>(&command);
  const bool patient = caller == Caller::kBlocking || LetsGo(command);
  if (closing_) {
    turn.failed.emplace_back(&completion, StoreClosed());
  } else if (release != nullptr && holdings_.HasEnded(release->lock)) {
    // A Lock releases after each asynchronous save that ends it, in case that was refused.
    turn.lock.unlock();
    completion.Complete(absl::OkStatus(), {});
    turn.lock.lock();
  } else if (weight_ >= kMostWeight && !patient) {
    turn.failed.emplace_back(&completion,
                             MakeError(Error::kBusy, "too many calls are waiting for " + address_));
  } else {
    Add(turn, std::move(command), &completion, patient);
  }
  return false;
}

void Client::Add(Turn& turn, Command&& command, Completion* completion, bool patient) {
  const uint64_t tag = next_tag_++;
  const auto call = calls_.emplace_hint(calls_.end(), tag,
                                        Call{std::move(command), completion, turn.now, patient});
  Command& kept = call->second.command;
  weight_ += call->second.weight = WeightOf(kept);
  if (const absl::Duration* wait = WaitOf(kept)) call->second.wait_ends = turn.now + *wait;
  if (auto* save = std::get_if<command::Save>(&kept)) {
    save->request = tag;
    saves_.push_back(tag);
  }
  if (phase_ == Phase::kReady || (phase_ == Phase::kRejoining && IsAny<command::Rejoin>(kept))) {
    Send(turn, call);
  } else {
    changed_.notify_all();
  }
}

void Client::Send(Turn& turn, Calls::iterator call) {
  Command& command = call->second.command;
  holdings_.Prepare(command);
  if (auto* save = std::get_if<command::Save>(&command)) {
    while (!calls_.contains(saves_.front())) saves_.pop_front();
    save->settled = saves_.front();
  }
  absl::Status status;
  pipe_->Append([&](std::string& message) {
    const size_t before = message.size();
    AppendCall(call->first, command, message);
    // gRPC would end the stream for a much larger one.
    status = CheckRequestBytes(message.size() - before, max_request_bytes_);
    if (!status.ok()) message.resize(before);
  });
  call->second.sent = true;
  if (!status.ok()) Fail(turn, call, std::move(status));
}

void Client::SendAgain(Turn& turn, Calls::iterator call) {
  if (absl::Duration* wait = WaitOf(call->second.command)) {
    *wait = std::max(call->second.wait_ends - turn.now, absl::ZeroDuration());
  }
  Send(turn, call);
}

Client::Calls::node_type Client::Remove(Calls::iterator call, const absl::Status& status,
                                        const Reply& reply, absl::Duration now) {
  Calls::node_type node = calls_.extract(call);
  const Command& command = node.mapped().command;
  weight_ -= node.mapped().weight;
  holdings_.Answered(command, status, reply, now);
  if (IsAny<command::Register>(command) || (closing_ && calls_.empty())) changed_.notify_all();
  if (node.mapped().completion == nullptr && IsAny<command::Unregister>(command) &&
      ErrorOf(status) != Error::kLeaseExpired && ErrorOf(status) != Error::kClosed) {
    failure_at_close_.Update(status);
  }
  return node;
}

void Client::Fail(Turn& turn, Calls::iterator call, absl::Status status) {
  if (call->second.in_doubt) status = Reconsider(call->second.command, std::move(status));
  Completion* const completion = Remove(call, status, {}, turn.now).mapped().completion;
  if (completion != nullptr) turn.failed.emplace_back(completion, std::move(status));
}

bool Client::OnMessage(std::string_view message) {
  const absl::Status status = ReadAnswers(
      message,
      [this](uint64_t tag, absl::Status answer, Reply&& reply) {
        OnAnswer(tag, std::move(answer), std::move(reply));
      },
      [this](uint64_t max_request_bytes) { OnGreeting(max_request_bytes); });
  if (status.ok()) return true;
  const std::lock_guard lock(mutex_);
  Break(status);
  return true;
}

void Client::OnGreeting(uint64_t max_request_bytes) {
  Turn turn(mutex_);
  if (phase_ != Phase::kDialing) return;
  phase_ = Phase::kRejoining;
  max_request_bytes_ = max_request_bytes;
  std::vector<command::Rejoin> rejoins = holdings_.Rejoins();
  rejoining_ = rejoins.size();
  for (command::Rejoin& rejoin : rejoins) Add(turn, std::move(rejoin), nullptr, /*patient=*/false);
  if (rejoining_ == 0) BecomeReady(turn);
}

void Client::BecomeReady(Turn& turn) {
  phase_ = Phase::kReady;
  if (closing_) pipe_->Append(AppendEndOfWaits);
  holdings_.MakeRenewalsDue();
  retries_.clear();
  for (auto next = calls_.begin(); next != calls_.end();) SendAgain(turn, next++);
  changed_.notify_all();
}

void Client::OnAnswer(uint64_t tag, absl::Status status, Reply&& reply) {
  Turn turn(mutex_);
  const auto call = calls_.find(tag);
  if (call == calls_.end() || !call->second.sent) return;
  Call& answered = call->second;
  answered.sent = false;
  if (status.ok() && !IsReplyTo(answered.command, reply)) {
    status = MakeError(Error::kOutcomeUnknown, address_ + " has answered with the wrong reply");
  }
  const std::optional<Error> error = status.ok() ? std::nullopt : ErrorOf(status);
  if (error == Error::kBusy && answered.patient && turn.now - answered.made < busy_timeout_) {
    if (retries_.empty()) retry_at_ = turn.now + kShortestPause;
    retries_.push_back(tag);
    return changed_.notify_all();
  }
  if (error == Error::kOutcomeUnknown) {
    holdings_.Unheard(answered.command);
    if (LockerOf(answered.command) != nullptr) Break(status);  // To rejoin, in case it has locked.
  }
  const bool rejoined = answered.completion == nullptr && IsAny<command::Rejoin>(answered.command);
  if (rejoined && !status.ok() && error != Error::kLeaseExpired) Break(status);
  if (!status.ok()) {
    Fail(turn, call, std::move(status));
  } else if (auto node = Remove(call, absl::OkStatus(), reply, turn.now);
             node.mapped().completion) {
    turn.lock.unlock();
    node.mapped().completion->Complete(absl::OkStatus(), std::move(reply));
    node = {};
    turn.lock.lock();
  }
  if (!rejoined || rejoining_ == 0) return;
  if (--rejoining_ == 0) BecomeReady(turn);
}

void Client::Break(absl::Status why) {
  trouble_ = std::move(why);
  rejoining_ = 0;
  pipe_->Cancel();
}

void Client::OnEnd(const absl::Status& status) {
  Turn turn(mutex_);
  if (std::exchange(phase_, Phase::kLost) == Phase::kReady) lost_at_ = turn.now;
  redial_at_ = turn.now + std::clamp((turn.now - lost_at_) / 4, kShortestPause, kLongestPause);
  if (trouble_.ok() || !absl::IsCancelled(status)) trouble_ = Unreachable(address_, status);
  pipe_.reset();
  // A server that drains says so thus, and gRPC itself never gives this code.
  const bool no_effect = absl::IsAborted(status);
  for (auto next = calls_.begin(); next != calls_.end();) {
    const auto call = next++;
    Call& lost = call->second;
    const bool doubtful = std::exchange(lost.sent, false) && !no_effect;
    lost.in_doubt |= doubtful;
    if (doubtful) holdings_.Unheard(lost.command);
    const bool stale = lost.completion == nullptr && !IsAny<command::Unregister>(lost.command);
    if (stale || (doubtful && !IsRepeatable(lost.command))) {
      Fail(turn, call,
           MakeError(Error::kBusy, "it is not safe to repeat: " + std::string(trouble_.message())));
    }
  }
  changed_.notify_all();
}

void Client::Keep() {
  pthread_setname_np(pthread_self(), "dormouse-keep");
  for (;;) {
    Turn turn(mutex_);
    if (stopped_) return;
    const absl::Duration next = phase_ == Phase::kReady ? KeepReady(turn) : KeepLost(turn);
    if (turn.failed.empty()) changed_.wait_for(turn.lock, ToWait(next - turn.now));
  }
}

// Each returns when to do so again.
absl::Duration Client::KeepReady(Turn& turn) {
  for (const OwnerId owner : holdings_.TakeDueRenewals(turn.now)) {
    Add(turn, command::Renew{owner}, nullptr, /*patient=*/true);
  }
  if (turn.now >= retry_at_) {
    for (const uint64_t tag : std::exchange(retries_, {})) SendAgain(turn, calls_.find(tag));
  }
  return std::min(holdings_.next_renewal(),
                  retries_.empty() ? absl::InfiniteDuration() : retry_at_);
}

absl::Duration Client::KeepLost(Turn& turn) {
  if (phase_ == Phase::kLost && turn.now >= redial_at_) {
    // We outlive the call, since Close waits for its end.
    const std::shared_ptr<Receiver> self(std::shared_ptr<void>(), static_cast<Receiver*>(this));
    auto pipe = dialer_->Call({address_, kPipelinePath, name_}, self);
    if (pipe.ok()) {
      pipe_ = *std::move(pipe);
      phase_ = Phase::kDialing;
    } else {
      trouble_ = pipe.status();
      redial_at_ = turn.now + kLongestPause;
      changed_.notify_all();
    }
  }
  const absl::Duration give_up_at = lost_at_ + busy_timeout_;
  for (auto next = calls_.begin(); next != calls_.end() && (closing_ || turn.now >= give_up_at);) {
    const auto call = next++;
    Command& command = call->second.command;
    // The server has just been told that the lock is held, and no later Rejoin would release it.
    if (call->second.sent || (phase_ == Phase::kRejoining && LetsGo(command))) continue;
    const auto* unregister = std::get_if<command::Unregister>(&command);
    const bool needless = WaitOf(command) != nullptr || IsAny<command::DropSnapshot>(command) ||
                          (unregister != nullptr && !holdings_.HoldsLocks(unregister->owner));
    if (closing_ && needless) {
      Fail(turn, call, StoreClosed());
    } else if (turn.now >= give_up_at) {
      Fail(turn, call,
           MakeError(Error::kBusy, "the server is lost: " + std::string(trouble_.message())));
    }
  }
  return std::min(phase_ == Phase::kLost ? redial_at_ : absl::InfiniteDuration(),
                  turn.now < give_up_at ? give_up_at : absl::InfiniteDuration());
}

absl::Status Client::Close(bool unregister) {
  const std::lock_guard closing(close_mutex_);
  const auto all_answered = [this] { return calls_.empty(); };
  {
    Turn turn(mutex_);
    if (std::exchange(closing_, true)) return absl::OkStatus();
    if (phase_ == Phase::kReady) pipe_->Append(AppendEndOfWaits);
    changed_.notify_all();
    changed_.wait(turn.lock, all_answered);
    for (const OwnerId owner : holdings_.owners()) {
      if (unregister) Add(turn, command::Unregister{owner}, nullptr, /*patient=*/true);
    }
    changed_.wait(turn.lock, all_answered);
    stopped_ = true;
    changed_.notify_all();
  }
  keeper_.join();
  dialer_.reset();
  return failure_at_close_;
}

}  // namespace dormouse::remote
