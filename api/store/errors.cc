#include "dormouse/errors.h"

#include <string>

#include "absl/strings/cord.h"

namespace dormouse {
namespace {

constexpr const char* kPayloadType = "dormouse.error";
constexpr const char* kAddressType = "dormouse.address";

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

std::string AddressOf(const absl::Status& status) {
  return std::string(status.GetPayload(kAddressType).value_or(absl::Cord()));
}

absl::Status WithAddress(absl::Status status, std::string_view address) {
  if (!address.empty()) status.SetPayload(kAddressType, absl::Cord(std::string(address)));
  return status;
}

}  // namespace dormouse
