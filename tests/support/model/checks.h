// The model's refusals that need only the command and the settings.

#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_CHECKS_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_CHECKS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "dormouse/errors.h"

namespace dormouse::test {

constexpr uint64_t kMaxPage = 10'000;

// The range of a stored time.
inline absl::Time FirstTime() { return absl::FromCivil(absl::CivilYear(1), absl::UTCTimeZone()); }
inline absl::Time LastTime() {
  return absl::FromCivil(absl::CivilYear(10'000), absl::UTCTimeZone()) - absl::Microseconds(1);
}

inline absl::Status Refuse(Error error) { return MakeError(error, "says the model"); }

// `invalid` if any part of `command` is, else `too_large` if any part is.
absl::Status Check(const Command& command, const StoreSettings& settings);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_CHECKS_H_
