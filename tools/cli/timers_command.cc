// `dormouse timers`: what falls due when.

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include "dormouse/status_macros.h"
#include "tools/cli/command.h"
#include "tools/cli/filters.h"
#include "tools/cli/stores.h"
#include "tools/cli/words.h"
#include "tools/terminal/output.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/table.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

struct Span {
  const char* label;
  absl::Duration last;  // From now. The span includes it, as a timer for now is due.
};

constexpr std::array kSpans{Span{"overdue by 1d or more", absl::Hours(-24)},
                            Span{"overdue by 1h to 1d", absl::Hours(-1)},
                            Span{"overdue by 1m to 1h", absl::Minutes(-1)},
                            Span{"overdue by under 1m", absl::ZeroDuration()},
                            Span{"within 1m", absl::Minutes(1)},
                            Span{"in 1m to 10m", absl::Minutes(10)},
                            Span{"in 10m to 1h", absl::Hours(1)},
                            Span{"in 1h to 6h", absl::Hours(6)},
                            Span{"in 6h to 1d", absl::Hours(24)},
                            Span{"in 1d to 7d", absl::Hours(24 * 7)},
                            Span{"in 7d to 30d", absl::Hours(24 * 30)},
                            Span{"in 30d to 365d", absl::Hours(24 * 365)},
                            Span{"later", absl::InfiniteDuration()}};

struct Bucket {
  std::string label{};
  std::optional<absl::Time> last{};
  uint64_t count = 0;

  static void Fields(auto& self, auto&& visit) {
    visit("label", self.label);
    visit("last", self.last);
    visit("count", self.count);
  }
};

struct Timer {
  absl::Time due{};
  InstanceId id{};
  std::string name{};
  std::string type{};
  bool suspended = false;

  friend bool operator<(const Timer& a, const Timer& b) {
    return std::tie(a.due, a.id, a.name) < std::tie(b.due, b.id, b.name);
  }
  static void Fields(auto& self, auto&& visit) {
    visit("due", self.due);
    visit("id", self.id);
    visit("name", self.name);
    visit("type", self.type);
    visit("suspended", self.suspended);
  }
};

struct Timetable {
  absl::Time now{};
  uint64_t count = 0;
  std::vector<Bucket> histogram{};
  std::vector<Timer> earliest{};

  static void Fields(auto& self, auto&& visit) {
    visit("now", self.now);
    visit("count", self.count);
    visit("histogram", self.histogram);
    visit("earliest", self.earliest);
  }
};

absl::StatusOr<Timetable> Tabulate(const Reader& reader, Filter filter, uint64_t limit) {
  Timetable table{.now = reader.info().now};
  for (const Span& span : kSpans) {
    Bucket& bucket = table.histogram.emplace_back(Bucket{.label = span.label});
    if (span.last != absl::InfiniteDuration()) bucket.last = table.now + span.last;
  }
  // The filter sees only an instance's earliest timer, and a later one may be in range.
  const TimeRange range = filter.due;
  filter.due.from.reset();

  const uint64_t total = MatchesEverything(filter) ? reader.info().instances : 0;
  terminal::ProgressBar bar("Reading instances");
  uint64_t seen = 0;
  std::set<Timer> earliest;
  DM_RETURN_IF_ERROR(ForEachMatch(reader, filter, [&](const Summary& instance) {
    bar.Update(++seen, total);
    for (const auto& [name, due] : instance.timers) {
      if (!Contains(range, due)) continue;
      ++table.count;
      const auto* span = std::ranges::lower_bound(kSpans, due - table.now, {}, &Span::last);
      ++table.histogram[span - kSpans.data()].count;
      earliest.insert({due, instance.id, name, instance.type, instance.suspended});
      if (limit != 0 && earliest.size() > limit) earliest.erase(std::prev(earliest.end()));
    }
    return true;
  }));
  table.earliest.assign(earliest.begin(), earliest.end());
  return table;
}

// REQUIRES: there is a timer.
absl::Status PrintHistogram(const std::vector<Bucket>& buckets) {
  constexpr uint64_t kLongestBar = 40;
  const uint64_t most = std::ranges::max(buckets, {}, &Bucket::count).count;
  const auto used = [](const Bucket& bucket) { return bucket.count > 0; };
  const auto end = std::find_if(buckets.rbegin(), buckets.rend(), used).base();
  terminal::Table table({{"DUE"}, {"TIMERS", true}, {}});
  for (auto bucket = std::ranges::find_if(buckets, used); bucket != end; ++bucket) {
    const uint64_t length = (bucket->count * kLongestBar + most - 1) / most;
    DM_RETURN_IF_ERROR(
        table.Add({bucket->label, terminal::FormatCount(bucket->count), std::string(length, '#')}));
  }
  return table.Finish();
}

absl::Status PrintTimetable(const Timetable& timetable) {
  if (timetable.count == 0) {
    terminal::Note("No timer matches.");
    return absl::OkStatus();
  }
  DM_RETURN_IF_ERROR(PrintHistogram(timetable.histogram));
  DM_RETURN_IF_ERROR(terminal::Print("\n"));
  terminal::Table table({{"EARLIEST"}, {}, {"ID"}, {"TYPE"}, {"TIMER"}, {}});
  for (const Timer& timer : timetable.earliest) {
    DM_RETURN_IF_ERROR(
        table.Add({TimeText(timer.due), FromNow(timer.due, timetable.now), timer.id.ToString(),
                   timer.type, timer.name, timer.suspended ? "suspended" : ""}));
  }
  return table.Finish();
}

}  // namespace

void AddTimersCommand(Commands& commands) {
  Command& timers = commands.Add(kReading, "timers", "Chart what falls due when");
  const std::string& store = AddStoreArgument(timers);
  auto& options = timers.Keep<FilterOptions>();
  auto& limit = timers.Keep<uint64_t>() = 10;
  timers.details =
      "It counts all of an instance's timers, and --due-from and --due-until test each.";
  options.Declare(timers);
  timers.Optional("--limit N", limit, "List the earliest N, or all with 0");
  const bool& as_json = AddJsonFlag(timers);
  timers.examples = {"timers orders.dm",
                     "timers orders.dm --type order --due-until +1h --limit 50"};
  timers.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    DM_ASSIGN_OR_RETURN(const Filter filter, options.Parse(reader->info().now));
    DM_ASSIGN_OR_RETURN(const Timetable timetable, Tabulate(*reader, filter, limit));
    return as_json ? terminal::PrintJson(timetable) : PrintTimetable(timetable);
  };
}

}  // namespace dormouse::cli
