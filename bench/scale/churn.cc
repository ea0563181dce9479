// Disk use while a steady population of instances is replaced over and over.

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "bench/scale/host.h"
#include "bench/scale/parts.h"
#include "bench/scale/table.h"
#include "dormouse/status_macros.h"

namespace dormouse::bench {
namespace {

constexpr uint64_t kBatch = 2048;
constexpr size_t kIntervals = 12;
constexpr absl::Duration kStep = absl::Milliseconds(1);

// Instances fall due in the order of their numbers.
Cohort Numbers(uint64_t first, uint64_t count) {
  return {first, first + count, kFirstDue + kStep * first, kStep};
}

struct DiskUse {
  void Add(uint64_t bytes) {
    least = std::min(least, bytes);
    most = std::max(most, bytes);
    total += bytes;
    ++samples;
  }
  uint64_t mean() const { return total / samples; }

  uint64_t least = UINT64_MAX;
  uint64_t most = 0;
  uint64_t total = 0;
  uint64_t samples = 0;
};

}  // namespace

absl::Status MeasureChurn(const Plan& plan) {
  PrintHeading(absl::StrFormat(
      "Disk use under churn: %s instances, the oldest completing as new ones are created",
      FormatCount(plan.population)));
  const auto clock = std::make_shared<ManualClock>(kFirstDue - kStep);
  DM_ASSIGN_OR_RETURN(Host host, Host::Open(plan.scratch + "/churn", {.clock = clock}));
  DM_RETURN_IF_ERROR(host.Fill(Numbers(0, plan.population)));

  PrintRow("until", {"turnovers", "least", "mean", "most"});
  std::array<DiskUse, 3> thirds;
  uint64_t completed = 0;
  const auto start = Stopwatch::now();
  for (size_t i = 0; i < kIntervals; ++i) {
    const auto end = start + absl::ToChronoNanoseconds(plan.churn * (i + 1) / kIntervals);
    DiskUse use;
    do {
      DM_RETURN_IF_ERROR(host.Fill(Numbers(plan.population + completed, kBatch)));
      clock->Advance(kStep * kBatch);
      DM_RETURN_IF_ERROR(host.Drain(Numbers(completed, kBatch), Complete));
      completed += kBatch;
      const uint64_t bytes = workload::DiskBytes(host.path);
      use.Add(bytes);
      thirds[i * thirds.size() / kIntervals].Add(bytes);
    } while (Stopwatch::now() < end);
    PrintRow(FormatTime(Stopwatch::now() - start),
             {FormatRatio(completed, plan.population), FormatMebibytes(use.least),
              FormatMebibytes(use.mean()), FormatMebibytes(use.most)});
  }
  PrintRow("last third over middle third", {"", FormatRatio(thirds[2].least, thirds[1].least),
                                            FormatRatio(thirds[2].mean(), thirds[1].mean()),
                                            FormatRatio(thirds[2].most, thirds[1].most)});
  PrintRow("replaced", {FormatCount(completed), FormatRate(completed, Stopwatch::now() - start)});
  DM_RETURN_IF_ERROR(host.ExpectInstances(plan.population));
  return host.store.Close();
}

}  // namespace dormouse::bench
