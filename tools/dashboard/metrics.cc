#include "tools/dashboard/metrics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "api/json/forms.h"
#include "api/json/syntax.h"
#include "dormouse/names.h"
#include "prometheus/text_serializer.h"

namespace dormouse::dashboard {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

enum class Sort : uint8_t {
  kStored,   // A gauge that the files tell too.
  kRunning,  // One that only a server knows.
  kCounter,
};

struct Meaning {
  std::string_view field;  // Of Stats.
  Sort sort;
  const char* help;
};

constexpr std::array<Meaning, 20> kMeanings{{
    {"instances", Sort::kStored, "Instances in the store."},
    {"locked", Sort::kStored, "Instances that a live owner has locked."},
    {"owners", Sort::kStored, "Live owners."},
    {"early_messages", Sort::kStored, "Messages that wait for an instance to add their key."},
    {"dead_letters", Sort::kStored, "Messages that could not be delivered."},
    {"oldest_overdue", Sort::kStored, "The longest that a runnable instance has been waiting."},
    {"disk_bytes", Sort::kStored, "The size of the store's files."},
    {"journal_bytes", Sort::kStored, "The size of its journal."},
    {"timer_lateness_us", Sort::kRunning, "From a timer's falling due to its first claim."},
    {"load_us", Sort::kRunning, "From a load to its answer, for one in 16."},
    {"save_us", Sort::kRunning, "From a save to its answer, for one in 16."},
    {"write_back_lag", Sort::kRunning, "The age of the oldest change that only the journal has."},
    {"unwritten_bytes", Sort::kRunning, "Memory taken by changes that only the journal has."},
    {"pressure", Sort::kRunning, "How full the fullest bound on work is. From 1, changes wait."},
    {"disk_full", Sort::kRunning, "1 while changes are refused for lack of space."},
    {"memory_bytes", Sort::kRunning, "Memory that counts against the budget."},
    {"lost_leases", Sort::kCounter, "Leases that lapsed, or that a crash left."},
    {"clock_steps", Sort::kCounter, "Steps of the wall clock by more than a second."},
    {"busy_answers", Sort::kCounter, "Calls refused because the store was overloaded."},
    {"recoveries", Sort::kCounter, "Recoveries from a failure of the disk."},
}};

// One label that is not UTF-8 would fail the whole scrape, so it is written as in our JSON.
std::string LabelOf(const std::string& name) {
  std::string unused;
  if (!name.starts_with(json::kBinaryMark) && json::AppendString(name, unused)) return name;
  return std::string(json::kBinaryMark) + absl::Base64Escape(name);
}

MetricFamily NewFamily(std::string_view name, const char* help,
                       MetricType type = MetricType::Gauge) {
  return {.name = absl::StrFormat("dormouse_%s", name), .help = help, .type = type, .metric = {}};
}

void AddSample(MetricFamily& family, auto value, Labels labels = {}) {
  ClientMetric& sample = family.metric.emplace_back();
  sample.label = std::move(labels);
  sample.gauge.value = sample.counter.value = static_cast<double>(value);
}

MetricFamily FamilyOf(const Meaning& meaning, auto number) {
  const std::string name(meaning.field);
  MetricFamily family = meaning.sort == Sort::kCounter
                            ? NewFamily(name + "_total", meaning.help, MetricType::Counter)
                            : NewFamily(name, meaning.help);
  AddSample(family, number);
  return family;
}

MetricFamily FamilyOf(const Meaning& meaning, absl::Duration duration) {
  MetricFamily family = FamilyOf(meaning, absl::ToDoubleSeconds(duration));
  family.name += "_seconds";
  return family;
}

MetricFamily FamilyOf(const Meaning& meaning, const Distribution& distribution) {
  // Always the same bounds, which rate() needs. The last is about 73 minutes.
  constexpr size_t kBounds = 33;
  const std::string name(meaning.field.substr(0, meaning.field.rfind("_us")));
  MetricFamily family = NewFamily(name + "_seconds", meaning.help, MetricType::Histogram);
  ClientMetric::Histogram& histogram = family.metric.emplace_back().histogram;
  histogram.sample_count = distribution.count;
  histogram.sample_sum = distribution.sum / 1e6;
  uint64_t so_far = 0;
  for (size_t i = 0; i < kBounds; ++i) {
    if (i < distribution.buckets.size()) so_far += distribution.buckets[i];
    histogram.bucket.push_back({so_far, std::ldexp(1024e-9, static_cast<int>(i))});
  }
  return family;  // The serializer adds the bucket for +Inf.
}

void AddKinds(const Overview& overview, std::vector<MetricFamily>& families) {
  MetricFamily instances = NewFamily("kind_instances", "Instances, by kind and status.");
  MetricFamily uninitialized = NewFamily("kind_uninitialized", "Those that have saved no state.");
  MetricFamily overdue = NewFamily("kind_overdue_seconds", "The longest wait of one that can run.");
  MetricFamily activatable = NewFamily("kind_activatable", "1 if no live owner serves that one.");
  for (const KindStats& kind : overview.stats.kinds) {
    Labels labels{{"type", LabelOf(kind.type)},
                  {"version", LabelOf(kind.version)},
                  {"affinity", LabelOf(kind.affinity.value_or(""))}};
    const absl::Duration wait = overview.now - kind.runnable_since.value_or(overview.now);
    AddSample(uninitialized, kind.uninitialized, labels);
    AddSample(overdue, std::max(0.0, absl::ToDoubleSeconds(wait)), labels);
    AddSample(activatable, kind.activatable, labels);
    labels.push_back({"status", ""});
    for (const char* status : Names(ExecutionStatus{})) {
      const auto count = kind.by_status.find(status);
      labels.back().value = status;
      AddSample(instances, count == kind.by_status.end() ? 0 : count->second, labels);
    }
  }
  families.insert(families.end(), {instances, uninitialized, overdue, activatable});
}

// By machine, since two owners may differ in nothing that could be a label.
void AddLeases(const std::vector<LeaseStats>& leases, std::vector<MetricFamily>& families) {
  struct Machine {
    uint64_t owners = 0;
    uint64_t locks = 0;
    absl::Duration time_left = absl::InfiniteDuration();
  };
  Named<Machine> machines;
  for (const LeaseStats& lease : leases) {
    Machine& machine = machines[lease.machine];
    ++machine.owners;
    machine.locks += lease.locks;
    machine.time_left = std::min(machine.time_left, lease.time_left.value_or(machine.time_left));
  }
  MetricFamily owners = NewFamily("machine_owners", "Live owners, by machine.");
  MetricFamily locks = NewFamily("machine_locks", "The locks that they hold.");
  MetricFamily left = NewFamily("machine_lease_seconds", "The least time left on a lease there.");
  for (const auto& [name, machine] : machines) {
    const Labels labels{{"machine", LabelOf(name)}};
    AddSample(owners, machine.owners, labels);
    AddSample(locks, machine.locks, labels);
    if (machine.time_left != absl::InfiniteDuration()) {
      AddSample(left, absl::ToDoubleSeconds(machine.time_left), labels);
    }
  }
  families.insert(families.end(), {owners, locks, left});
}

}  // namespace

std::string Metrics(const Overview& overview) {
  std::vector<MetricFamily> families{
      FamilyOf({"served", Sort::kStored, "1 if these come from a server, 0 if from the files."},
               overview.served),
      FamilyOf({"open", Sort::kStored, "1 if a process has the store open."},
               overview.served || overview.open_in_process)};
  Stats::Fields(overview.stats, [&](std::string_view field, const auto& value) {
    if constexpr (!std::ranges::range<decltype(value)>) {
      const auto* known = std::ranges::find(kMeanings, field, &Meaning::field);
      const Meaning meaning =
          known == kMeanings.end() ? Meaning{field, Sort::kRunning, ""} : *known;
      if (overview.served || meaning.sort == Sort::kStored) {
        families.push_back(FamilyOf(meaning, value));
      }
    }
  });
  AddKinds(overview, families);
  AddLeases(overview.stats.leases, families);
  std::erase_if(families, [](const MetricFamily& family) { return family.metric.empty(); });
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace dormouse::dashboard
