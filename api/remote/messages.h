// The calls and answers of dormouse.proto's service Store, and what both sides know of commands.

#ifndef DORMOUSE_API_REMOTE_MESSAGES_H_
#define DORMOUSE_API_REMOTE_MESSAGES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "dormouse/backend.h"

namespace dormouse::remote {

inline constexpr std::string_view kPipelinePath = "/dormouse.v1.Store/Pipeline";
inline constexpr std::string_view kRunPath = "/dormouse.v1.Store/Run";
inline constexpr std::string_view kReadPath = "/dormouse.v1.Store/Read";
inline constexpr std::string_view kAskPath = "/dormouse.v1.Host/Ask";

// Whether a message is one Call or Answer, or else Calls or Answers.
enum class Framing : uint8_t { kOne, kMany };

// Each adds to a message of many.
void AppendCall(uint64_t tag, const Command& command, std::string& message);
void AppendEndOfWaits(std::string& message);
void AppendGreeting(uint64_t max_request_bytes, std::string& message);

void AppendAnswer(Framing framing, uint64_t tag, const absl::Status& status, const Reply& reply,
                  std::string& message);

// These fail only if a message cannot be told apart into calls or answers. One that is wrong in
// itself goes to `take` with a status that says how.
absl::Status ReadCalls(Framing framing, std::string_view message, uint64_t max_request_bytes,
                       absl::FunctionRef<void(uint64_t tag, absl::Status, Command&&)> take,
                       absl::FunctionRef<void()> end_waits);
absl::Status ReadAnswers(std::string_view message,
                         absl::FunctionRef<void(uint64_t tag, absl::Status, Reply&&)> take,
                         absl::FunctionRef<void(uint64_t max_request_bytes)> greeted);

absl::Status CheckRequestBytes(uint64_t bytes, uint64_t max_request_bytes);
bool IsReplyTo(const Command& command, const Reply& reply);

// How long `command` may wait, or null if none of its kind does.
absl::Duration* WaitOf(Command& command);
// The owner that `command` would give a lock, if any.
const OwnerId* LockerOf(const Command& command);

template <class... Kinds>
bool IsAny(const auto& variant) {
  return (std::holds_alternative<Kinds>(variant) || ...);
}

// Calls `visit(const Grant&)` for each in `reply`.
void ForEachGrant(const Reply& reply, auto&& visit) {
  if (const auto* one = std::get_if<Grant>(&reply)) visit(*one);
  if (const auto* many = std::get_if<std::vector<Grant>>(&reply)) {
    for (const Grant& grant : *many) visit(grant);
  }
}

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_MESSAGES_H_
