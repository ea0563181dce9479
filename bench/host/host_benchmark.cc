// Workflow steps through a Host, against the bare store's cycle (tools/workload/cycle.h), in one
// run. A step does all that a cycle does: with time_to_unload = 0 it locks and loads an instance,
// saves a new state, moves its timer and unlocks. It too is timed up to the closing of the store.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <functional>
#include <future>
#include <iostream>
#include <stdexcept>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "dormouse/host.h"
#include "dormouse/status_macros.h"
#include "tools/workload/cycle.h"
#include "tools/workload/inputs.h"
#include "tools/workload/system.h"
#include "tools/workload/text.h"

ABSL_FLAG(uint64_t, instances, 100'000, "How many instances the store holds");
ABSL_FLAG(uint64_t, state_bytes, 1024, "The size of each state, at least 16");
ABSL_FLAG(uint64_t, in_flight, 256, "How many cycles or steps may be under way");
ABSL_FLAG(uint64_t, threads, dormouse::HostOptions().threads, "The host's threads for handlers");
ABSL_FLAG(double, seconds, 5, "The length of each measurement");
ABSL_FLAG(uint64_t, rounds, 3, "How many times each is made. The median is reported");
ABSL_FLAG(std::string, directory, ".", "The stores go in new directories under this one");

namespace dormouse::workload {
namespace {

// What makes an instance take a step.
enum class Drive : uint8_t { kCalls, kTimers };

// The start of a state. The rest is random, and differs on every save, as in a cycle.
struct Header {
  uint64_t instance = 0;
  uint64_t steps = 0;
};

Header HeaderOf(const Bytes& state) {
  Header header;
  std::memcpy(&header, state.data(), sizeof header);
  return header;
}

Bytes StateOf(const Header& header, uint64_t bytes) {
  thread_local States states = States::Random(bytes);
  return Bytes::Build(bytes, [&](std::span<char> state) {
    std::memcpy(state.data(), states.Make(header.instance, header.steps).data(), bytes);
    std::memcpy(state.data(), &header, sizeof header);
  });
}

class Stepper final : public Workflow {
 public:
  explicit Stepper(uint64_t state_bytes) : state_bytes_(state_bytes) {}

  Bytes Save() const override { return StateOf(header_, state_bytes_); }
  void Restore(const Bytes& state) override { header_ = HeaderOf(state); }
  void OnRequest(Context& context, const Bytes& /*request*/) override {
    ++header_.steps;
    context.Delay(absl::Minutes(30), "wake");
  }
  // It goes to the back of the store's queue.
  void OnTimer(Context& context, std::string_view /*name*/) override {
    ++header_.steps;
    context.Delay(absl::Milliseconds(1), "wake");
    context.Unload();
  }

 private:
  const uint64_t state_bytes_;
  Header header_;
};

// Keeps `in_flight` calls under way, each to a random instance.
class Clients {
 public:
  Clients(Host& host, const CycleOptions& options) : host_(host), options_(options) {}

  // Returns how many were answered.
  absl::StatusOr<uint64_t> Run() {
    active_ = options_.in_flight;
    for (uint64_t client = 0; client < options_.in_flight; ++client) Call(client);
    absl::SleepFor(absl::Seconds(options_.seconds));
    stop_ = true;
    finished_.get_future().wait();
    if (!status_.ok()) return status_;
    return replies_;
  }

 private:
  void Call(uint64_t draw) {
    const absl::Status accepted = host_.CallAsync({.id = IdOf(Scramble(draw) % options_.instances)},
                                                  [this, draw](const absl::StatusOr<Bytes>& reply) {
                                                    status_.Update(reply.status());
                                                    ++replies_;
                                                    if (!stop_.load(std::memory_order_relaxed))
                                                      return Call(draw + options_.in_flight);
                                                    if (--active_ == 0) finished_.set_value();
                                                  });
    if (!accepted.ok()) throw std::runtime_error(accepted.ToString());
  }

  Host& host_;
  const CycleOptions& options_;
  std::atomic<bool> stop_ = false;
  std::promise<void> finished_;
  // A host runs its callbacks on one thread.
  uint64_t active_ = 0;
  uint64_t replies_ = 0;
  absl::Status status_;
};

absl::Status Fill(const std::string& path, const CycleOptions& options, absl::Time due) {
  DM_ASSIGN_OR_RETURN(Store store, Store::Open(path));
  DM_ASSIGN_OR_RETURN(Owner owner, store.Register({.machine = "bench"}));
  std::vector<Commit> commits;
  for (uint64_t i = 0; i < options.instances; ++i) {
    DM_ASSIGN_OR_RETURN(Loaded created, owner.Create(IdOf(i), "stepper"));
    Changes changes{.state = StateOf({.instance = i}, options.state_bytes),
                    .set_timers = {{"wake", due}},
                    .unlock = true};
    // A blocking save slows down when the store is behind.
    if (commits.size() < 255 && i + 1 < options.instances) {
      commits.push_back(created.lock.SaveAsync(std::move(changes)));
      continue;
    }
    DM_RETURN_IF_ERROR(created.lock.Save(std::move(changes)));
    for (Commit& commit : commits) DM_RETURN_IF_ERROR(commit.Wait());
    commits.clear();
  }
  return store.Close();
}

// Reads every instance, which also warms the caches.
absl::StatusOr<uint64_t> CountSavedSteps(Store& store, const CycleOptions& options) {
  uint64_t steps = 0;
  for (uint64_t i = 0; i < options.instances; ++i) {
    DM_ASSIGN_OR_RETURN(const Instance instance, store.Get(IdOf(i)));
    const Header header{i, HeaderOf(instance.state).steps};
    if (instance.state != StateOf(header, options.state_bytes) || instance.suspended) {
      return MakeError(Error::kCorrupt,
                       "instance " + IdOf(i).ToString() + " is not as it was left");
    }
    steps += header.steps;
  }
  return steps;
}

struct Speed {
  double per_s = 0;
  double cpu_us = 0;  // Of the whole process, for each.
};

absl::StatusOr<Speed> RunSteps(const std::string& path, const CycleOptions& options, Drive drive) {
  const absl::Duration sleep = drive == Drive::kCalls ? absl::Hours(24) : absl::ZeroDuration();
  DM_RETURN_IF_ERROR(Fill(path, options, absl::Now() + sleep));
  DM_ASSIGN_OR_RETURN(Store store, Store::Open(path));
  DM_RETURN_IF_ERROR(CountSavedSteps(store, options).status());

  const std::clock_t cpu_start = std::clock();
  const auto start = Stopwatch::now();
  DM_ASSIGN_OR_RETURN(Host host,
                      Host::Start(store, {{"stepper", Factory<Stepper>(options.state_bytes)}},
                                  {.settings = {.time_to_unload = absl::ZeroDuration()},
                                   .threads = absl::GetFlag(FLAGS_threads),
                                   .max_resident = options.in_flight,
                                   .max_calls = options.in_flight}));
  uint64_t replies = 0;
  if (drive == Drive::kCalls) {
    DM_ASSIGN_OR_RETURN(replies, Clients(host, options).Run());
  } else {
    absl::SleepFor(absl::Seconds(options.seconds));
  }
  DM_RETURN_IF_ERROR(host.Stop());
  DM_RETURN_IF_ERROR(store.Close());
  const double seconds = std::chrono::duration<double>(Stopwatch::now() - start).count();
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC;

  DM_ASSIGN_OR_RETURN(store, Store::Open(path));
  DM_ASSIGN_OR_RETURN(const uint64_t steps, CountSavedSteps(store, options));
  if (drive == Drive::kCalls && steps != replies) {
    return MakeError(Error::kCorrupt,
                     absl::StrFormat("%d replies, but %d saved steps", replies, steps));
  }
  return Speed{static_cast<double>(steps) / seconds,
               1e6 * cpu_seconds / static_cast<double>(steps)};
}

absl::StatusOr<Speed> MeasureHost(const CycleOptions& options, Drive drive) {
  DM_ASSIGN_OR_RETURN(const std::string directory, MakeUniqueDirectory(options.directory));
  absl::StatusOr<Speed> speed = RunSteps(directory, options, drive);
  std::filesystem::remove_all(directory);
  return speed;
}

absl::StatusOr<Speed> MeasureStore(const CycleOptions& options) {
  DM_ASSIGN_OR_RETURN(const CycleResult result, RunCycles(options));
  return Speed{result.cycles_per_s, 1e6 * result.cpu_seconds / static_cast<double>(result.cycles)};
}

absl::Status Compare() {
  const CycleOptions options{.instances = absl::GetFlag(FLAGS_instances),
                             .state_bytes = absl::GetFlag(FLAGS_state_bytes),
                             .in_flight = absl::GetFlag(FLAGS_in_flight),
                             .seconds = absl::GetFlag(FLAGS_seconds),
                             .directory = absl::GetFlag(FLAGS_directory)};
  const uint64_t rounds = absl::GetFlag(FLAGS_rounds);
  if (options.state_bytes < sizeof(Header) || rounds < 1) {
    return MakeError(Error::kInvalid, "state_bytes must be at least 16, and rounds at least 1");
  }
  struct Row {
    const char* name;
    std::function<absl::StatusOr<Speed>()> measure;
    std::vector<Speed> speeds{};
  };
  std::vector<Row> rows = {
      {"the bare store's cycles", [&] { return MeasureStore(options); }},
      {"steps, for calls", [&] { return MeasureHost(options, Drive::kCalls); }},
      {"steps, for due timers", [&] { return MeasureHost(options, Drive::kTimers); }}};
  // In turn, so that a change in the machine's speed falls on all alike.
  for (uint64_t round = 0; round < rounds; ++round) {
    for (Row& row : rows) {
      DM_ASSIGN_OR_RETURN(row.speeds.emplace_back(), row.measure());
    }
  }

  std::cout << Describe(options) << " (the host has " << absl::GetFlag(FLAGS_threads)
            << " for handlers), on " << FileSystemOf(options.directory) << "\n\n"
            << absl::StrFormat("%-24s %10s %10s %10s %9s %9s\n", "durable, a second", "median",
                               "least", "most", "of store", "CPU each");
  for (Row& row : rows) {
    std::ranges::sort(row.speeds, {}, &Speed::per_s);
    const auto count = [](const Speed& speed) { return FormatCount(std::llround(speed.per_s)); };
    const Speed& median = row.speeds[rounds / 2];
    std::cout << absl::StrFormat("%-24s %10s %10s %10s %9.2f %9s\n", row.name, count(median),
                                 count(row.speeds.front()), count(row.speeds.back()),
                                 median.per_s / rows[0].speeds[rounds / 2].per_s,
                                 FormatMicroseconds(median.cpu_us));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace dormouse::workload

int main(int argc, char** argv) {
  if (absl::ParseCommandLine(argc, argv).size() > 1) {
    std::cerr << "host_benchmark takes only flags: see --helpfull\n";
    return 2;
  }
  const absl::Status status = dormouse::workload::Compare();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
