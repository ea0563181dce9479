#include "engine/rules/lifecycle.h"

#include <algorithm>

#include "engine/rules/keys.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "format/parts.h"

namespace dormouse::rules {
namespace {

using format::kNever;
using format::Micros;

constexpr size_t kLongestNote = 64 << 10;

void EditNotes(Working& instance, const auto& edit) {
  format::NotesT notes = format::ReadNotes(instance.part(format::kNotes));
  edit(notes);
  instance.Set(format::kNotes, format::BuildPart(notes));
}

void EndSuspension(Working& instance) {
  instance.head.mutate_attempts(0);
  if (!instance.head.suspended()) return;
  instance.head.mutate_suspended(false);
  instance.hold.mutate_told_suspended(false);
  EditNotes(instance, [](format::NotesT& notes) { notes.suspension_reason.clear(); });
}

void EndClaim(Working& instance, Cause cause, Micros when, uint64_t max_attempts) {
  const uint16_t attempts = instance.head.attempts();
  if (attempts == 0) return;
  if (cause == Cause::kUnstarted) return instance.head.mutate_attempts(attempts - 1);
  if (attempts >= kSuspectAttempts) {
    EditNotes(instance, [&](format::NotesT& notes) { notes.retry_at = when + BackOff(attempts); });
  }
  if (attempts >= max_attempts && !instance.head.suspended()) {
    Suspend(instance, "quarantined", Cause::kAttempts, when);
  }
}

Cause CauseOf(format::OwnerState ended) {
  switch (ended) {
    case format::OwnerState::Unregistered:
      return Cause::kUnregistered;
    case format::OwnerState::Closed:
      return Cause::kStoreClosed;
    case format::OwnerState::Lapsed:
      return Cause::kLeaseLapsed;
    default:
      return Cause::kProcessDied;
  }
}

void EndLockAt(Working& instance, Cause cause, Micros when, uint64_t max_attempts) {
  const bool lost =
      cause == Cause::kLeaseLapsed || cause == Cause::kProcessDied || cause == Cause::kOperator;
  const bool claimed = instance.hold.claimed();
  instance.hold = {};
  instance.Note(when, lost ? EventKind::kLockLost : EventKind::kUnloaded, cause);
  // If it was lost before, it has been waiting since then.
  if (lost && instance.head.lost() == kNever) instance.head.mutate_lost(when);
  if (claimed) EndClaim(instance, cause, when, max_attempts);
}

}  // namespace

void EndLock(const Draft& draft, Working& instance, Cause cause) {
  EndLockAt(instance, cause, draft.now(), *draft.settings().max_attempts);
}

void EndLockOfEndedOwner(const Draft& draft, Working& instance) {
  const format::OwnerT& owner = *draft.catalog().FindOwner(instance.hold.owner());
  if (owner.state == format::OwnerState::Live) return;
  EndLockAt(instance, CauseOf(owner.state), owner.ended, owner.max_attempts);
}

Micros BackOff(int attempts) {
  constexpr int kMostDoublings = 20;  // About twelve days.
  return Micros{1'000'000} << std::min(attempts - kSuspectAttempts, kMostDoublings);
}

void Suspend(Working& instance, std::string_view reason, Cause cause, Micros when) {
  instance.head.mutate_suspended(true);
  EditNotes(instance, [&](format::NotesT& notes) {
    notes.suspension_reason = reason.substr(0, kLongestNote);
  });
  instance.Note(when, EventKind::kSuspended, cause);
}

void Resume(Working& instance, Cause cause, Micros when) {
  EndSuspension(instance);
  instance.Note(when, EventKind::kResumed, cause);
}

void SetCancelRequested(Working& instance, Micros when) {
  if (CancelRequested(instance.part(format::kNotes)) == (when != kNever)) return;
  instance.hold.mutate_told_cancel(false);
  EditNotes(instance, [&](format::NotesT& notes) { notes.cancel_requested = when; });
}

void SetLastError(Working& instance, std::string_view error) {
  if (error.empty()) return;
  EditNotes(instance,
            [&](format::NotesT& notes) { notes.last_error = error.substr(0, kLongestNote); });
}

void Complete(Draft& draft, Working& instance, ExecutionStatus status, Cause cause) {
  instance.head.mutate_status(static_cast<uint8_t>(status));
  instance.head.mutate_saved(draft.now());
  instance.head.mutate_lost(kNever);
  instance.head.mutate_pending_timer(kNever);
  instance.hold = {};
  instance.Set(format::kTimers, {});
  EndSuspension(instance);
  SetCancelRequested(instance, kNever);
  FreeAllKeys(draft, instance);
  BuryInbox(draft, instance, Undeliverable::kCompleted);
  instance.Note(draft.now(), EventKind::kCompleted, cause);
}

void Erase(Draft& draft, Working& instance) {
  FreeAllKeys(draft, instance);
  BuryInbox(draft, instance, Undeliverable::kDeleted);
  for (const format::Item& item : format::ReadItems(instance.part(format::kMetadata))) {
    draft.PutRow(format::MetadataRow(instance.id, item.name), std::nullopt);
  }
  instance.Erase();
}

}  // namespace dormouse::rules
