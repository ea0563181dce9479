// Every failure is an absl::Status that carries one of the names below. Nothing throws.

#ifndef DORMOUSE_ERRORS_H_
#define DORMOUSE_ERRORS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "dormouse/names.h"

namespace dormouse {

// Enumerator, name, and the nearest absl::StatusCode. Only `outcome_unknown` leaves any doubt:
// after each of the others, the call has changed nothing.
#define DORMOUSE_ERRORS(X)                                                                         \
  X(kInvalid, "invalid", kInvalidArgument)               /* the request is malformed */            \
  X(kTooLarge, "too_large", kOutOfRange)                 /* past a limit, which it names */        \
  X(kLeaseExpired, "lease_expired", kFailedPrecondition) /* the owner has ended */                 \
  X(kAlreadyExists, "already_exists", kAlreadyExists)    /* the id is taken */                     \
  X(kNotFound, "not_found", kNotFound)                   /* no instance has the id */              \
  X(kCompleted, "completed", kFailedPrecondition)        /* the instance has finished */           \
  X(kSuspended, "suspended", kFailedPrecondition)        /* it gives the reason */                 \
  X(kWrongHost, "wrong_host", kFailedPrecondition)       /* pinned to a machine, which it names */ \
  X(kLocked, "locked", kAborted)                         /* held; it names the holder */           \
  X(kNotReady, "not_ready", kFailedPrecondition)         /* no state has been saved yet */         \
  X(kLockLost, "lock_lost", kAborted)                    /* the lock has ended */                  \
  X(kKeyNotFound, "key_not_found", kNotFound)            /* the key is not held */                 \
  X(kKeyCompleted, "key_completed", kFailedPrecondition) /* the key no longer loads */             \
  X(kKeyTaken, "key_taken", kAlreadyExists)              /* it names the instance with the key */  \
  X(kBusy, "busy", kUnavailable)                         /* overloaded: try again */               \
  X(kNoSpace, "no_space", kResourceExhausted)            /* the disk is full */                    \
  X(kOutcomeUnknown, "outcome_unknown", kUnknown)        /* the disk failed mid-commit */          \
  X(kIoError, "io_error", kInternal)                     /* any other failure of a file */         \
  X(kInUse, "in_use", kUnavailable)                      /* the store is open elsewhere */         \
  X(kCorrupt, "corrupt", kDataLoss)                      /* damage; it names the file */           \
  X(kNewerFormat, "newer_format", kUnimplemented)        /* written by a later release */          \
  X(kClosed, "closed", kCancelled)                       /* the store has been closed */

enum class Error : uint8_t {
#define DORMOUSE_ENUMERATOR(enumerator, name, code) enumerator,
  DORMOUSE_ERRORS(DORMOUSE_ENUMERATOR)
#undef DORMOUSE_ENUMERATOR
};

constexpr auto Names(Error /*tag*/) {
#define DORMOUSE_NAME(enumerator, name, code) name,
  return std::array{DORMOUSE_ERRORS(DORMOUSE_NAME)};
#undef DORMOUSE_NAME
}

absl::Status MakeError(Error error, std::string_view message);

// The name that `status` carries; none if it is OK or did not come from Dormouse.
std::optional<Error> ErrorOf(const absl::Status& status);

// The owner that a `locked` or a `wrong_host` names has this address, unless it is empty.
std::string AddressOf(const absl::Status& status);
absl::Status WithAddress(absl::Status status, std::string_view address);

}  // namespace dormouse

#endif  // DORMOUSE_ERRORS_H_
