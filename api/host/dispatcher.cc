#include "api/host/dispatcher.h"

#include <system_error>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace dormouse::host {

// A clock may be calling `on_jump` just as the host goes, so that has a life of its own.
struct Dispatcher::ClockWatch {
  std::mutex mutex;
  Loop* loop = nullptr;
  std::function<void()> on_jump = [this] {
    const std::lock_guard lock(mutex);
    if (loop != nullptr) loop->Post([] {});
  };
};

Dispatcher::Dispatcher(Store& store, Named<WorkflowFactory> workflows, HostOptions options,
                       Owner owner)
    : shared_{store, std::move(options), std::move(workflows)},
      residents_(shared_, pool_,
                 [this](const Address& address) { return intake_.TakeWaiting(address); }),
      intake_(shared_, residents_, std::move(owner)),
      clock_watch_(std::make_shared<ClockWatch>()) {}

absl::Status Dispatcher::Start() {
  clock_watch_->loop = &shared_.loop;
  shared_.options.clock->Watch({clock_watch_, &clock_watch_->on_jump});
  try {
    pool_.Start(shared_.options.threads);
    thread_ = std::thread(&Dispatcher::Run, this);
  } catch (const std::system_error& error) {
    return MakeError(Error::kBusy, absl::StrFormat("cannot start a thread: %s", error.what()));
  }
  return absl::OkStatus();
}

absl::Status Dispatcher::Serve(Peers::Handler handler) {
  absl::Status status = shared_.options.peers->Serve(std::move(handler));
  serving_ = status.ok();
  return status;
}

absl::Status Dispatcher::Submit(Request&& request, Host::Callback&& done,
                                std::optional<Errand> errand) {
  if (shared_.stopping) return Stopped();
  if (!request.type.empty() && !shared_.workflows.contains(request.type)) {
    return MakeError(Error::kInvalid,
                     absl::StrFormat("this host has no workflow for the type \"%s\"",
                                     absl::CHexEscape(request.type)));
  }
  if (calls_.fetch_add(1) >= shared_.options.max_calls) {
    --calls_;
    return MakeError(Error::kBusy, absl::StrFormat("%d calls are under way, which is max_calls",
                                                   shared_.options.max_calls));
  }
  Calls call;
  call.push_back({.request = std::move(request), .done = std::move(done), .errand = errand});
  const bool posted = shared_.loop.Post([this, arriving = std::move(call)]() mutable {
    arriving.front().arrived = shared_.loop.now().wall;
    intake_.Route(residents_.TakeReturned());
    intake_.Route(std::move(arriving));
  });
  return posted ? absl::OkStatus() : Stopped();
}

absl::Status Dispatcher::CatchUp() {
  std::promise<absl::Status> promise;
  std::future<absl::Status> outcome = promise.get_future();
  const bool posted = shared_.loop.Post([this, waiting = std::move(promise)]() mutable {
    catching_up_.push_back(std::move(waiting));
    progress_at_round_.reset();
  });
  return posted ? outcome.get() : Stopped();
}

absl::Status Dispatcher::Stop() {
  const std::lock_guard joining(join_mutex_);
  if (thread_.joinable()) {
    shared_.loop.Post([this] {
      shared_.stopping = stopping_ = true;
      intake_.Stop();
      residents_.StopAll();
    });
    if (serving_) shared_.options.peers->Stop();
    thread_.join();
  }
  pool_.Join();
  const std::lock_guard lock(clock_watch_->mutex);
  clock_watch_->loop = nullptr;
  return residents_.failure_at_stop();
}

void Dispatcher::Run() {
  BecomeHostThread("dormouse-host");
  for (absl::Duration wait;;) {
    shared_.loop.Turn(wait);
    intake_.Route(residents_.Drive());
    pool_.Flush();
    const bool more = intake_.Pump() || residents_.needs_driving();
    Answer();
    wait = more || CheckCaughtUp() ? absl::ZeroDuration() : residents_.UntilNextAlarm();
    if (!stopping_ || more || residents_.size() > 0) continue;
    if (intake_.Unregister() && shared_.loop.Close()) return;
  }
}

void Dispatcher::Answer() {
  for (Calls& answered = shared_.answered; !answered.empty(); answered.pop_front()) {
    Call& call = answered.front();
    if (call.done == nullptr) continue;
    --calls_;
    ++answers_;
    if (call.in_doubt && !call.answer.ok() &&
        ErrorOf(call.answer.status()) != Error::kOutcomeUnknown) {
      call.answer = MakeError(Error::kOutcomeUnknown,
                              absl::StrFormat("another host may have run the request, and then: %s",
                                              call.answer.status().message()));
    }
    call.done(std::move(call.answer));
  }
}

// Being at rest is not enough, as news may be on its way. So at rest it asks the store outright,
// about every resident and about work to claim. It has caught up when such a round brings nothing.
bool Dispatcher::CheckCaughtUp() {
  if (stopping_) TellCaughtUp(Stopped());
  if (catching_up_.empty() || !residents_.at_rest() || !intake_.at_rest()) return false;
  const uint64_t progress = residents_.steps() + answers_;
  if (std::exchange(progress_at_round_, progress) == progress) {
    TellCaughtUp(intake_.trouble());
    return false;
  }
  residents_.DoubtAll();
  intake_.Doubt();
  return true;
}

void Dispatcher::TellCaughtUp(const absl::Status& status) {
  for (std::promise<absl::Status>& promise : catching_up_) promise.set_value(status);
  catching_up_.clear();
}

}  // namespace dormouse::host
