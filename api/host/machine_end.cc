// How a Machine gives up steps, and lets go of its instance.

#include <utility>

#include "api/host/machine.h"

namespace dormouse::host {
namespace {

constexpr size_t kLongestError = 1000;

}  // namespace

// The workflow in memory has then gone further than any save will, so it must not run again.
void Machine::DropStep(const absl::Status& why) {
  // `closed` would let another host that had forwarded the request run it again.
  const bool goes_on = ErrorOf(why) == Error::kClosed && notes_.HasUnfinished();
  Refuse(step_->call,
         goes_on ? MakeError(Error::kOutcomeUnknown,
                             "the host has stopped, and the step will go on from its checkpoint")
                 : why,
         answered_);
  step_.reset();
  phase_ = Phase::kNoStep;
  leaving_ = true;
}

void Machine::Fail(const absl::Status& why, bool has_caller) {
  failure_ = why;
  leaving_ = verdict_due_ = true;
  // They would load it again, only to wait behind the same step as it failed again.
  if (on_failure_ == UnhandledAction::kAbandon && !has_caller) Refuse(calls(), why, answered_);
}

// Gives up every step that is not already on its way to the disk.
void Machine::Abort(const absl::Status& why) {
  if (aborted_.ok()) aborted_ = why;
  if (unsaved_.checkpoint) phase_ = Phase::kCheckpointed;
  Refuse(unsaved_.replies, why, answered_);
  unsaved_ = {};
  initialized_ = stored_;
  leaving_ = true;
}

void Machine::Lose(const absl::Status& why) {
  if (std::exchange(lost_, true) || unlocked_) return;
  Abort(why);
  const std::optional<Error> error = ErrorOf(why);
  if (error != Error::kLockLost && error != Error::kLeaseExpired &&
      error != Error::kOutcomeUnknown) {
    Refuse(calls(), why, answered_);  // Another load would meet the same trouble.
  }
}

Order Machine::Leave() {
  const bool failed = !failure_.ok();
  Order end = failed || steps_ > 0 ? Order::kRelease : Order::kReleaseUnstarted;
  if (failed && initialized_ && on_failure_ == UnhandledAction::kTerminate) end = Order::kTerminate;
  if (!failed && !initialized_ && !worth_keeping_ && !agenda_.has_messages()) end = Order::kDelete;
  if (expired_) end = Order::kDelete;
  if (lost_) end = Order::kRelease;
  if (unlocked_) end = Order::kForget;

  if (std::exchange(verdict_due_, false) && initialized_ && !lost_) AddVerdict();
  // These two take no lock, so a save must first show that this one still holds.
  const bool forces = end == Order::kTerminate || end == Order::kDelete;
  if (forces && !std::exchange(lock_tested_, true)) unsaved_.dirty = true;
  if (unsaved_.dirty) {
    unsaved_.changes.unlock = !failed && !forces;  // Only a release can record an error.
    return Save();
  }
  phase_ = Phase::kEnded;
  return end;
}

void Machine::AddVerdict() {
  Changes& changes = unsaved_.changes;
  switch (on_failure_) {
    case UnhandledAction::kAbandon:
    case UnhandledAction::kTerminate:
      return;
    case UnhandledAction::kCancel: {
      // Whoever claims it next restores the last good state, and cancels that.
      Step cancel{.occasion = Occasion::kFailure, .instance = id_, .created = created_};
      notes_.SetUnfinished(cancel, changes);
      changes.status = ExecutionStatus::kExecuting;
      break;
    }
    case UnhandledAction::kAbandonAndSuspend:
      changes.suspend = error();
      break;
  }
  unsaved_.dirty = true;
}

std::optional<std::string> Machine::error() const {
  const absl::Status& status = failure_.ok() ? aborted_ : failure_;
  if (status.ok()) return std::nullopt;
  return std::string(status.message().substr(0, kLongestError));
}

}  // namespace dormouse::host
