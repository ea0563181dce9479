#include "dormouse/status_macros.h"
#include "engine/rules/filter.h"
#include "engine/rules/lifecycle.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

void TakeLockAway(const Draft& draft, Working& instance) {
  if (instance.hold.owner() != 0) EndLock(draft, instance, Cause::kOperator);
}

absl::Status End(const command::Control& command, Draft& draft, Working& instance) {
  if (!command.options.force) DM_RETURN_IF_ERROR(CheckUnlocked(draft, instance));
  instance.hold.mutate_claimed(false);  // There is no next attempt to put off.
  TakeLockAway(draft, instance);
  if (command.action == Action::kTerminate) {
    SetLastError(instance, command.options.reason);
    Complete(draft, instance, ExecutionStatus::kFaulted, Cause::kOperator);
  } else {
    instance.Note(draft.now(), EventKind::kDeleted, Cause::kOperator);
    Erase(draft, instance);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Decide(const command::Control& command, Draft& draft, Decision& decision) {
  decision.effect = Effect::kTidy;
  decision.subject = command.id;
  Working* found = draft.Find(command.id);
  if (found == nullptr) return NotFound(command.id);
  Working& instance = *found;
  if (IsCompleted(instance.head) && command.action != Action::kDelete) return Completed(instance);
  switch (command.action) {
    case Action::kSuspend:
      Suspend(instance, command.options.reason, Cause::kOperator, draft.now());
      break;
    case Action::kResume:
      Resume(instance, Cause::kOperator, draft.now());
      break;
    case Action::kCancel:
      SetCancelRequested(instance, draft.now());
      instance.Note(draft.now(), EventKind::kCancelRequested, Cause::kOperator);
      break;
    case Action::kTerminate:
    case Action::kDelete:
      return End(command, draft, instance);
    case Action::kUnlock:
      TakeLockAway(draft, instance);
      break;
    case Action::kUnpin: {
      const format::KindT& kind = draft.KindOf(instance);
      instance.head.mutate_kind(draft.KindNumber(kind.type, kind.version, /*affinity=*/""));
      break;
    }
  }
  return absl::OkStatus();
}

bool IsPurgeable(const PurgeFilter& filter, format::Micros latest, const Draft& draft,
                 const Working& instance) {
  const format::Head& head = instance.head;
  const bool finished =
      IsCompleted(head) ? filter.completed : filter.uninitialized && !head.initialized();
  return finished && instance.hold.owner() == 0 && head.saved() <= latest &&
         IsOfType(filter.type, draft.KindOf(instance).type);
}

void Purge(Draft& draft, Working& instance) {
  instance.Note(draft.now(), EventKind::kDeleted, Cause::kPurge);
  Erase(draft, instance);
}

void LimitBackOff(const Draft& draft, Working& instance) {
  if (instance.head.attempts() < kSuspectAttempts) return;
  format::NotesT notes = format::ReadNotes(instance.part(format::kNotes));
  const format::Micros latest = draft.now() + BackOff(instance.head.attempts());
  if (notes.retry_at <= latest) return;
  notes.retry_at = latest;
  instance.Set(format::kNotes, format::BuildPart(notes));
}

}  // namespace dormouse::rules
