#ifndef DORMOUSE_FORMAT_EVENT_H_
#define DORMOUSE_FORMAT_EVENT_H_

#include <cstdint>
#include <vector>

#include "dormouse/events.h"
#include "format/record.h"

namespace dormouse::format {

// A bit for each Reason.
using Reasons = uint8_t;
constexpr Reasons BitOf(Reason reason) {
  return static_cast<Reasons>(1U << static_cast<int>(reason));
}
std::vector<Reason> ListReasons(Reasons reasons);

// From the top: milliseconds since kFirstTime, then 5 bits of kind plus one, 4 of cause, 5 of
// reasons.
constexpr PackedEvent PackEvent(Micros time, EventKind kind, Cause cause, Reasons reasons) {
  return static_cast<uint64_t>(time - kFirstTime) / 1000 << 14 |
         (static_cast<uint64_t>(kind) + 1) << 9 | static_cast<uint64_t>(cause) << 5 | reasons;
}
// Whether its kind and its cause have names.
bool VerifyEvent(PackedEvent packed);
// Leaves `id` and `type` unset.
Event UnpackEvent(PackedEvent packed);

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_EVENT_H_
