// Names, bytes, properties and times.

#include <algorithm>
#include <limits>

#include "tests/support/model/checks.h"
#include "tests/support/model/generator.h"

namespace dormouse::test {
namespace {

// Sizes are aimed at a limit only if it is below this.
constexpr uint64_t kReachable = 32 << 10;

}  // namespace

absl::Duration Generator::AnyWait() { return absl::Microseconds(OneIn(20) ? 200 : 0); }

std::string Generator::AnyName(const std::string& prefix, uint64_t count) {
  if (Malformed()) return "";
  std::string name = prefix + std::to_string(Below(count));
  // Bytes that a careless layout of keys would take for an end, or sort wrongly.
  if (OneIn(20)) name += OneOf({'\0', '\xff'});
  if (OneIn(60)) name.resize(model_.settings().max_name_bytes.value_or(0) + Below(2), '.');
  return name;
}

std::string Generator::AnyBytes(uint64_t usual_size, std::optional<uint64_t> limit) {
  uint64_t size = OneIn(15) ? 0 : Below(usual_size);
  if (limit && *limit < kReachable && OneIn(25)) size = *limit + Below(2);
  // Half of them compress.
  const uint64_t mask = OneIn(2) ? 0xff : 0x01;
  std::string bytes(size, '\0');
  uint64_t bits = random_();
  for (char& byte : bytes) {
    bits = bits * 6364136223846793005 + 1;
    byte = static_cast<char>((bits >> 56) & mask);
  }
  // A state may itself look like gzip.
  if (size > 3 && OneIn(10)) bytes.replace(0, 3, "\x1f\x8b\x08");
  return bytes;
}

std::string Generator::AnyReason() {
  if (OneIn(60)) return std::string((64 << 10) + Below(2), 'e');
  return OneIn(2) ? AnyName("reason", 2) : AnyBytes(20, std::nullopt);
}

std::string Generator::AnyText() {
  if (OneIn(2)) return AnyValue();
  // An index may keep only the start of a long value.
  std::string text(OneOf({0, 7, 63, 64, 127, 128, 255, 256, 290, 1100}), 'p');
  while (OneIn(2)) text += OneOf({'\0', 'a', 'p', '\xff'});
  return text;
}

Property Generator::AnyProperty() {
  using Integer = std::numeric_limits<int64_t>;
  using Real = std::numeric_limits<double>;
  // From here on, not every integer is a double.
  constexpr int64_t kExact = int64_t{1} << 53;
  switch (Below(8)) {
    case 0:
      return OneIn(2);
    case 1:
    case 2:
      return OneOf<int64_t>({0, 1, -1, 2, kExact, kExact + 1, -kExact - 1, Integer::min(),
                             Integer::min() + 1, Integer::max() - 1, Integer::max()});
    case 3:
    case 4:
      if (OneIn(30)) return OneOf({Real::quiet_NaN(), Real::infinity(), -Real::infinity()});
      return OneOf({0.0, -0.0, 0.1, 1.0, -1.0, 1.5, 0x1p53, -0x1p53, 0x1p63, -0x1p63,
                    Real::lowest(), Real::denorm_min()});
    case 5:
      return AnyTime();
    default:
      return OneIn(3) ? Property(Bytes(AnyText())) : Property(AnyText());
  }
}

// From nothing to about ten weeks, with every order of magnitude as likely.
absl::Duration Generator::AnySpan() {
  return absl::Microseconds(Below(uint64_t{1} << Below(OneIn(4) ? 44 : 27)));
}

absl::Time Generator::AnyTime() {
  if (OneIn(100)) {
    return OneOf({FirstTime() - kTick, LastTime() + kTick, LastTime() + absl::Nanoseconds(1),
                  absl::InfinitePast(), absl::InfiniteFuture()});
  }
  if (OneIn(25)) return OneOf({FirstTime(), LastTime(), absl::UnixEpoch() - kTick / 2});
  if (OneIn(25)) return FirstTime() + static_cast<int64_t>(Below(9999)) * kYear;
  // Equal times put the order of ids to the test.
  if (OneIn(10)) return AnyPendingTime().value_or(model_.now().wall);
  const absl::Time time = model_.now().wall + (OneIn(5) ? -AnySpan() : AnySpan());
  return time + absl::Nanoseconds(OneOf({0, 0, 1, 999}));
}

std::optional<absl::Time> Generator::AnyPendingTime() {
  std::vector<absl::Time> times;
  const uint64_t kind = Below(6);
  if (kind < 2) {
    for (const auto& kept : kind == 0 ? model_.early() : model_.remembered()) {
      if (kept.until <= LastTime()) times.push_back(kept.until);
    }
  } else {
    for (const auto& [id, record] : model_.records()) {
      if (kind < 4) {
        for (const auto& [name, time] : record.data.timers) times.push_back(time);
      } else if (BacksOff(record)) {
        times.push_back(record.retry_at);
      }
    }
  }
  std::erase_if(times, [this](absl::Time time) { return time <= model_.now().wall; });
  if (times.empty()) return std::nullopt;
  return OneIn(2) ? std::ranges::min(times) : Pick(times);
}

}  // namespace dormouse::test
