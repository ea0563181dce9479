// How long after its due time a timer reaches a thread that is blocked in Claim.

#include <algorithm>
#include <memory>
#include <vector>

#include "bench/scale/host.h"
#include "bench/scale/parts.h"
#include "bench/scale/table.h"
#include "dormouse/status_macros.h"

namespace dormouse::bench {
namespace {

// The machine's clock, set to another date. Timers can thus be written without knowing how long
// writing them will take.
class ShiftedClock final : public Clock {
 public:
  explicit ShiftedClock(absl::Time now) : shift_(now - system_->Now().wall) {}

  Reading Now() override {
    Reading reading = system_->Now();
    reading.wall += shift_;
    return reading;
  }

 private:
  const std::shared_ptr<Clock> system_ = System();
  const absl::Duration shift_;
};

constexpr absl::Duration kTimeToOpen = absl::Seconds(2);

}  // namespace

absl::Status MeasureLateness(const Plan& plan) {
  PrintHeading(absl::StrFormat(
      "Lateness in a reopened store, in real time: %s timers pending, %s due a second",
      FormatCount(plan.pending), FormatCount(plan.rate)));
  const Cohort all{.end = plan.pending, .step = absl::Seconds(1) / plan.rate};
  Cohort measured = all;
  measured.end = plan.lateness / all.step;
  DM_ASSIGN_OR_RETURN(Host host, Host::Open(plan.scratch + "/lateness",
                                            {.clock = std::make_shared<ManualClock>(kStart)}));
  DM_RETURN_IF_ERROR(host.Fill(all));
  DM_RETURN_IF_ERROR(host.store.Close());
  const auto clock = std::make_shared<ShiftedClock>(kFirstDue - kTimeToOpen);
  DM_ASSIGN_OR_RETURN(host, Host::Open(host.path, {.clock = clock}));

  // Each timer moves behind all the others, so that as many stay pending.
  Saves saves([&](uint64_t number) {
    return Changes{.set_timers = {{kTimer, all.Due(number + all.size())}}, .unlock = true};
  });
  Histogram lateness;
  for (Roll roll(measured); roll.missing() > 0;) {
    DM_ASSIGN_OR_RETURN(std::vector<Loaded> claimed,
                        host.owner.Claim({.max = std::min<uint64_t>(roll.missing(), 256),
                                          .wait = absl::Seconds(30)}));
    const absl::Time now = clock->Now().wall;
    DM_RETURN_IF_ERROR(Expect(!claimed.empty(), "some timers never fired"));
    for (Loaded& woken : claimed) {
      DM_ASSIGN_OR_RETURN(const uint64_t number, roll.Tick(woken, now));
      lateness.Add(absl::ToChronoNanoseconds(now - all.Due(number)));
      DM_RETURN_IF_ERROR(saves.Start(std::move(woken.lock), number));
    }
  }
  DM_RETURN_IF_ERROR(saves.Finish());
  PrintRow("", {"median", "99%", "99.9%", "slowest"});
  PrintRow("from due until Claim returned",
           {FormatQuantile(lateness, 0.5), FormatQuantile(lateness, 0.99),
            FormatQuantile(lateness, 0.999), FormatQuantile(lateness, 1)});
  PrintRow("fired, each once and none early", {FormatCount(lateness.Count())});
  return host.store.Close();
}

}  // namespace dormouse::bench
