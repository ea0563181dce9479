#include <endian.h>

#include <array>
#include <bit>
#include <cstring>

#include "api/c/boundary.h"
#include "dormouse/status_macros.h"

namespace dormouse::c {

InstanceId ToId(const dormouse_id* id) {
  const auto [high, low] = std::bit_cast<std::array<uint64_t, 2>>(Need(id, "id"));
  return {.high = be64toh(high), .low = be64toh(low)};
}

dormouse_id FromId(InstanceId id) {
  return std::bit_cast<dormouse_id>(std::array<uint64_t, 2>{htobe64(id.high), htobe64(id.low)});
}

extern "C" {

dormouse_code dormouse_id_random(dormouse_id* id, char** message) {
  return Guard(message, [&] {
    Need(id, "id") = FromId(InstanceId::Random());
    return absl::OkStatus();
  });
}

dormouse_code dormouse_id_parse(const char* text, dormouse_id* id, char** message) {
  return Guard(message, [&]() -> absl::Status {
    dormouse_id& out = Out(id, "id");
    DM_ASSIGN_OR_RETURN(const InstanceId parsed, InstanceId::Parse(&Need(text, "text")));
    out = FromId(parsed);
    return absl::OkStatus();
  });
}

dormouse_code dormouse_id_format(const dormouse_id* id, char text[37], char** message) {
  return Guard(message, [&] {
    Out(text, "text");
    const std::string formatted = ToId(id).ToString();
    std::memcpy(text, formatted.c_str(), formatted.size() + 1);
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace dormouse::c
