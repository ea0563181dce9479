// The store as a whole.

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "tools/cli/words.h"
#include "tools/dashboard/page.h"
#include "tools/dashboard/timers.h"
#include "tools/terminal/text.h"

namespace dormouse::dashboard {
namespace {

using terminal::FormatCount;

constexpr size_t kMostRows = 50;
constexpr auto kStatuses = Names(ExecutionStatus{});

// All the kinds of one type.
struct TypeRow {
  std::string type{};
  std::array<uint64_t, kStatuses.size()> by_status{};
  uint64_t total = 0;
  absl::Time runnable_since = absl::InfiniteFuture();
  bool activatable = false;
};

// Those that need a host first, and then the largest.
std::vector<TypeRow> TypeRows(const std::vector<KindStats>& kinds) {
  std::vector<TypeRow> rows;
  for (const KindStats& kind : kinds) {
    if (rows.empty() || rows.back().type != kind.type) rows.push_back({.type = kind.type});
    TypeRow& row = rows.back();
    for (size_t i = 0; i < kStatuses.size(); ++i) {
      const auto count = kind.by_status.find(kStatuses[i]);
      if (count == kind.by_status.end()) continue;
      row.by_status[i] += count->second;
      row.total += count->second;
    }
    row.runnable_since =
        std::min(row.runnable_since, kind.runnable_since.value_or(absl::InfiniteFuture()));
    row.activatable |= kind.activatable;
  }
  std::erase_if(rows, [](const TypeRow& row) { return row.total == 0; });
  std::ranges::sort(rows, [](const TypeRow& a, const TypeRow& b) {
    return std::tie(b.activatable, b.total, a.type) < std::tie(a.activatable, a.total, b.type);
  });
  return rows;
}

Html Omitted(size_t rows) {
  return rows > kMostRows ? Hint("And " + FormatCount(rows - kMostRows) + " more.") : Html();
}

Html Alerts(const Stats& stats) {
  Html alerts;
  const auto add = [&](const char* text) {
    alerts += Html::Of(R"(<p class="alert bad" role="alert">{}</p>)", text);
  };
  if (stats.disk_full) add("The disk is full, so changes are refused.");
  if (stats.pressure >= 1) add("The store is stalled: changes wait for the disk to catch up.");
  return alerts;
}

Html Tiles(const Stats& stats) {
  Html tiles;
  const auto add = [&](const char* label, const std::string& value) {
    tiles += Html::Of("<div><dt>{}</dt><dd>{}</dd></div>", label, value);
  };
  add("Instances", FormatCount(stats.instances));
  add("Locked", FormatCount(stats.locked));
  add("Longest wait", cli::Roughly(stats.oldest_overdue));
  add("Early messages", FormatCount(stats.early_messages));
  add("Dead letters", FormatCount(stats.dead_letters));
  add("On disk", terminal::FormatBytes(stats.disk_bytes));
  return Html::Of(R"(<dl class="tiles">{}</dl>)", tiles);
}

Html Types(const Overview& overview) {
  const std::vector<TypeRow> rows = TypeRows(overview.stats.kinds);
  if (rows.empty()) return Hint("The store has no instances.");
  Html head;
  for (const char* status : kStatuses) head += Html::Of(R"(<th class="n">{}</th>)", status);
  Html body;
  for (size_t r = 0; r < std::min(rows.size(), kMostRows); ++r) {
    const TypeRow& row = rows[r];
    Html cells;
    for (size_t i = 0; i < kStatuses.size(); ++i) {
      cells += row.by_status[i] == 0
                   ? Html::Of(R"(<td class="n none">0</td>)")
                   : Html::Of(R"(<td class="n"><a class="{}" href="{}">{}</a></td>)", kStatuses[i],
                              LinkTo({{"type", row.type}, {"status", kStatuses[i]}}),
                              FormatCount(row.by_status[i]));
    }
    const absl::Duration wait = std::max(overview.now - row.runnable_since, absl::ZeroDuration());
    body +=
        Html::Of(R"(<tr><td class="text"><a href="{}">{}</a>{}</td>{}<td class="n">{}</td></tr>)",
                 LinkTo({{"type", row.type}}), row.type,
                 row.activatable ? Html::Of(R"( <span class="badge warn">no host</span>)") : Html(),
                 cells, row.runnable_since == absl::InfiniteFuture() ? "" : cli::Roughly(wait));
  }
  return Html::Of(
      R"(<table id="types"><tr><th>Type</th>{}<th class="n">Wait</th></tr>{}</table>{})", head,
      body, Omitted(rows.size()));
}

// To three digits: "999", "12.3k", "1.20M".
std::string Brief(uint64_t count) {
  if (count < 1000) return std::to_string(count);
  const bool millions = count >= 999'500;
  const double value = static_cast<double>(count) / (millions ? 1e6 : 1e3);
  const int decimals = int{value < 99.95} + int{value < 9.995};
  return absl::StrFormat("%.*f%c", decimals, value, millions ? 'M' : 'k');
}

// Anything but none can be seen.
uint64_t BarHeight(uint64_t count, uint64_t most, uint64_t tallest) {
  return count == 0 ? 0 : std::max<uint64_t>(2, count * tallest / most);
}

Html TimerChart(const Outlook& outlook) {
  constexpr uint64_t kStep = 56;
  constexpr uint64_t kBase = 160;
  const bool estimated = outlook.basis == Outlook::Basis::kSample;
  Html bars;
  for (size_t i = 0; i < kSpans.size(); ++i) {
    const uint64_t count = outlook.counts[i];
    const uint64_t height = BarHeight(count, std::ranges::max(outlook.counts), kBase - 20);
    const uint64_t middle = i * kStep + kStep / 2;
    bars +=
        Html::Of(R"(<a href="{}"><rect class="{}" x="{}" y="{}" width="40" height="{}" rx="3"/>)"
                 R"(<text class="value" x="{}" y="{}">{}{}</text>)"
                 R"(<text x="{}" y="178">{}</text></a>)",
                 LinkTo({{"due", kSpans[i].name}}), i == 0 ? "late" : "bar", middle - 20,
                 kBase - height, height, middle, kBase - height - 6, estimated ? "~" : "",
                 Brief(count), middle, kSpans[i].label);
  }
  Html chart = Html::Of(
      R"(<svg id="timers" viewBox="0 0 {} 184" aria-label="Instances by their next timer">)"
      R"(<path class="axis" d="M0 {}.5H{}"/>{}</svg>)",
      kStep * kSpans.size(), kBase, kStep * kSpans.size(), bars);
  const std::string read = FormatCount(outlook.read, "instance");
  if (outlook.basis != Outlook::Basis::kAll) {
    chart += Hint(Html::Of(
        "{}. <code>dormouse timers</code> counts them all.",
        estimated ? "Estimated from a sample of " + read : "Only the first " + read + " by id"));
  }
  return chart;
}

std::string MicrosText(double micros) {
  if (micros < 999.5) return absl::StrFormat("%.3g \u00b5s", micros);
  if (micros < 999'500) return absl::StrFormat("%.3g ms", micros / 1e3);
  if (micros < 60e6) return absl::StrFormat("%.3g s", micros / 1e6);
  return cli::Roughly(absl::Microseconds(micros));
}

// From a microsecond to a few seconds, each bar for twice the time of the one before.
Html Shape(const Distribution& distribution) {
  std::array<uint64_t, 24> counts{};
  for (size_t i = 0; i < distribution.buckets.size(); ++i) {
    counts[std::min(i, counts.size() - 1)] += distribution.buckets[i];
  }
  Html bars;
  for (size_t i = 0; i < counts.size(); ++i) {
    const uint64_t height = BarHeight(counts[i], std::ranges::max(counts), 21);
    if (height == 0) continue;
    bars += Html::Of(R"(<rect class="bar" x="{}" y="{}" width="4" height="{}"/>)", 5 * i,
                     21 - height, height);
  }
  return Html::Of(R"(<svg width="120" height="22" aria-hidden="true">)"
                  R"(<path class="axis" d="M0 21.5H120"/>{}</svg>)",
                  bars);
}

Html Latencies(const Overview& overview) {
  if (!overview.served) {
    return Hint(
        "Not known: only the process that has the store open measures these, and it tells "
        "them only if it serves the store.");
  }
  Html rows;
  const auto add = [&](const char* label, const Distribution& distribution) {
    Html cells;
    for (const double micros : {distribution.p50, distribution.p99, distribution.p999}) {
      cells +=
          Html::Of(R"(<td class="n">{}</td>)", distribution.count == 0 ? "" : MicrosText(micros));
    }
    rows += Html::Of(R"(<tr><td>{}</td><td>{}</td>{}<td class="n">{}</td></tr>)", label,
                     Shape(distribution), cells, Brief(distribution.count));
  };
  add("Timers", overview.stats.timer_lateness_us);
  add("Loads", overview.stats.load_us);
  add("Saves", overview.stats.save_us);
  return Html::Of(R"(<table id="latency"><tr><th></th><th class="unit">1 &micro;s to 8 s, log</th>)"
                  R"(<th class="n">p50</th><th class="n">p99</th><th class="n">p99.9</th>)"
                  R"(<th class="n">Samples</th></tr>{}</table>{})",
                  rows,
                  Hint("Since the store was opened. Timers: from falling due to being claimed."));
}

std::string LeaseText(const LeaseStats& lease, bool served) {
  if (!served) return "not known";
  if (!lease.time_left) return "while open";
  return cli::Roughly(std::max(*lease.time_left, absl::ZeroDuration())) + " left";
}

Html Owners(const Overview& overview) {
  const std::vector<LeaseStats>& leases = overview.stats.leases;
  if (leases.empty()) return Hint("No owner is live.");
  Html rows;
  for (size_t i = 0; i < std::min(leases.size(), kMostRows); ++i) {
    const LeaseStats& lease = leases[i];
    std::string serves = absl::StrJoin(lease.types, ", ");
    if (!lease.versions.empty()) serves += " (" + absl::StrJoin(lease.versions, ", ") + ")";
    rows += Html::Of(R"(<tr><td class="text">{}</td><td class="text">{}</td>)"
                     R"(<td class="text">{}</td><td class="n">{}</td><td class="n">{}</td></tr>)",
                     lease.machine, lease.address, cli::Shortened(serves, 200),
                     FormatCount(lease.locks), LeaseText(lease, overview.served));
  }
  return Html::Of(R"(<table id="owners"><tr><th>Machine</th><th>Address</th><th>Serves</th>)"
                  R"(<th class="n">Locks</th><th class="n">Lease</th></tr>{}</table>{})",
                  rows, Omitted(leases.size()));
}

}  // namespace

Html OverviewFace(const View& view) {
  const Overview& overview = view.overview();
  // The rest is worth most when the store is in trouble.
  const absl::StatusOr<Outlook> outlook = Forecast(view);
  const Html timers = outlook.ok() ? TimerChart(*outlook)
                                   : Hint("Not known: " + std::string(outlook.status().message()));
  return Html::Of(R"({}{}<div class="cards">{}{}{}{}</div>)", Alerts(overview.stats),
                  Tiles(overview.stats), Card("Instances", Types(overview)),
                  Card("Timers falling due", timers), Card("Owners", Owners(overview)),
                  Card("Lateness and latency", Latencies(overview)));
}

}  // namespace dormouse::dashboard
