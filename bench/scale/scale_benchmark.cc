// Whether a store is indifferent to how many instances sleep in it.

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "bench/scale/parts.h"
#include "bench/scale/table.h"
#include "dormouse/errors.h"
#include "dormouse/options.h"
#include "dormouse/status_macros.h"

ABSL_FLAG(std::vector<std::string>, parts, {},
          "Which to run, with commas between: memory, opening, claims, churn, lateness, "
          "interference. The default is all. Opening and claims use the store that memory fills");
ABSL_FLAG(std::string, directory, ".", "Where to make the stores, which are removed afterwards");
ABSL_FLAG(uint64_t, instances, 10'000'000, "memory: how many sleep in the large store");
ABSL_FLAG(absl::Duration, spread, absl::ZeroDuration(),
          "memory: the span over which their timers fall. With none they are claimed in the order "
          "of their ids; with any, at random places on the disk, which takes longer");
ABSL_FLAG(uint64_t, baseline, 100'000, "opening: how many sleep in the small store");
ABSL_FLAG(uint64_t, openings, 9, "opening: how often each store is opened");
ABSL_FLAG(uint64_t, probes, 5'000, "claims: how many are timed for each figure");
ABSL_FLAG(uint64_t, population, 500'000, "churn: how many instances there are at a time");
ABSL_FLAG(absl::Duration, churn, absl::Seconds(60), "churn: how long it goes on");
ABSL_FLAG(uint64_t, pending, 1'000'000, "lateness: how many timers are pending");
ABSL_FLAG(uint64_t, rate, 10'000, "lateness: how many fall due each second");
ABSL_FLAG(absl::Duration, lateness, absl::Seconds(20), "lateness: how long it is measured");
ABSL_FLAG(uint64_t, burst, 1'000'000, "interference: how many instances each job has");

namespace dormouse::bench {
namespace {

struct Part {
  std::string_view name;
  absl::Status (*measure)(const Plan& plan);
  bool needs_large_store = false;
};

constexpr std::array kParts{
    Part{"memory", MeasureFill, true},   Part{"opening", MeasureOpening, true},
    Part{"claims", MeasureClaims, true}, Part{"churn", MeasureChurn},
    Part{"lateness", MeasureLateness},   Part{"interference", MeasureInterference}};

absl::StatusOr<std::vector<Part>> ChosenParts() {
  const std::vector<std::string> names = absl::GetFlag(FLAGS_parts);
  for (const std::string& name : names) {
    if (std::ranges::count(kParts, name, &Part::name) == 0) {
      return MakeError(Error::kInvalid, "no part is called \"" + name + "\"; try --help");
    }
  }
  std::vector<Part> parts;
  for (const Part& part : kParts) {
    if (!names.empty() && std::ranges::count(names, part.name) == 0) continue;
    if (parts.empty() && part.needs_large_store && &part != kParts.data()) {
      parts.push_back(kParts.front());
    }
    parts.push_back(part);
  }
  return parts;
}

absl::StatusOr<Plan> ReadPlan(const std::string& directory) {
  Plan plan{.large_store = directory + "/large",
            .scratch = {},
            .instances = absl::GetFlag(FLAGS_instances),
            .spread = absl::GetFlag(FLAGS_spread),
            .baseline = absl::GetFlag(FLAGS_baseline),
            .openings = absl::GetFlag(FLAGS_openings),
            .probes = absl::GetFlag(FLAGS_probes),
            .population = absl::GetFlag(FLAGS_population),
            .churn = absl::GetFlag(FLAGS_churn),
            .pending = absl::GetFlag(FLAGS_pending),
            .rate = absl::GetFlag(FLAGS_rate),
            .lateness = absl::GetFlag(FLAGS_lateness),
            .burst = absl::GetFlag(FLAGS_burst)};
  for (const uint64_t count : {plan.instances, plan.baseline, plan.openings, plan.probes,
                               plan.population, plan.pending, plan.burst}) {
    if (count < 1 || count > 1'000'000'000) {
      return MakeError(Error::kInvalid, "each count must be from 1 to 1,000,000,000");
    }
  }
  for (const absl::Duration span : {plan.spread, plan.churn}) {
    if (span < absl::ZeroDuration() || span > absl::Hours(8760)) {
      return MakeError(Error::kInvalid, "--spread and --churn must be from 0 to a year");
    }
  }
  const absl::Duration fired = plan.lateness * plan.rate;  // A second for each timer.
  if (plan.rate > 1'000'000 || fired < absl::Seconds(1) ||
      fired > absl::Seconds(1) * plan.pending) {
    return MakeError(Error::kInvalid,
                     "--rate must be at most 1,000,000, and over --lateness it must come to "
                     "between 1 and --pending timers");
  }
  return plan;
}

// Each part has a process of its own, and so its own peak of resident memory, which this returns.
absl::StatusOr<uint64_t> RunAlone(const Part& part, const Plan& plan) {
  DM_ASSIGN_OR_RETURN(const auto shared, workload::MapSharedMemory(sizeof(uint64_t)));
  uint64_t& peak = *static_cast<uint64_t*>(shared.get());
  DM_ASSIGN_OR_RETURN(const auto child, workload::Child::Start([&]() -> absl::Status {
                        std::signal(SIGINT, SIG_DFL);
                        DM_RETURN_IF_ERROR(part.measure(plan));
                        DM_ASSIGN_OR_RETURN(peak, workload::PeakResidentBytes());
                        return absl::OkStatus();
                      }));
  DM_RETURN_IF_ERROR(child->Wait());
  return peak;
}

absl::Status Remove(const std::string& directory) {
  std::error_code error;
  std::filesystem::remove_all(directory, error);
  if (!error) return absl::OkStatus();
  return MakeError(Error::kIoError, "cannot remove " + directory + ": " + error.message());
}

absl::Status RunIn(const std::string& directory) {
  DM_ASSIGN_OR_RETURN(Plan plan, ReadPlan(directory));
  DM_ASSIGN_OR_RETURN(const std::vector<Part> parts, ChosenParts());
  const uint64_t budget = Options().memory_budget;
  PrintHeading(absl::StrFormat("Stores on %s, with a memory budget of %s",
                               workload::FileSystemOf(directory), FormatMebibytes(budget)));
  for (const Part& part : parts) {
    if (!part.needs_large_store) DM_RETURN_IF_ERROR(Remove(plan.large_store));
    DM_ASSIGN_OR_RETURN(plan.scratch, workload::MakeUniqueDirectory(directory));
    const auto start = Stopwatch::now();
    DM_ASSIGN_OR_RETURN(const uint64_t peak, RunAlone(part, plan));
    PrintRow("peak resident, against the budget",
             {FormatMebibytes(peak), FormatRatio(peak, budget)});
    PrintRow("the whole part took", {FormatTime(Stopwatch::now() - start)});
    DM_RETURN_IF_ERROR(Remove(plan.scratch));
  }
  return absl::OkStatus();
}

absl::Status Run() {
  std::signal(SIGINT, SIG_IGN);  // Ctrl-C ends the running part, and this process then cleans up.
  DM_ASSIGN_OR_RETURN(const std::string directory,
                      workload::MakeUniqueDirectory(absl::GetFlag(FLAGS_directory)));
  absl::Status status = RunIn(directory);
  status.Update(Remove(directory));
  return status;
}

}  // namespace
}  // namespace dormouse::bench

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("measures memory, opening, claims, disk use and lateness at scale");
  const bool only_flags = absl::ParseCommandLine(argc, argv).size() == 1;
  const absl::Status status = only_flags
                                  ? dormouse::bench::Run()
                                  : absl::InvalidArgumentError("give only flags; try --help");
  if (status.ok()) return EXIT_SUCCESS;
  std::cerr << "scale_benchmark: " << status.message() << '\n';
  return EXIT_FAILURE;
}
