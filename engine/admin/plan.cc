#include "engine/admin/plan.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "engine/rules/filter.h"
#include "format/index.h"

namespace dormouse::admin {
namespace {

using format::Family;
using format::IndexTag;
using format::Lane;
using format::Micros;
using storage::Range;

Range Prefixed(const std::string& prefix) {
  return {Family::kIndex, prefix, format::PastPrefix(prefix)};
}
Range Tagged(IndexTag tag) { return Prefixed(format::IndexPrefix(tag)); }

// Whole microseconds that take in all of `range`.
std::pair<Micros, Micros> Widened(const TimeRange& range) {
  const auto micros = [](absl::Time time) {
    return std::clamp(absl::ToUnixMicros(time), format::kFirstTime, format::kLastTime);
  };
  return {micros(range.from.value_or(absl::InfinitePast())),
          micros(range.until.value_or(absl::InfiniteFuture())) + 1};
}

Range Timed(IndexTag tag, const TimeRange& range) {
  const auto [from, until] = Widened(range);
  return {Family::kIndex, format::TimePrefix(tag, from), format::TimePrefix(tag, until)};
}

Range OfProperty(const PropertyFilter& property) {
  const std::string& name = property.name;
  if (property.equals) return Prefixed(format::PropertyValuePrefix(name, *property.equals));
  if (!property.from && !property.until) return Prefixed(format::PropertyPrefix(name));
  Range range =
      Prefixed(format::PropertyTypePrefix(name, property.from ? *property.from : *property.until));
  if (property.from) range.from = format::PropertyOrderPrefix(name, *property.from);
  if (property.until)
    range.until = format::PastPrefix(format::PropertyOrderPrefix(name, *property.until));
  return range;
}

bool KindMatches(const Filter& filter, const format::KindT& kind) {
  return rules::IsOfType(filter.type, kind.type) &&
         (!filter.version || *filter.version == kind.version);
}

uint64_t CountOf(const Filter& filter, const rules::Catalog& catalog,
                 std::optional<ExecutionStatus> status) {
  uint64_t count = 0;
  for (const auto& [number, kind] : catalog.kinds()) {
    if (KindMatches(filter, kind))
      count += status ? kind.by_status[static_cast<size_t>(*status)] : rules::InstancesOf(kind);
  }
  return count;
}

class Planner {
 public:
  Planner(const Filter& filter, const Indexes& indexes) : filter_(filter), indexes_(indexes) {}

  // Tries what is likely to narrow the search most first.
  Plan Choose(std::optional<Family> resuming) && {
    if (filter_.key) {
      Add({Family::kKeys, *filter_.key, *filter_.key + '\0'});
    } else if (const PropertyFilter* equal = IndexedProperty(/*with_equals=*/true)) {
      Add(OfProperty(*equal));
    } else if (filter_.locked == true || filter_.locked_by || filter_.locked_for) {
      AddLocks([&](const format::OwnerT& owner) {
        return filter_.locked_by.value_or(owner.machine) == owner.machine;
      });
    } else if (filter_.suspended == true || filter_.suspension_reason) {
      Add(Tagged(IndexTag::kSuspended));
      // These may be quarantined, though their records do not say so yet.
      AddLocks([](const format::OwnerT& owner) { return owner.state != format::OwnerState::Live; });
      plan_.overlaps = true;
    } else if (filter_.min_attempts > 0) {
      Add(Tagged(IndexTag::kAttempted));
    } else if (filter_.status && IsCompleted(*filter_.status)) {
      Add(Timed(IndexTag::kCompleted, filter_.updated));
    } else if (filter_.initialized == false) {
      Add(Timed(IndexTag::kUninitialized, filter_.updated));
      if (!filter_.status) Add(Timed(IndexTag::kCompleted, filter_.updated));
    } else if (const PropertyFilter* property = IndexedProperty(/*with_equals=*/false)) {
      Add(OfProperty(*property));
    } else if (filter_.due.from || filter_.due.until) {
      AddDue();
    } else if (resuming ? resuming == Family::kIndex : KindsAreFew()) {
      for (const auto& [number, kind] : indexes_.catalog.kinds()) {
        if (KindMatches(filter_, kind)) Add(Prefixed(format::KindPrefix(number)));
      }
    } else {
      Add({Family::kInstances});
    }
    std::ranges::sort(plan_.ranges, {},
                      [](const Range& range) { return std::tie(range.family, range.from); });
    return std::move(plan_);
  }

 private:
  void Add(Range range) { plan_.ranges.push_back(std::move(range)); }

  const PropertyFilter* IndexedProperty(bool with_equals) const {
    for (const PropertyFilter& property : filter_.properties) {
      if ((property.equals || !with_equals) &&
          std::ranges::binary_search(indexes_.properties, property.name))
        return &property;
    }
    return nullptr;
  }

  // Looking a record up costs about as much as passing over eight.
  bool KindsAreFew() const {
    return 8 * CountOf(filter_, indexes_.catalog, std::nullopt) <
           CountOf({}, indexes_.catalog, std::nullopt);
  }

  void AddQueue(const format::Floor& floor, Micros from, Micros until) {
    const format::QueueId queue{floor.number(), floor.lane()};
    const format::Mark first =
        std::max(format::Mark{from}, {floor.time(), {floor.id_high(), floor.id_low()}});
    Add({format::FamilyOf(queue.lane), format::EncodePlace({queue, first}),
         format::EncodePlace({queue, {until}})});
  }

  void AddLocks(const auto& wanted) {
    for (const format::Floor& floor : indexes_.floors) {
      if (floor.lane() == Lane::Held && wanted(*indexes_.catalog.FindOwner(floor.number())))
        AddQueue(floor, 0, format::kNever);
    }
  }

  // An instance with a timer is in its Timer lane by that time, unless it is in one of the others.
  void AddDue() {
    const auto [from, until] = Widened(filter_.due);
    for (const format::Floor& floor : indexes_.floors) {
      if (floor.lane() == Lane::Held ||
          !KindMatches(filter_, *indexes_.catalog.FindKind(floor.number())))
        continue;
      AddQueue(floor, floor.lane() == Lane::Timer ? from : format::kFirstTime, until);
    }
    AddLocks([](const format::OwnerT& /*owner*/) { return true; });
    for (const IndexTag tag :
         {IndexTag::kAttempted, IndexTag::kSuspended, IndexTag::kUninitialized})
      Add(Tagged(tag));
    plan_.overlaps = true;
  }

  const Filter& filter_;
  const Indexes& indexes_;
  Plan plan_;
};

bool IsGiven(const TimeRange& range) { return range.from || range.until; }
bool IsGiven(const std::vector<PropertyFilter>& properties) { return !properties.empty(); }
bool IsGiven(const auto& field) { return static_cast<bool>(field); }

}  // namespace

bool Plan::Covers(Family family, std::string_view key) const {
  return std::ranges::any_of(ranges, [&](const Range& range) {
    return range.family == family && range.from <= key && key < range.until;
  });
}

Plan PlanFor(const Filter& filter, const Indexes& indexes, std::optional<Family> resuming) {
  return Planner(filter, indexes).Choose(resuming);
}

std::optional<uint64_t> CountFromCatalog(const Filter& filter, const rules::Catalog& catalog) {
  int given = 0;
  Filter::Fields(filter,
                 [&](const char* /*name*/, const auto& field) { given += IsGiven(field) ? 1 : 0; });
  const int known =
      int{IsGiven(filter.type)} + int{IsGiven(filter.version)} + int{IsGiven(filter.status)};
  return given == known ? std::optional(CountOf(filter, catalog, filter.status)) : std::nullopt;
}

}  // namespace dormouse::admin
