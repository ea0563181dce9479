// Filters, paging and snapshots. Filters are well formed, and most lie close to some instance.

#include <algorithm>
#include <cmath>
#include <variant>

#include "tests/support/model/checks.h"
#include "tests/support/model/generator.h"

namespace dormouse::test {
namespace {

bool IsValid(const Property& value) {
  if (const auto* real = std::get_if<double>(&value)) return std::isfinite(*real);
  const auto* time = std::get_if<absl::Time>(&value);
  return time == nullptr || (FirstTime() <= *time && *time <= LastTime());
}

}  // namespace

Command Generator::TakeOrDropSnapshot() {
  if (model_.snapshots().size() <= Below(4)) return command::TakeSnapshot{};
  dropped_snapshot_ = Pick(model_.snapshots()).first;
  return command::DropSnapshot{dropped_snapshot_};
}

SnapshotId Generator::AnySnapshot() {
  if (OneIn(50)) return dropped_snapshot_;
  return model_.snapshots().empty() || OneIn(2) ? SnapshotId{} : Pick(model_.snapshots()).first;
}

Paging Generator::AnyPaging() {
  Paging paging{.limit = OneOf<uint64_t>({1, 2, 3, 7, 20, kMaxPage})};
  if (OneIn(50)) paging.limit = OneOf<uint64_t>({0, kMaxPage + 1});
  if (OneIn(50)) paging.cursor = "not a cursor";
  return paging;
}

Filter Generator::AnyFilter() {
  const LockToken lock = AnyLock();
  const Instance like =
      View(OneIn(4) && model_.records().contains(lock.id) ? RecordOf(lock.id) : AnyRecord());
  const absl::Time now = model_.now().wall;
  // Few fields at a time leave each index to answer alone; many set them against each other.
  const auto sometimes = [this, odds = OneOf<uint64_t>({4, 12, 25})] { return OneIn(odds); };
  Filter filter;
  if (sometimes()) filter.type = OneIn(8) ? "type" : like.type;
  if (sometimes()) filter.version = OneIn(4) ? AnyVersion() : like.version;
  if (sometimes()) filter.status = (OneIn(4) ? AnyRecord().data : like).status;
  if (sometimes()) filter.initialized = like.initialized != OneIn(4);
  if (sometimes()) filter.suspended = like.suspended != OneIn(3);
  if (sometimes()) {
    filter.suspension_reason = like.suspension_reason.value_or(OneOf({"reason0", "quarantined"}));
  }
  if (sometimes()) filter.locked = like.locked_by.has_value() != OneIn(3);
  if (sometimes()) filter.locked_by = like.locked_by.value_or("host0");
  if (sometimes()) {
    filter.locked_for = absl::AbsDuration(now - Near(like.locked_since.value_or(now)));
  }
  if (sometimes()) filter.min_attempts = like.attempts + OneOf({0U, 1U});
  if (sometimes()) filter.due = RangeAround(like.pending_timer.value_or(now));
  if (sometimes()) filter.created = RangeAround(like.created);
  if (sometimes()) filter.updated = RangeAround(like.updated);
  if (sometimes()) {
    const auto& keys = like.completed_keys.empty() ? like.keys : like.completed_keys;
    filter.key = keys.empty() ? "key0" : Pick(keys);
  }
  while (OneIn(filter.properties.empty() ? 2 : 5)) filter.properties.push_back(FilterNear(like));
  return filter;
}

TimeRange Generator::RangeAround(absl::Time time) {
  const auto bound = [&](int side) {
    return std::clamp(OneIn(2) ? Near(time) : time + side * AnySpan(), FirstTime(), LastTime());
  };
  TimeRange range;
  if (!OneIn(3)) range.from = bound(-1);
  if (!range.from || OneIn(2)) range.until = bound(1);
  return range;
}

PropertyFilter Generator::FilterNear(const Instance& like) {
  PropertyFilter filter{.name = like.properties.empty() ? "prop0" : Pick(like.properties).first};
  const auto bound = [&]() -> Property {
    if (!like.properties.empty() && OneIn(2)) return like.properties.at(filter.name);
    // Most of the time, one that compares with the value.
    const auto kind = [](const Property& value) {
      return std::holds_alternative<double>(value) ? Property(int64_t{0}).index() : value.index();
    };
    for (;;) {
      const Property value = AnyProperty();
      if (IsValid(value) && (like.properties.empty() || OneIn(20) ||
                             kind(value) == kind(like.properties.at(filter.name)))) {
        return Stored(value);
      }
    }
  };
  if (OneIn(3)) filter.equals = bound();
  if (OneIn(filter.equals ? 8 : 2)) filter.from = bound();
  if (OneIn(filter.equals ? 8 : 2)) filter.until = bound();
  return filter;
}

}  // namespace dormouse::test
