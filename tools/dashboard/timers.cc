#include "tools/dashboard/timers.h"

#include <algorithm>
#include <cmath>

#include "dormouse/status_macros.h"

namespace dormouse::dashboard {

TimeRange RangeOf(size_t span, absl::Time now) {
  TimeRange range;
  if (span > 0) range.from = now + kSpans[span - 1].until;
  if (span + 1 < kSpans.size()) range.until = now + kSpans[span].until;
  return range;
}

absl::StatusOr<Outlook> Forecast(const View& view, uint64_t most) {
  DM_ASSIGN_OR_RETURN(const Listing first, view.List({}, {.limit = most}));
  Outlook outlook{.read = first.instances.size()};
  for (const Summary& instance : first.instances) {
    if (!instance.pending_timer) continue;
    const absl::Duration wait = *instance.pending_timer - view.overview().now;
    ++outlook.counts[std::ranges::upper_bound(kSpans, wait, {}, &Span::until) - kSpans.begin()];
  }
  if (first.cursor.empty()) return outlook;

  // Random ids are spread evenly, so the first tenth of them ends a tenth of the way through all.
  const auto read = static_cast<double>(outlook.read);
  const double scale = static_cast<double>(view.overview().stats.instances) / read;
  const double way = std::ldexp(static_cast<double>(first.instances.back().id.high), -64);
  const bool is_fair = std::abs(way * scale - 1) < 5 / std::sqrt(read);
  outlook.basis = is_fair ? Outlook::Basis::kSample : Outlook::Basis::kFirst;
  if (is_fair) {
    for (uint64_t& count : outlook.counts) count = std::llround(static_cast<double>(count) * scale);
  }
  return outlook;
}

}  // namespace dormouse::dashboard
