// What a very large job does to ordinary calls on another thread.

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <thread>
#include <utility>

#include "bench/scale/host.h"
#include "bench/scale/parts.h"
#include "bench/scale/table.h"
#include "dormouse/status_macros.h"
#include "tools/workload/inputs.h"

namespace dormouse::bench {
namespace {

using std::chrono::milliseconds;

// A host that loads and durably saves instances of its own, with a millisecond's pause after each.
class Bystander {
 public:
  static constexpr uint64_t kInstances = 1000;

  // Its instances are numbered from `first`.
  Bystander(Owner owner, uint64_t first) : owner_(std::move(owner)), first_(first) {}

  absl::Status Create() {
    for (uint64_t i = 0; i < kInstances; ++i) {
      DM_ASSIGN_OR_RETURN(Loaded loaded, owner_.Create(workload::IdOf(first_ + i), "bystander"));
      DM_RETURN_IF_ERROR(Save(loaded.lock, i, 0));
    }
    return absl::OkStatus();
  }

  // Works while `job` runs, and prints a row. The first row is the baseline of the others.
  absl::Status During(std::string_view name, const std::function<absl::Status()>& job) {
    Histogram times;
    absl::Status status;
    std::jthread thread([&](const std::stop_token& stop) {
      do {
        const auto start = Stopwatch::now();
        status = Cycle();
        times.Add(Stopwatch::now() - start);
        std::this_thread::sleep_for(milliseconds(1));
      } while (status.ok() && !stop.stop_requested());
    });
    const auto start = Stopwatch::now();
    DM_RETURN_IF_ERROR(job());
    const auto time = Stopwatch::now() - start;
    thread.request_stop();
    thread.join();
    DM_RETURN_IF_ERROR(status);
    if (baseline_p99_ == 0) baseline_p99_ = times.Quantile(0.99);
    PrintRow(name, {FormatTime(time), FormatRate(times.Count(), time), FormatQuantile(times, 0.5),
                    FormatQuantile(times, 0.99), FormatRatio(times.Quantile(0.99), baseline_p99_),
                    FormatQuantile(times, 1)});
    return absl::OkStatus();
  }

 private:
  absl::Status Save(Lock& lock, uint64_t i, uint64_t saves) {
    return lock.Save({.state = Bytes(states_.Make(i, saves)), .unlock = true});
  }

  absl::Status Cycle() {
    const uint64_t i = cycles_ % kInstances;
    const uint64_t saves = cycles_++ / kInstances;
    DM_ASSIGN_OR_RETURN(Loaded loaded, owner_.Load(workload::IdOf(first_ + i)));
    DM_RETURN_IF_ERROR(Expect(states_.Resembles(loaded.state.view(), i, saves), "a save was lost"));
    return Save(loaded.lock, i, saves + 1);
  }

  Owner owner_;
  const uint64_t first_;
  workload::States states_ = workload::States::Random(kStateBytes);
  uint64_t cycles_ = 0;
  double baseline_p99_ = 0;
};

// An ended owner holds nothing from that instant, so only events show how far the sweep has got.
absl::Status AwaitLosses(const std::atomic<uint64_t>& lost, uint64_t count) {
  auto progressed = Stopwatch::now();
  for (uint64_t seen = 0; seen < count; std::this_thread::sleep_for(milliseconds(5))) {
    const uint64_t before = std::exchange(seen, lost.load());
    if (seen != before) progressed = Stopwatch::now();
    DM_RETURN_IF_ERROR(
        Expect(Stopwatch::now() - progressed < std::chrono::seconds(30),
               absl::StrFormat("only %d of %d locks were reported lost", seen, count)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status MeasureInterference(const Plan& plan) {
  PrintHeading(absl::StrFormat(
      "A load and a durable save, with 1 ms between them and the next, beside jobs of %s "
      "instances.\n"
      "This store keeps completed instances, and has a listener that counts lost locks",
      FormatCount(plan.burst)));
  std::atomic<uint64_t> lost = 0;
  const auto clock = std::make_shared<ManualClock>(kFirstDue - absl::Milliseconds(1));
  const Options options{.settings = {.completion = CompletionAction::kKeep},
                        .clock = clock,
                        .listener = [&lost](const Event& event) {
                          if (event.kind == EventKind::kLockLost) ++lost;
                        }};
  DM_ASSIGN_OR_RETURN(Host host, Host::Open(plan.scratch + "/interference", options));
  const Cohort burst{.end = plan.burst, .step = absl::Milliseconds(1) / plan.burst};
  DM_RETURN_IF_ERROR(host.Fill(burst));
  DM_RETURN_IF_ERROR(host.Reopen());  // So that no write-back of the fill falls in the baseline.

  DM_ASSIGN_OR_RETURN(Owner other, host.store.Register({.machine = "other", .types = {"none"}}));
  Bystander bystander(std::move(other), burst.end);
  DM_RETURN_IF_ERROR(bystander.Create());
  PrintRow("", {"job took", "cycles", "median", "99%", "99% ratio", "slowest"});
  DM_RETURN_IF_ERROR(bystander.During("undisturbed", [] {
    std::this_thread::sleep_for(std::chrono::seconds(2));
    return absl::OkStatus();
  }));

  // This owner keeps the lock on all that it claims, and never renews.
  const OwnerOptions doomed{.machine = "doomed", .types = {kType}, .auto_renew = false};
  DM_ASSIGN_OR_RETURN(host.owner, host.store.Register(doomed));
  DM_RETURN_IF_ERROR(bystander.During("claiming timers due in one ms", [&] {
    clock->Advance(absl::Milliseconds(2));
    return host.Drain(burst, [](uint64_t /*number*/) { return Changes{.clear_timers = {kTimer}}; });
  }));
  DM_RETURN_IF_ERROR(bystander.During("sweeping a dead owner's locks", [&] {
    clock->Advance(doomed.locks.lock_renewal_period + doomed.locks.lock_grace);
    return AwaitLosses(lost, burst.size());
  }));
  DM_ASSIGN_OR_RETURN(host.owner, host.store.Register({.machine = "heir", .types = {kType}}));
  DM_RETURN_IF_ERROR(bystander.During("claiming and completing those",
                                      [&] { return host.Drain(burst, Complete); }));
  DM_RETURN_IF_ERROR(bystander.During("purging them", [&] {
    DM_ASSIGN_OR_RETURN(const Purged purged, host.store.Purge({}));
    return Expect(purged.instances == burst.size(), "the purge removed too few or too many");
  }));
  DM_RETURN_IF_ERROR(host.ExpectInstances(Bystander::kInstances));
  return host.store.Close();
}

}  // namespace dormouse::bench
