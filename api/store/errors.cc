#include "dormouse/errors.h"

#include <string>

#include "absl/strings/cord.h"

namespace dormouse {
namespace {

constexpr const char* kPayloadType = "dormouse.error";

#define DORMOUSE_CODE(enumerator, name, code) absl::StatusCode::code,
constexpr std::array kCodes{DORMOUSE_ERRORS(DORMOUSE_CODE)};
#undef DORMOUSE_CODE

}  // namespace

absl::Status MakeError(Error error, std::string_view message) {
  absl::Status status(kCodes[static_cast<size_t>(error)], {message.data(), message.size()});
  status.SetPayload(kPayloadType,
                    absl::Cord(absl::string_view(Names(error)[static_cast<size_t>(error)])));
  return status;
}

std::optional<Error> ErrorOf(const absl::Status& status) {
  const auto name = status.GetPayload(kPayloadType);
  return name ? FromName<Error>(std::string(*name)) : std::nullopt;
}

}  // namespace dormouse
