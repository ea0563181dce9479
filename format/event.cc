#include "format/event.h"

#include "dormouse/names.h"

namespace dormouse::format {
namespace {

EventKind KindOf(PackedEvent packed) { return static_cast<EventKind>((packed >> 9 & 31) - 1); }
Cause CauseOf(PackedEvent packed) { return static_cast<Cause>(packed >> 5 & 15); }

}  // namespace

std::vector<Reason> ListReasons(Reasons reasons) {
  std::vector<Reason> list;
  for (int bit = 0; reasons >> bit != 0; ++bit) {
    if ((reasons >> bit & 1) != 0) list.push_back(static_cast<Reason>(bit));
  }
  return list;
}

bool VerifyEvent(PackedEvent packed) { return IsNamed(KindOf(packed)) && IsNamed(CauseOf(packed)); }

Event UnpackEvent(PackedEvent packed) {
  return {.time = absl::FromUnixMicros(kFirstTime) + absl::Milliseconds(packed >> 14),
          .kind = KindOf(packed),
          .cause = CauseOf(packed),
          .reasons = ListReasons(packed & 31)};
}

}  // namespace dormouse::format
