// The checks that need nothing but the command and the settings.

#ifndef DORMOUSE_ENGINE_RULES_VALIDATE_H_
#define DORMOUSE_ENGINE_RULES_VALIDATE_H_

#include <cstdint>
#include <string_view>

#include "absl/status/status.h"
#include "dormouse/backend.h"
#include "dormouse/options.h"
#include "dormouse/whole.h"

namespace dormouse::rules {

// `invalid`, or else `too_large`. The rules take it that a command has passed this.
absl::Status Validate(const Command& command, const StoreSettings& settings);

// Whether a store could hold it, under the highest limits that there can be.
absl::Status Validate(const Entry& entry);

// `too_large` if `amount` is over `limit`, the value of `setting`. `what` reads "the state has".
absl::Status CheckLimit(std::string_view what, uint64_t amount, std::string_view setting,
                        uint64_t limit);

// The same for a count that goes from `before` to `after`: a limit that has been lowered stops only
// growth.
inline absl::Status CheckGrowth(std::string_view what, uint64_t before, uint64_t after,
                                std::string_view setting, uint64_t limit) {
  return after <= before ? absl::OkStatus() : CheckLimit(what, after, setting, limit);
}

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_VALIDATE_H_
