// How many instances fall due when, at a cost that does not grow with the store.

#ifndef DORMOUSE_TOOLS_DASHBOARD_TIMERS_H_
#define DORMOUSE_TOOLS_DASHBOARD_TIMERS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/query.h"
#include "tools/dashboard/source.h"

namespace dormouse::dashboard {

struct Span {
  const char* name;      // In links.
  const char* label;     // For people.
  absl::Duration until;  // From now. It starts where the one before ends.
};

inline constexpr std::array kSpans{Span{"overdue", "overdue", absl::ZeroDuration()},
                                   Span{"1m", "< 1m", absl::Minutes(1)},
                                   Span{"10m", "1-10m", absl::Minutes(10)},
                                   Span{"1h", "10-60m", absl::Hours(1)},
                                   Span{"6h", "1-6h", absl::Hours(6)},
                                   Span{"1d", "6-24h", absl::Hours(24)},
                                   Span{"7d", "1-7d", absl::Hours(24 * 7)},
                                   Span{"30d", "7-30d", absl::Hours(24 * 30)},
                                   Span{"later", "later", absl::InfiniteDuration()}};

TimeRange RangeOf(size_t span, absl::Time now);

struct Outlook {
  enum class Basis : uint8_t {
    kAll,
    kSample,  // The counts are scaled up from the instances that were read.
    kFirst,   // They are of those alone: ids are not random here, so those are no fair sample.
  };
  Basis basis = Basis::kAll;
  uint64_t read = 0;
  std::array<uint64_t, kSpans.size()> counts{};  // Of instances, by their earliest timer.
};

// Reads the first `most` instances by id.
absl::StatusOr<Outlook> Forecast(const View& view, uint64_t most = 10'000);

}  // namespace dormouse::dashboard

#endif  // DORMOUSE_TOOLS_DASHBOARD_TIMERS_H_
