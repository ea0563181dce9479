// The steps in an instance's life that more than one command can bring about.

#ifndef DORMOUSE_ENGINE_RULES_LIFECYCLE_H_
#define DORMOUSE_ENGINE_RULES_LIFECYCLE_H_

#include <string_view>

#include "dormouse/events.h"
#include "engine/rules/draft.h"

namespace dormouse::rules {

// Ends its lock, with all that follows from `cause`: recovery, back-off or
// quarantine.
void EndLock(const Draft& draft, Working& instance, Cause cause);
// Does nothing if its holder is live.
void EndLockOfEndedOwner(const Draft& draft, Working& instance);

// How long it waits after this many attempts. REQUIRES: at least kSuspectAttempts.
format::Micros BackOff(int attempts);

void Suspend(Working& instance, std::string_view reason, Cause cause, format::Micros when);
void Resume(Working& instance, Cause cause, format::Micros when);
// kNever withdraws the request.
void SetCancelRequested(Working& instance, format::Micros when);
// Does nothing if `error` is empty.
void SetLastError(Working& instance, std::string_view error);

void Complete(Draft& draft, Working& instance, ExecutionStatus status, Cause cause);
// Removes it and all its rows. Its messages become dead letters.
void Erase(Draft& draft, Working& instance);

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_LIFECYCLE_H_
