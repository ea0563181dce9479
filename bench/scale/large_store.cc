// The parts that share the large store: filling it, opening it, and claiming once it is drained.

#include <algorithm>
#include <memory>
#include <vector>

#include "bench/scale/host.h"
#include "bench/scale/parts.h"
#include "bench/scale/table.h"
#include "dormouse/status_macros.h"

namespace dormouse::bench {
namespace {

Cohort Sleepers(const Plan& plan, uint64_t count) {
  return {.end = count, .step = plan.spread / count};
}

Options AtStart() { return {.clock = std::make_shared<ManualClock>(kStart)}; }

// Opens the store, and adds a cohort to it.
absl::Status Add(const std::string& path, const Cohort& cohort) {
  DM_ASSIGN_OR_RETURN(Host host, Host::Open(path, AtStart()));
  DM_RETURN_IF_ERROR(host.Fill(cohort));
  return host.store.Close();
}

absl::StatusOr<Lock> ClaimOne(Owner& owner, Roll& roll, absl::Time now) {
  DM_ASSIGN_OR_RETURN(std::vector<Loaded> claimed, owner.Claim());
  DM_RETURN_IF_ERROR(Expect(claimed.size() == 1, "a timer that was due was not claimed"));
  DM_RETURN_IF_ERROR(roll.Tick(claimed[0], now).status());
  return std::move(claimed[0].lock);
}

struct Openings {
  std::string path;
  Histogram open{};
  Histogram first_claim{};  // From the start of the opening.
};

// `awake` is one instance that is due. The last opening completes it.
absl::Status OpenOnce(Openings& times, const Cohort& awake, bool last) {
  const auto start = Stopwatch::now();
  DM_ASSIGN_OR_RETURN(Store store, Store::Open(times.path, AtStart()));
  times.open.Add(Stopwatch::now() - start);
  DM_ASSIGN_OR_RETURN(Owner owner, store.Register({.machine = "bench", .types = {kType}}));
  Roll roll(awake);
  DM_ASSIGN_OR_RETURN(Lock lock, ClaimOne(owner, roll, kStart));
  times.first_claim.Add(Stopwatch::now() - start);
  DM_RETURN_IF_ERROR(last ? lock.Save(Complete(awake.first)) : lock.ReleaseUnstarted());
  return store.Close();
}

struct Claims {
  Histogram due{};
  Histogram empty{};
};

// Moves the clock to the next timer, claims and completes its instance, and claims again.
absl::Status Probe(Host& host, ManualClock& clock, absl::Duration step, Roll& roll, Claims& times) {
  auto start = Stopwatch::now();
  clock.Advance(step);  // Timed, since the store may do its work here.
  DM_ASSIGN_OR_RETURN(Lock lock, ClaimOne(host.owner, roll, clock.Now().wall));
  times.due.Add(Stopwatch::now() - start);
  DM_RETURN_IF_ERROR(lock.Save({.status = ExecutionStatus::kClosed}));

  start = Stopwatch::now();
  DM_ASSIGN_OR_RETURN(const std::vector<Loaded> none, host.owner.Claim());
  times.empty.Add(Stopwatch::now() - start);
  return Expect(none.empty(), "an instance was claimed when none was due");
}

// A store, and a clock of its own.
struct Side {
  Host& host;
  ManualClock& clock;
};

// Gives both stores the same new timers and claims them by turns, so that whatever the machine is
// doing falls on both. The clocks agree.
absl::Status Compare(const Plan& plan, Side fresh, Side drained, bool reopen) {
  constexpr absl::Duration kStride = absl::Seconds(1);
  const Cohort probes{.first = plan.instances,
                      .end = plan.instances + plan.probes,
                      .first_due = fresh.clock.Now().wall + kStride,
                      .step = kStride};
  for (const Side& side : {fresh, drained}) {
    DM_RETURN_IF_ERROR(side.host.Fill(probes));
    if (reopen) DM_RETURN_IF_ERROR(side.host.Reopen());
  }
  Roll fresh_roll(probes);
  Roll drained_roll(probes);
  Claims before;
  Claims after;
  while (fresh_roll.missing() > 0) {
    DM_RETURN_IF_ERROR(Probe(fresh.host, fresh.clock, kStride, fresh_roll, before));
    DM_RETURN_IF_ERROR(Probe(drained.host, drained.clock, kStride, drained_roll, after));
  }
  PrintRow(reopen ? "With the timers set, then reopened" : "Straight afterwards",
           {"new store", "drained", "ratio"});
  PrintComparison("  nothing due, median", before.empty, after.empty, 0.5);
  PrintComparison("  nothing due, 99%", before.empty, after.empty, 0.99);
  PrintComparison("  one timer due, median", before.due, after.due, 0.5);
  PrintComparison("  one timer due, 99%", before.due, after.due, 0.99);
  PrintComparison("  one timer due, slowest", before.due, after.due, 1);
  return absl::OkStatus();
}

}  // namespace

absl::Status MeasureFill(const Plan& plan) {
  PrintHeading(absl::StrFormat("Filling: %s instances, each with %d bytes, a timer and a key",
                               FormatCount(plan.instances), kStateBytes));
  const auto start = Stopwatch::now();
  DM_ASSIGN_OR_RETURN(Host host, Host::Open(plan.large_store, AtStart()));
  DM_RETURN_IF_ERROR(host.Fill(Sleepers(plan, plan.instances)));
  DM_RETURN_IF_ERROR(host.ExpectInstances(plan.instances));
  DM_RETURN_IF_ERROR(host.store.Close());
  const auto time = Stopwatch::now() - start;
  const uint64_t bytes = workload::DiskBytes(plan.large_store);
  PrintRow("time, with closing", {FormatTime(time), FormatRate(plan.instances, time)});
  PrintRow("disk, in all and for each",
           {FormatMebibytes(bytes), FormatCount(bytes / plan.instances) + " B"});
  return absl::OkStatus();
}

absl::Status MeasureOpening(const Plan& plan) {
  PrintHeading(
      absl::StrFormat("Opening after a clean close: %d times each, by turns", plan.openings));
  Openings small{.path = plan.scratch + "/small"};
  Openings large{.path = plan.large_store};
  DM_RETURN_IF_ERROR(Add(small.path, Sleepers(plan, plan.baseline)));
  const uint64_t unused = std::max(plan.instances, plan.baseline);
  const Cohort awake{.first = unused, .end = unused + 1, .first_due = kStart};
  for (const Openings* times : {&small, &large}) DM_RETURN_IF_ERROR(Add(times->path, awake));
  for (uint64_t i = 1; i <= plan.openings; ++i) {
    for (Openings* times : {&small, &large}) {
      DM_RETURN_IF_ERROR(OpenOnce(*times, awake, i == plan.openings));
    }
  }
  PrintRow("instances", {FormatCount(plan.baseline), FormatCount(plan.instances), "ratio"});
  PrintComparison("Open, median", small.open, large.open, 0.5);
  PrintComparison("Open, slowest", small.open, large.open, 1);
  PrintComparison("until the first claim, median", small.first_claim, large.first_claim, 0.5);
  PrintComparison("until the first claim, slowest", small.first_claim, large.first_claim, 1);
  return absl::OkStatus();
}

absl::Status MeasureClaims(const Plan& plan) {
  PrintHeading(absl::StrFormat(
      "Claims after %s timers have fired. Each save cleared its timer, and the instances remain",
      FormatCount(plan.instances)));
  const auto clock = std::make_shared<ManualClock>(kStart);
  DM_ASSIGN_OR_RETURN(Host drained, Host::Open(plan.large_store, {.clock = clock}));
  const Cohort sleepers = Sleepers(plan, plan.instances);
  const auto start = Stopwatch::now();
  clock->Advance(sleepers.Due(sleepers.end) - kStart);
  DM_RETURN_IF_ERROR(drained.Drain(sleepers, [](uint64_t /*number*/) {
    return Changes{.clear_timers = {kTimer}, .unlock = true};
  }));
  const auto time = Stopwatch::now() - start;
  PrintRow("claiming and saving them all", {FormatTime(time), FormatRate(plan.instances, time)});

  const auto fresh_clock = std::make_shared<ManualClock>(clock->Now().wall);
  DM_ASSIGN_OR_RETURN(Host fresh, Host::Open(plan.scratch + "/new", {.clock = fresh_clock}));
  for (const bool reopen : {false, true}) {
    DM_RETURN_IF_ERROR(Compare(plan, {fresh, *fresh_clock}, {drained, *clock}, reopen));
  }
  DM_RETURN_IF_ERROR(drained.ExpectInstances(plan.instances));
  DM_RETURN_IF_ERROR(fresh.store.Close());
  return drained.store.Close();
}

}  // namespace dormouse::bench
