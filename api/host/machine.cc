#include "api/host/machine.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

namespace dormouse::host {
namespace {

// With a backlog of messages there is no watch, so it looks this often for an operator's action.
constexpr absl::Duration kBacklogLookPeriod = absl::Milliseconds(100);

// Whether a save was refused for what it asked, and not for the state of the store or the lock.
bool IsWorkflowsFault(const absl::Status& status) {
  const std::optional<Error> error = ErrorOf(status);
  return error == Error::kInvalid || error == Error::kTooLarge || error == Error::kKeyTaken ||
         error == Error::kKeyNotFound || error == Error::kAlreadyExists;
}

bool HasCaller(const Calls& calls) {
  return std::ranges::any_of(calls, [](const Call& call) { return call.done != nullptr; });
}

}  // namespace

Machine::Machine(const HostOptions& options, Grant& grant, absl::Time asked, Calls& answered)
    : options_(options),
      answered_(answered),
      id_(grant.id),
      created_(grant.created),
      type_(std::move(grant.type)),
      agenda_(grant),
      notes_(std::move(grant.metadata)),
      informed_until_(asked),
      cancel_requested_(grant.cancel_requested),
      stored_(grant.initialized),
      initialized_(grant.initialized),
      recovered_(std::ranges::count(grant.reasons, Reason::kRecovered) > 0),
      suspect_(grant.attempts > 1),
      worth_keeping_(grant.message_count > 0 || grant.last_error),
      on_failure_(options.settings.unhandled_action) {
  if (!grant.due_timers.empty()) due_until_ = agenda_.next_timer().first;
  informed_until_ = std::max(informed_until_, due_until_);
  const absl::Status read = notes_.Read(step_);
  if (step_ && step_->occasion == Occasion::kFailure) on_failure_ = UnhandledAction::kTerminate;
  if (!read.ok()) {
    step_ = Step{.failure = read};
  } else if (grant.status != ExecutionStatus::kExecuting ||
             (step_ && step_->occasion == Occasion::kMessage && grant.message_count == 0)) {
    step_.reset();  // Something other than a host has dealt with it.
    recovered_ = recovered_ || grant.status == ExecutionStatus::kExecuting;
  } else if (!step_) {
    step_.emplace().occasion = Occasion::kStart;
  }
}

Order Machine::Next(const Clock::Reading& now, bool crowded) {
  if (phase_ == Phase::kEnded) return Order::kWait;
  if (phase_ == Phase::kCheckpointed) {
    phase_ = Phase::kRunning;
    return Order::kResume;
  }
  if (phase_ == Phase::kDelayed && !aborted_.ok()) DropStep(aborted_);
  if (phase_ == Phase::kDelayed && stopping_) DropStep(Stopped());
  if (phase_ == Phase::kDelayed && now.monotonic >= resume_at_) {
    ++step_->delays;
    phase_ = Phase::kRunning;
    return Order::kRun;
  }
  if (const Order order = Proceed(now, crowded); order != Order::kWait) return order;

  if (!saving_ && !asking_) {
    if (leaving_ && phase_ == Phase::kNoStep) return Leave();
    if (unsaved_.urgent) return Save();
    if (in_doubt_ && !leaving_) return Look(now.wall);
  }
  // An instance that is loaded for one step and then unloaded is spared the cost of a watch.
  const bool stays = phase_ == Phase::kDelayed || (!leaving_ && (steps_ > 0 || agenda_.behind()));
  if (!stays || watching_ || agenda_.full()) return Order::kWait;
  watching_ = true;
  return Order::kWatch;
}

std::optional<Occasion> Machine::First(absl::Time now) const {
  if (step_) return step_->occasion;
  if (cancel_requested_) return Occasion::kCancel;
  return agenda_.First(now);
}

// Begins the next step, or finds out what it must know first.
Order Machine::Proceed(const Clock::Reading& now, bool crowded) {
  const absl::Time wall = std::max(now.wall, due_until_);
  Calls& calls = agenda_.calls();
  if (crowded && steps_ >= kTurn) leaving_ = true;
  while (phase_ == Phase::kNoStep && !leaving_ && !asking_) {
    std::optional<Occasion> first = First(wall);
    // Only a request can begin an instance's life.
    if (!initialized_ && !step_) {
      first = calls.empty() ? std::nullopt : std::optional(Occasion::kRequest);
    }
    if (!first) {
      Idle(now.monotonic, crowded);
      break;
    }
    idle_since_.reset();
    if (!MayBegin() || (first == Occasion::kMessage && !agenda_.has_messages())) break;
    if (step_) return Begin(*first, wall);

    if (first == Occasion::kTimer) {
      const auto [due, name] = agenda_.next_timer();
      if (SetsTimer(name)) break;  // Until that is durable, a retry could give it another time.
      if (due > informed_until_) return Look(wall);
    } else if (first == Occasion::kMessage) {
      const bool stale = steps_ > steps_at_look_ && wall - informed_until_ > kBacklogLookPeriod;
      if (!watching_ && stale) return Look(wall);
    } else if (first == Occasion::kRequest) {
      Call& call = calls.front();
      if (!call.informed) return Look(wall);
      if (!call.request.request_id.empty()) {
        if (std::optional<Bytes> reply = notes_.FindReply(call.request.request_id)) {
          Repeat(*std::move(reply));
          continue;
        }
        if (!std::exchange(call.receipt_sought, true)) {
          asking_ = true;
          return Order::kFindReceipt;
        }
      }
      if (!initialized_ && call.request.type.empty()) {
        leaving_ = true;  // The store will tell it that there is nothing here.
        break;
      }
    }
    return Begin(*first, wall);
  }
  return Order::kWait;
}

void Machine::Idle(absl::Duration now, bool crowded) {
  if (!idle_since_) idle_since_ = now;
  // Not sooner, since a save resets the count of attempts that catches a step which kills its host.
  if (recovered_) {
    unsaved_.dirty = unsaved_.urgent = true;
    unsaved_.changes.status = ExecutionStatus::kIdle;
  }
  const absl::Duration idle = now - *idle_since_;
  if (steps_ == 0 || crowded || idle >= options_.settings.time_to_unload) leaving_ = true;
  if (unsaved_.dirty && idle >= options_.settings.time_to_persist) unsaved_.urgent = true;
}

bool Machine::MayBegin() const {
  return !unsaved_.sealed && unsaved_.steps < kTurn && !(saving_ && saving_->sealed);
}

bool Machine::SetsTimer(std::string_view name) const {
  return unsaved_.changes.set_timers.contains(name) ||
         (saving_ && saving_->changes.set_timers.contains(name));
}

// A watch tells of a message only some time after its post has returned. A look has no such gap, so
// the order of delivery is the same whether or not the instance is in memory.
Order Machine::Look(absl::Time now) {
  if (saving_) return Order::kWait;  // Its acknowledgements would leave the count in doubt.
  for (Call& call : calls()) call.informed = true;
  informed_until_ = now;
  steps_at_look_ = steps_;
  in_doubt_ = false;
  asking_ = true;
  return Order::kLook;
}

Order Machine::Begin(Occasion occasion, absl::Time now) {
  if (!step_) {
    step_.emplace().occasion = occasion;
    if (occasion == Occasion::kRequest) MoveFirst(agenda_.calls(), step_->call);
    if (occasion == Occasion::kTimer) {
      std::tie(step_->due, step_->timer) = agenda_.next_timer();
      due_until_ = absl::InfinitePast();
    }
    if (occasion == Occasion::kTimer || occasion == Occasion::kCancel) {
      step_->salt = notes_.Salt(step_->timer);
    }
  }
  if (occasion == Occasion::kMessage) step_->message = agenda_.TakeMessage();
  step_->instance = id_;
  step_->created = created_;
  step_->began = now;
  phase_ = Phase::kRunning;
  return Order::kRun;
}

// Answers the first call, which is a repeat, no sooner than the call that it repeats.
void Machine::Repeat(Bytes reply) {
  calls().front().answer = std::move(reply);
  Calls* const with = !unsaved_.replies.empty() ? &unsaved_.replies
                      : saving_                 ? &saving_->replies
                                                : &answered_;
  MoveFirst(calls(), *with);
}

void Machine::Checkpoint() {
  phase_ = Phase::kCheckpointed;
  if (!aborted_.ok()) return;
  phase_ = Phase::kCheckpointing;
  Absorb();
  notes_.SetUnfinished(*step_, unsaved_.changes);
  unsaved_.changes.status = ExecutionStatus::kExecuting;
  unsaved_.checkpoint = unsaved_.urgent = true;
}

void Machine::Ran(const Clock::Reading& now) {
  if (!aborted_.ok()) return DropStep(aborted_);
  if (step_->skipped) return DropStep(Stopped());
  if (const absl::Status failure = step_->failure; !failure.ok()) {
    Fail(failure, HasCaller(step_->call));
    return DropStep(failure);
  }
  // A receipt is deleted, since a store may keep what is completed.
  expired_ = step_->completion && type_ == kReceiptType;
  if (expired_) return DropStep(Stopped());
  if (!step_->delay) return Finish();
  resume_at_ = now.monotonic + *std::exchange(step_->delay, std::nullopt);
  phase_ = Phase::kDelayed;
}

// Takes what the step has done so far, to be saved.
void Machine::Absorb() {
  Changes& done = step_->changes;
  for (const std::string& name : done.clear_timers) {
    agenda_.ClearTimer(name);
    notes_.SetSalt(name, std::nullopt, unsaved_.changes);
  }
  for (const auto& [name, due] : done.set_timers) {
    agenda_.SetTimer(name, due);
    // It may have fired for that very time before.
    const bool past = due <= step_->began;
    notes_.SetSalt(name, past ? std::optional(KeyOf(*step_)) : std::nullopt, unsaved_.changes);
  }
  // The calls that are waiting may no longer be for this instance, or for this host.
  if (!done.free_keys.empty() || !done.complete_keys.empty() ||
      (done.affinity && !done.affinity->empty() && done.affinity != options_.machine)) {
    leaving_ = true;
  }
  if (!initialized_) unsaved_.changes.type = type_;
  unsaved_.Add(done);
  initialized_ = true;
}

void Machine::Finish() {
  Step& step = *step_;
  Changes& changes = unsaved_.changes;
  const auto set_it_again = [&] {
    const Bytes salt = notes_.Salt(step.timer);  // Its own key, if that was before a checkpoint.
    return step.changes.set_timers.contains(step.timer) ||
           (!salt.empty() && salt.view() == KeyOf(step).ToString());
  };
  if (step.occasion == Occasion::kTimer && agenda_.HasTimer(step.timer, step.due) &&
      !set_it_again()) {
    step.changes.clear_timers.push_back(step.timer);
  }
  Absorb();
  if (step.occasion == Occasion::kMessage) ++changes.ack;
  if (step.occasion == Occasion::kCancel) {
    changes.ack_cancel = true;
    notes_.SetSalt("", KeyOf(step), changes);
    leaving_ = true;  // A watch could not tell the next request to cancel from this one.
  }
  if (step.occasion == Occasion::kFailure && !step.completion) {
    step.completion = ExecutionStatus::kCanceled;
  }
  for (Call& call : step.call) {
    if (!call.request.request_id.empty()) {
      notes_.AddReply(call, step.reply, options_.remembered_replies, changes);
    }
    call.answer = std::move(step.reply);
  }
  unsaved_.urgent |= notes_.ClearUnfinished(changes) || step.occasion == Occasion::kStart ||
                     !step.call.empty() || suspect_ || unsaved_.steps >= kTurn;
  MoveAll(step.call, unsaved_.replies);
  changes.status = step.completion.value_or(ExecutionStatus::kIdle);
  if (step.completion && options_.reply_retention > absl::ZeroDuration()) {
    for (Spawn& receipt : notes_.Receipts()) changes.spawn.push_back(std::move(receipt));
  }
  if (step.completion || step.unload) leaving_ = true;
  ++steps_;
  step_.reset();
  phase_ = Phase::kNoStep;
}

Order Machine::Save() {
  saving_.emplace(std::move(unsaved_));
  unsaved_ = {};
  recovered_ = false;
  return Order::kSave;
}

void Machine::Saved(const absl::Status& status) {
  Batch& batch = *saving_;
  if (ErrorOf(status) == Error::kAlreadyExists && !lost_) {
    // A key has led the same request to two instances, and the other has left the receipt.
    const size_t clashes = std::erase_if(batch.changes.spawn, [&](const Spawn& spawn) {
      return spawn.type == kReceiptType && absl::StrContains(status.message(), spawn.id.ToString());
    });
    if (clashes > 0) {
      unsaved_ = std::move(batch);
      return saving_.reset();
    }
  }
  if (status.ok()) {
    stored_ = stored_ || batch.changes.state;
    suspect_ = suspect_ && batch.checkpoint;
    unlocked_ = EndsTheLock(batch.changes);
    agenda_.Acknowledged(batch.changes.ack);
    MoveAll(batch.replies, answered_);
  } else {
    if (batch.steps > 0 && IsWorkflowsFault(status)) {
      Abort(status);
      Fail(status, HasCaller(batch.replies) || (batch.checkpoint && HasCaller(step_->call)));
    } else {
      Lose(status);
    }
    // Whatever was heard meanwhile, only this tells what became of a checkpoint.
    if (batch.checkpoint) aborted_ = status;
    Refuse(batch.replies, status, answered_);
  }
  if (batch.checkpoint) phase_ = Phase::kCheckpointed;
  saving_.reset();
}

void Machine::Looked(const absl::StatusOr<Instance>& found) {
  asking_ = false;
  if (ErrorOf(found.status()) == Error::kNotFound || (found.ok() && !found->locked_by)) {
    return Lose(MakeError(Error::kLockLost,
                          absl::StrFormat("the lock on instance %s has ended", id_.ToString())));
  }
  if (!found.ok()) return Lose(found.status());
  agenda_.Expect(found->message_count);
  cancel_requested_ |= found->cancel_requested;
  leaving_ |= found->suspended;
}

void Machine::Heard(absl::StatusOr<News> news) {
  if (!news.ok()) return Lose(news.status());
  watching_ = false;
  agenda_.Show(std::move(news->messages));
  cancel_requested_ |= news->cancel_requested;
  leaving_ |= news->suspension_reason.has_value();
}

void Machine::FoundReceipt(const absl::StatusOr<Instance>& found) {
  asking_ = false;
  absl::StatusOr<std::optional<Bytes>> reply = ReadReceipt(found);
  // The call that it was for may have been refused meanwhile.
  if (calls().empty() || !calls().front().receipt_sought || (reply.ok() && !*reply)) return;
  calls().front().answer = reply.ok() ? absl::StatusOr<Bytes>(**reply) : reply.status();
  MoveFirst(calls(), answered_);
}

Clock::Reading Machine::alarm() const {
  Clock::Reading alarm{absl::InfiniteFuture(), absl::InfiniteDuration()};
  if (phase_ == Phase::kDelayed) alarm.monotonic = resume_at_;
  if (!idle() || asking_) return alarm;
  absl::Duration wait = options_.settings.time_to_unload;
  if (unsaved_.dirty && !unsaved_.urgent) wait = std::min(wait, options_.settings.time_to_persist);
  return {agenda_.next_timer().first, *idle_since_ + wait};
}

bool Machine::at_rest() const {
  return (idle() || phase_ == Phase::kDelayed) && !saving_ && !asking_;
}

}  // namespace dormouse::host
