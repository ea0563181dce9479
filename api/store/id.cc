#include "dormouse/id.h"

#include <sys/random.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <ostream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse {
namespace {

bool ParseHex(const std::string& digits, uint64_t& value) {
  const char* end = digits.data() + digits.size();
  return std::from_chars(digits.data(), end, value, 16).ptr == end;
}

}  // namespace

InstanceId InstanceId::Random() {
  InstanceId id;
  // No generator of our own: after a fork, both processes would draw the same ids from it.
  while (getrandom(&id, sizeof id, 0) != sizeof id) {
    if (errno != EINTR) std::abort();
  }
  id.high = (id.high & ~uint64_t{0xf000}) | 0x4000;  // The version.
  id.low = (id.low >> 2) | (uint64_t{1} << 63);      // The variant.
  return id;
}

absl::StatusOr<InstanceId> InstanceId::Parse(std::string_view text) {
  std::string_view bare = text;
  if (bare.starts_with('{') && bare.ends_with('}')) bare = bare.substr(1, bare.size() - 2);
  if (bare.size() == 36 && bare[8] == '-' && bare[13] == '-' && bare[18] == '-' &&
      bare[23] == '-') {
    std::string digits(bare);
    std::erase(digits, '-');
    InstanceId id;
    if (digits.size() == 32 && ParseHex(digits.substr(0, 16), id.high) &&
        ParseHex(digits.substr(16), id.low)) {
      return id;
    }
  }
  return MakeError(Error::kInvalid,
                   absl::StrFormat("\"%s\" is not a UUID, which has 8-4-4-4-12 hex digits",
                                   absl::CHexEscape(std::string(text.substr(0, 64)))));
}

std::string InstanceId::ToString() const {
  return absl::StrFormat("%08x-%04x-%04x-%04x-%012x", high >> 32, (high >> 16) & 0xffff,
                         high & 0xffff, low >> 48, low & 0xffff'ffff'ffff);
}

std::ostream& operator<<(std::ostream& out, const InstanceId& id) { return out << id.ToString(); }

}  // namespace dormouse
