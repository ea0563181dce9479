// The calls that only look.

#include <algorithm>
#include <functional>
#include <limits>
#include <set>
#include <tuple>
#include <variant>

#include "tests/support/model/checks.h"
#include "tests/support/model/model.h"

namespace dormouse::test {
namespace {

// A property in a form that compares as filters do, with those of the same index alone.
using Comparable = std::variant<bool, long double, std::string, absl::Time, std::string_view>;
static_assert(std::numeric_limits<long double>::digits >= 64, "it must hold any int64_t exactly");

struct ToComparable {
  Comparable operator()(const auto& value) const { return value; }
  Comparable operator()(int64_t value) const { return static_cast<long double>(value); }
  Comparable operator()(double value) const { return static_cast<long double>(value); }
  Comparable operator()(const Bytes& value) const { return value.view(); }
};

bool Meets(const Property& property, const std::optional<Property>& bound, const auto& compare) {
  if (!bound) return true;
  const Comparable left = std::visit(ToComparable(), property);
  const Comparable right = std::visit(ToComparable(), *bound);
  return left.index() == right.index() && compare(left, right);
}

bool Meets(const Named<Property>& properties, const PropertyFilter& filter) {
  if (!properties.contains(filter.name)) return false;
  const Property& value = properties.at(filter.name);
  return Meets(value, filter.equals, std::equal_to()) &&
         Meets(value, filter.from, std::greater_equal()) && Meets(value, filter.until, std::less());
}

bool Within(std::optional<absl::Time> time, const TimeRange& range) {
  return (!range.from || (time && *time >= *range.from)) &&
         (!range.until || (time && *time < *range.until));
}

bool Matches(const Instance& view, const Filter& filter, absl::Time now) {
  const auto is = [](const auto& value, const auto& wanted) { return !wanted || value == *wanted; };
  const auto meets = [&](const PropertyFilter& part) { return Meets(view.properties, part); };
  return is(view.type, filter.type) && is(view.version, filter.version) &&
         is(view.status, filter.status) && is(view.initialized, filter.initialized) &&
         is(view.suspended, filter.suspended) &&
         is(view.suspension_reason, filter.suspension_reason) &&
         is(view.locked_by.has_value(), filter.locked) && is(view.locked_by, filter.locked_by) &&
         (!filter.locked_for ||
          (view.locked_since && now - *view.locked_since >= *filter.locked_for)) &&
         view.attempts >= filter.min_attempts && Within(view.pending_timer, filter.due) &&
         Within(view.created, filter.created) && Within(view.updated, filter.updated) &&
         (!filter.key || Holds(view, *filter.key)) && std::ranges::all_of(filter.properties, meets);
}

}  // namespace

Outcome Model::Do(const command::Get& command) const {
  if (!records_.contains(command.id)) return Refuse(Error::kNotFound);
  return View(records_.at(command.id));
}

Outcome Model::Do(const command::List& command) const { return Listing{Matching(command.filter)}; }

Outcome Model::Do(const command::Count& command) const {
  return uint64_t{Matching(command.filter).size()};
}

Outcome Model::Do(const command::DeadLetters& /*command*/) const {
  DeadLetterListing listing;
  for (const auto& [serial, letter] : dead_letters_) listing.messages.push_back(letter);
  return listing;
}

Outcome Model::Do(const command::TakeSnapshot& /*command*/) {
  const auto copy = std::make_shared<Model>(*this);
  copy->snapshots_.clear();
  snapshots_.emplace(choices_.snapshot, copy);
  return choices_.snapshot;
}

Outcome Model::Do(const command::DropSnapshot& command) {
  snapshots_.erase(command.snapshot);
  return std::monostate();
}

Outcome Model::Do(const command::Explain& command) const {
  if (!records_.contains(command.id)) return Refuse(Error::kNotFound);
  const Record& record = records_.at(command.id);
  return Explanation{.runnable = RunnableSince(record, now_.wall).has_value(),
                     .activatable = IsActivatable(record)};
}

Outcome Model::Do(const command::Activatable& /*command*/) const {
  std::set<std::string> types;
  for (const auto& [id, record] : records_) {
    if (IsActivatable(record)) types.insert(record.data.type);
  }
  return std::vector<std::string>(types.begin(), types.end());
}

Outcome Model::Do(const command::Stats& /*command*/) const {
  Stats stats{.instances = records_.size(),
              .owners = leases_.size(),
              .early_messages = early_.size(),
              .dead_letters = dead_letters_.size()};
  std::map<std::tuple<std::string, std::string, std::optional<std::string>>, KindStats> kinds;
  for (const auto& [id, record] : records_) {
    const Instance& data = record.data;
    KindStats& kind = kinds[{data.type, data.version, data.affinity}];
    ++kind.by_status[std::string(NameOf(data.status))];
    if (!data.initialized) ++kind.uninitialized;
    if (record.lock) ++stats.locked;
    if (const auto since = RunnableSince(record, now_.wall)) {
      kind.runnable_since = std::min(kind.runnable_since.value_or(*since), *since);
      stats.oldest_overdue = std::max(stats.oldest_overdue, now_.wall - *since);
    }
    kind.activatable |= IsActivatable(record);
  }
  for (auto& [name, kind] : kinds) {
    std::tie(kind.type, kind.version, kind.affinity) = name;
    stats.kinds.push_back(kind);
  }
  return stats;
}

std::vector<Summary> Model::Matching(const Filter& filter) const {
  std::vector<Summary> matches;
  for (const auto& [id, record] : records_) {
    const Instance view = View(record);
    if (Matches(view, filter, now_.wall)) matches.push_back(view);
  }
  return matches;
}

bool Model::IsActivatable(const Record& record) const {
  const auto serves = [&](const auto& entry) { return Serves(entry.second.options, record.data); };
  return RunnableSince(record, now_.wall) && std::ranges::none_of(leases_, serves);
}

}  // namespace dormouse::test
