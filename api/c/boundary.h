// What every function of dormouse.h does on the way in and out: it checks and converts arguments,
// and turns a status or an exception into a code and a message.

#ifndef DORMOUSE_API_C_BOUNDARY_H_
#define DORMOUSE_API_C_BOUNDARY_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse.h"
#include "dormouse/id.h"
#include "dormouse/message.h"
#include "dormouse/options.h"

namespace dormouse::c {

// Ends the call with `invalid`. It throws, which a Guard must catch anyway, so that an argument is
// checked in the expression that passes it on, and so before anything has been done.
[[noreturn]] void Refuse(std::string_view argument, std::string_view problem);

// Each sets `*message`, unless `message` is null. The second is for use in a catch block.
dormouse_code Report(const absl::Status& failure, char** message);
dormouse_code ReportException(char** message) noexcept;

// Runs `body`, which returns a Status.
dormouse_code Guard(char** message, auto&& body) noexcept {
  if (message != nullptr) *message = nullptr;
  try {
    const absl::Status status = body();
    return status.ok() ? DORMOUSE_OK : Report(status, message);
  } catch (...) {
    return ReportException(message);
  }
}

template <class T>
T& Need(T* pointer, const char* argument) {
  if (pointer == nullptr) Refuse(argument, "is NULL");
  return *pointer;
}

// A place for a result, which is cleared.
template <class T>
T& Out(T* pointer, const char* argument) {
  return Need(pointer, argument) = T{};
}

// A copy for dormouse_free, or null if there is no memory.
char* CopyOut(std::string_view text) noexcept;

inline std::string_view ToView(dormouse_slice slice, const char* argument) {
  if (slice.size == 0) return "";
  if (slice.data == nullptr) Refuse(argument, "is NULL, but its size is not 0");
  if (slice.size > PTRDIFF_MAX) Refuse(argument, "has a negative size");
  return {slice.data, slice.size};
}

inline std::string ToString(dormouse_slice slice, const char* argument) {
  return std::string(ToView(slice, argument));
}

inline absl::Duration ToDuration(int64_t microseconds, const char* argument) {
  // Elsewhere -1 often means for ever, and the store would take it for 0.
  if (microseconds < 0) Refuse(argument, "is negative; for no limit, give DORMOUSE_FOREVER");
  return microseconds == DORMOUSE_FOREVER ? absl::InfiniteDuration()
                                          : absl::Microseconds(microseconds);
}

InstanceId ToId(const dormouse_id* id);
dormouse_id FromId(InstanceId id);

LoadOptions ToLoadOptions(uint32_t flags, int64_t timeout);
Outgoing ToOutgoing(const dormouse_id* id, dormouse_slice key, dormouse_slice payload,
                    dormouse_slice message_id, int64_t ttl);

}  // namespace dormouse::c

#endif  // DORMOUSE_API_C_BOUNDARY_H_
