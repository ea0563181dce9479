#include "api/c/boundary.h"

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <new>
#include <stdexcept>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::c {
namespace {

// Spelt out, since the order of Error may change and these numbers may not.
constexpr dormouse_code CodeOf(Error error) {
  switch (error) {
    case Error::kInvalid:
      return DORMOUSE_INVALID;
    case Error::kTooLarge:
      return DORMOUSE_TOO_LARGE;
    case Error::kLeaseExpired:
      return DORMOUSE_LEASE_EXPIRED;
    case Error::kAlreadyExists:
      return DORMOUSE_ALREADY_EXISTS;
    case Error::kNotFound:
      return DORMOUSE_NOT_FOUND;
    case Error::kCompleted:
      return DORMOUSE_COMPLETED;
    case Error::kSuspended:
      return DORMOUSE_SUSPENDED;
    case Error::kWrongHost:
      return DORMOUSE_WRONG_HOST;
    case Error::kLocked:
      return DORMOUSE_LOCKED;
    case Error::kNotReady:
      return DORMOUSE_NOT_READY;
    case Error::kLockLost:
      return DORMOUSE_LOCK_LOST;
    case Error::kKeyNotFound:
      return DORMOUSE_KEY_NOT_FOUND;
    case Error::kKeyCompleted:
      return DORMOUSE_KEY_COMPLETED;
    case Error::kKeyTaken:
      return DORMOUSE_KEY_TAKEN;
    case Error::kBusy:
      return DORMOUSE_BUSY;
    case Error::kNoSpace:
      return DORMOUSE_NO_SPACE;
    case Error::kOutcomeUnknown:
      return DORMOUSE_OUTCOME_UNKNOWN;
    case Error::kIoError:
      return DORMOUSE_IO_ERROR;
    case Error::kInUse:
      return DORMOUSE_IN_USE;
    case Error::kCorrupt:
      return DORMOUSE_CORRUPT;
    case Error::kNewerFormat:
      return DORMOUSE_NEWER_FORMAT;
    case Error::kClosed:
      return DORMOUSE_CLOSED;
  }
  return DORMOUSE_INTERNAL;
}

class BadArgument : public std::runtime_error {
  using runtime_error::runtime_error;
};

dormouse_code Report(dormouse_code code, std::string_view text, char** message) {
  if (message != nullptr) *message = CopyOut(text);
  return code;
}

}  // namespace

void Refuse(std::string_view argument, std::string_view problem) {
  throw BadArgument(absl::StrFormat("%s %s", argument, problem));
}

dormouse_code Report(const absl::Status& failure, char** message) {
  return Report(CodeOf(ErrorOf(failure).value_or(Error::kIoError)),
                {failure.message().data(), failure.message().size()}, message);
}

dormouse_code ReportException(char** message) noexcept {
  try {
    throw;
  } catch (const BadArgument& bad) {
    return Report(DORMOUSE_INVALID, bad.what(), message);
  } catch (const std::bad_alloc&) {
    return Report(DORMOUSE_NO_MEMORY, "out of memory", message);
  } catch (const std::exception& exception) {
    return Report(DORMOUSE_INTERNAL, exception.what(), message);
  } catch (...) {
    return Report(DORMOUSE_INTERNAL, "an unknown exception", message);
  }
}

char* CopyOut(std::string_view text) noexcept {
  auto* const copy = static_cast<char*>(std::malloc(text.size() + 1));
  if (copy != nullptr) *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

LoadOptions ToLoadOptions(uint32_t flags, int64_t timeout) {
  LoadOptions options{.accept_uninitialized = (flags & DORMOUSE_ACCEPT_UNINITIALIZED) != 0,
                      .accept_suspended = (flags & DORMOUSE_ACCEPT_SUSPENDED) != 0,
                      .timeout = ToDuration(timeout, "timeout")};
  switch (flags & ~uint32_t{DORMOUSE_ACCEPT_UNINITIALIZED | DORMOUSE_ACCEPT_SUSPENDED}) {
    case 0:
      break;
    case DORMOUSE_IF_LOCKED_NONE:
      options.locked_action = LockedAction::kNone;
      break;
    case DORMOUSE_IF_LOCKED_BASIC:
      options.locked_action = LockedAction::kBasic;
      break;
    case DORMOUSE_IF_LOCKED_AGGRESSIVE:
      options.locked_action = LockedAction::kAggressive;
      break;
    case DORMOUSE_IF_LOCKED_WAIT:
      options.locked_action = LockedAction::kWait;
      break;
    default:
      Refuse("flags", "has an unknown bit, or more than one DORMOUSE_IF_LOCKED");
  }
  return options;
}

Outgoing ToOutgoing(const dormouse_id* id, dormouse_slice key, dormouse_slice payload,
                    dormouse_slice message_id, int64_t ttl) {
  Outgoing outgoing{.payload = ToView(payload, "payload"),
                    .message_id = ToString(message_id, "message_id"),
                    .ttl = ToDuration(ttl, "ttl")};
  if (id != nullptr) outgoing.id = ToId(id);
  if (key.size != 0) outgoing.key = ToString(key, "key");
  return outgoing;
}

}  // namespace dormouse::c

const char* dormouse_code_name(dormouse_code code) {
  if (code == DORMOUSE_OK) return "ok";
  if (code == DORMOUSE_NO_MEMORY) return "no_memory";
  if (code == DORMOUSE_INTERNAL) return "internal";
  constexpr auto kNames = Names(dormouse::Error{});
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (dormouse::c::CodeOf(static_cast<dormouse::Error>(i)) == code) return kNames[i];
  }
  return nullptr;
}

const char* dormouse_version() { return DORMOUSE_VERSION; }

void dormouse_free(char* text) { std::free(text); }
