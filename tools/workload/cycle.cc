#include "tools/workload/cycle.h"

#include <atomic>
#include <cmath>
#include <ctime>
#include <deque>
#include <filesystem>
#include <ostream>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "dormouse/errors.h"
#include "dormouse/options.h"
#include "dormouse/status_macros.h"
#include "tools/workload/driver.h"
#include "tools/workload/inputs.h"
#include "tools/workload/system.h"
#include "tools/workload/text.h"

namespace dormouse::workload {
namespace {

using Seconds = std::chrono::duration<double>;

// Each save sets the timer this far ahead, as a timeout would. New timers thus sort last, which is
// the easy case for a B-tree.
constexpr absl::Duration kSleep = absl::Minutes(30);
constexpr uint64_t kFillWindow = 256;

// What an instance should hold. The store's lock on the instance guards it.
struct Expected {
  uint64_t saves = 0;
  int64_t timer_us = 0;
};

// What the threads of a run share.
struct Plan {
  // The timer for a save made at `now`, in microseconds since 1970.
  int64_t TimerAt(Stopwatch::time_point now) const {
    return first_timer_us + (now - created) / std::chrono::microseconds(1);
  }

  std::vector<Expected> instances;
  const Stopwatch::time_point created = Stopwatch::now();
  const int64_t first_timer_us = absl::ToUnixMicros(absl::Now() + kSleep);
  Stopwatch::time_point deadline{};
  std::atomic<bool> failed = false;
};

absl::Status Differs(uint64_t instance, std::string_view how) {
  return MakeError(Error::kCorrupt,
                   absl::StrFormat("instance %s %s", IdOf(instance).ToString(), how));
}

// One thread's cycles.
class Worker {
 public:
  Worker(Plan& plan, States states, Caller& caller, uint64_t window, uint64_t number)
      : plan_(plan),
        states_(std::move(states)),
        caller_(caller),
        window_(window),
        draws_(Scramble(number)) {}

  void Run() {
    status_ = CycleUntilDeadline();
    if (!status_.ok()) plan_.failed = true;
    busy_saves_ = caller_.busy_saves();
  }

  const absl::Status& status() const { return status_; }

  void Merge(const Worker& other) {
    load_.Merge(other.load_);
    save_.Merge(other.save_);
    durable_.Merge(other.durable_);
    locked_loads_ += other.locked_loads_;
    busy_saves_ += other.busy_saves_;
  }

  CycleResult Result() const {
    return {.load_us = load_.Summary(),
            .save_us = save_.Summary(),
            .durable_us = durable_.Summary(),
            .cycles = durable_.Count(),
            .locked_loads = locked_loads_,
            .busy_saves = busy_saves_};
  }

 private:
  absl::Status CycleUntilDeadline() {
    while (!plan_.failed.load(std::memory_order_relaxed)) {
      const uint64_t instance = Scramble(draws_++) % plan_.instances.size();
      const InstanceId id = IdOf(instance);
      __builtin_prefetch(&plan_.instances[instance]);

      const auto start = Stopwatch::now();
      if (start >= plan_.deadline) break;
      const absl::StatusOr<std::string_view> state = caller_.Load(id);
      const auto loaded = Stopwatch::now();
      if (state.ok()) {
        load_.Add(loaded - start);
        DM_RETURN_IF_ERROR(Save(instance, *state, plan_.TimerAt(loaded)));
      } else if (ErrorOf(state.status()) == Error::kLocked) {
        ++locked_loads_;
      } else {
        return state.status();
      }
      DM_RETURN_IF_ERROR(LeaveInFlight(window_ - 1));
    }
    return LeaveInFlight(0);
  }

  absl::Status Save(uint64_t instance, std::string_view loaded, int64_t timer_us) {
    Expected& expected = plan_.instances[instance];
    if (!states_.Resembles(loaded, instance, expected.saves)) {
      return Differs(instance, "was loaded without its last state");
    }
    expected = {.saves = expected.saves + 1, .timer_us = timer_us};
    const std::string_view state = states_.Make(instance, expected.saves);
    const absl::Time timer = absl::FromUnixMicros(timer_us);

    const auto start = Stopwatch::now();
    DM_RETURN_IF_ERROR(caller_.Save(state, timer));
    // One at a time, a save includes its sync, whichever of the two calls a driver syncs in.
    if (window_ == 1) DM_RETURN_IF_ERROR(caller_.Await(acknowledged_ + 1).status());
    save_.Add(Stopwatch::now() - start);
    in_flight_.push_back(start);
    return absl::OkStatus();
  }

  // Counts the saves that have become durable, and waits until no more than `most` have not.
  absl::Status LeaveInFlight(uint64_t most) {
    do {
      // The oldest alone is awaited, so that each is timed as it arrives.
      DM_ASSIGN_OR_RETURN(const uint64_t durable,
                          caller_.Await(acknowledged_ + (in_flight_.size() > most ? 1 : 0)));
      if (durable == acknowledged_) continue;
      const auto now = Stopwatch::now();
      for (; acknowledged_ < durable; ++acknowledged_, in_flight_.pop_front()) {
        durable_.Add(now - in_flight_.front());
      }
    } while (in_flight_.size() > most);
    return absl::OkStatus();
  }

  Plan& plan_;
  States states_;
  Caller& caller_;
  const uint64_t window_;
  uint64_t draws_;
  std::deque<Stopwatch::time_point> in_flight_;  // When each save was called.
  uint64_t acknowledged_ = 0;

  absl::Status status_;
  Histogram load_;
  Histogram save_;
  Histogram durable_;
  uint64_t locked_loads_ = 0;
  uint64_t busy_saves_ = 0;
};

absl::Status Validate(const CycleOptions& options) {
  const auto invalid = [](std::string_view why) { return MakeError(Error::kInvalid, why); };
  if (options.instances < 1 || options.instances > 1'000'000'000) {
    return invalid("instances must be from 1 to 1,000,000,000");
  }
  if (options.state_bytes > StoreSettings::Defaults().max_state_bytes) {
    return invalid("state bytes must be within the default max_state_bytes");
  }
  if (options.threads < 1 || options.threads > 1024) {
    return invalid("threads must be from 1 to 1,024");
  }
  if (options.in_flight < options.threads) {
    return invalid("in flight is the total over all threads, so it must be at least their number");
  }
  if (std::isnan(options.seconds) || options.seconds <= 0 || options.seconds > 1e6) {
    return invalid("seconds must be above 0 and at most 1,000,000");
  }
  if (options.directory.empty()) return invalid("the directory must have a name");
  return absl::OkStatus();
}

absl::Status Fill(Driver& driver, Plan& plan, States& states) {
  DM_ASSIGN_OR_RETURN(Caller* const caller, driver.AddCaller(kFillWindow));
  for (uint64_t i = 0; i < plan.instances.size(); ++i) {
    const int64_t timer_us = plan.instances[i].timer_us = plan.TimerAt(Stopwatch::now());
    DM_RETURN_IF_ERROR(caller->Insert(IdOf(i), states.Make(i, 0), absl::FromUnixMicros(timer_us)));
    if ((i + 1) % kFillWindow == 0) DM_RETURN_IF_ERROR(caller->Await(i + 1).status());
  }
  return caller->Await(plan.instances.size()).status();
}

absl::Status Verify(Driver& driver, const Plan& plan, States& states) {
  for (uint64_t i = 0; i < plan.instances.size(); ++i) {
    const Expected& expected = plan.instances[i];
    DM_ASSIGN_OR_RETURN(const Stored stored, driver.Read(IdOf(i)));
    if (stored.state != states.Make(i, expected.saves)) {
      return Differs(i, "lacks its last acknowledged state");
    }
    if (stored.timer != absl::FromUnixMicros(expected.timer_us)) {
      return Differs(i, "lacks its last acknowledged timer");
    }
    if (stored.locked) return Differs(i, "is still locked");
  }
  return absl::OkStatus();
}

// The timed span. It closes the store.
absl::StatusOr<CycleResult> Measure(const CycleOptions& options, Driver& driver, Plan& plan,
                                    const States& states) {
  std::deque<Worker> workers;
  for (uint64_t i = 0; i < options.threads; ++i) {
    const uint64_t window =
        options.in_flight / options.threads + (i < options.in_flight % options.threads ? 1 : 0);
    DM_ASSIGN_OR_RETURN(Caller* const caller, driver.AddCaller(window));
    workers.emplace_back(plan, states, *caller, window, i);
  }

  const std::clock_t cpu_start = std::clock();
  const auto start = Stopwatch::now();
  plan.deadline = start + std::chrono::ceil<Stopwatch::duration>(Seconds(options.seconds));
  {
    std::vector<std::jthread> threads;
    for (size_t i = 1; i < workers.size(); ++i) threads.emplace_back(&Worker::Run, &workers[i]);
    workers[0].Run();
  }
  for (const Worker& worker : workers) DM_RETURN_IF_ERROR(worker.status());
  const auto closing = Stopwatch::now();
  DM_RETURN_IF_ERROR(driver.Close());
  const auto end = Stopwatch::now();
  const std::clock_t cpu_end = std::clock();

  for (size_t i = 1; i < workers.size(); ++i) workers[0].Merge(workers[i]);
  CycleResult result = workers[0].Result();
  result.seconds = Seconds(end - start).count();
  result.closing_seconds = Seconds(end - closing).count();
  result.cpu_seconds = static_cast<double>(cpu_end - cpu_start) / CLOCKS_PER_SEC;
  result.cycles_per_s = static_cast<double>(result.cycles) / result.seconds;
  return result;
}

absl::StatusOr<CycleResult> RunIn(const std::string& directory, const CycleOptions& options,
                                  Driver& driver, States& states) {
  Plan plan{.instances = std::vector<Expected>(options.instances)};
  const Shape shape{.state_bytes = states.mean_bytes(), .in_flight = options.in_flight};
  // Runs `work` on the open store, and leaves it closed.
  const auto with_store = [&](const auto& work) {
    DM_RETURN_IF_ERROR(driver.Open(directory, shape));
    absl::Status status = work();
    status.Update(driver.Close());
    return status;
  };

  CycleResult result;
  const auto measure = [&]() -> absl::Status {
    DM_RETURN_IF_ERROR(Verify(driver, plan, states));  // This also warms the caches.
    DM_ASSIGN_OR_RETURN(result, Measure(options, driver, plan, states));
    return absl::OkStatus();
  };
  DM_RETURN_IF_ERROR(with_store([&] { return Fill(driver, plan, states); }));
  DM_RETURN_IF_ERROR(with_store(measure));
  DM_RETURN_IF_ERROR(with_store([&] { return Verify(driver, plan, states); }));
  result.file_system = FileSystemOf(directory);
  return result;
}

}  // namespace

absl::StatusOr<CycleResult> RunCycles(const CycleOptions& options, Driver& driver) {
  DM_RETURN_IF_ERROR(Validate(options));
  DM_ASSIGN_OR_RETURN(States states, options.states.empty() ? States::Random(options.state_bytes)
                                                            : States::FromFiles(options.states));
  DM_ASSIGN_OR_RETURN(const std::string directory, MakeUniqueDirectory(options.directory));
  absl::StatusOr<CycleResult> result = RunIn(directory, options, driver, states);
  std::error_code error;
  std::filesystem::remove_all(directory, error);
  if (error && result.ok()) {
    return MakeError(Error::kIoError, "cannot remove " + directory + ": " + error.message());
  }
  return result;
}

std::string Describe(const CycleOptions& options) {
  return absl::StrFormat(
      "%s instances %s, %s in flight, %d thread%s", FormatCount(options.instances),
      options.states.empty() ? "of " + FormatCount(options.state_bytes) + " bytes"
                             : "with the states in " + options.states,
      FormatCount(options.in_flight), options.threads, options.threads == 1 ? "" : "s");
}

void Print(const CycleOptions& options, const CycleResult& result, std::ostream& out) {
  out << Describe(options) << ", on " << result.file_system << "\n\n"
      << "  " << FormatCount(std::llround(result.cycles_per_s)) << " durable cycles a second\n\n"
      << LatencyHeading() << LatencyRow("lock and load", result.load_us)
      << LatencyRow("save: the call", result.save_us)
      << LatencyRow("save: until durable", result.durable_us)
      << absl::StrFormat(
             "\n%s cycles in %.2f s, with %.2f s of closing; %.2f s of CPU.\n"
             "%s loads met a lock and were not counted; %s saves met `busy` and blocked.\n"
             "After reopening, every instance held its last acknowledged save.\n",
             FormatCount(result.cycles), result.seconds, result.closing_seconds, result.cpu_seconds,
             FormatCount(result.locked_loads), FormatCount(result.busy_saves));
}

}  // namespace dormouse::workload
