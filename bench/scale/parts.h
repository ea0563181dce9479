// The parts of the scale benchmark. Each prints its figures, and gives `corrupt` if an instance
// comes early, twice or not at all.

#ifndef DORMOUSE_BENCH_SCALE_PARTS_H_
#define DORMOUSE_BENCH_SCALE_PARTS_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace dormouse::bench {

// The flags of scale_benchmark.cc, which describes them.
struct Plan {
  std::string large_store;  // Fill makes it.
  std::string scratch;      // A directory for the running part alone.
  uint64_t instances;
  absl::Duration spread;
  uint64_t baseline;
  uint64_t openings;
  uint64_t probes;
  uint64_t population;
  absl::Duration churn;
  uint64_t pending;
  uint64_t rate;
  absl::Duration lateness;
  uint64_t burst;
};

// These share the large store, in this order.
absl::Status MeasureFill(const Plan& plan);
absl::Status MeasureOpening(const Plan& plan);
absl::Status MeasureClaims(const Plan& plan);

absl::Status MeasureChurn(const Plan& plan);
absl::Status MeasureLateness(const Plan& plan);
absl::Status MeasureInterference(const Plan& plan);

}  // namespace dormouse::bench

#endif  // DORMOUSE_BENCH_SCALE_PARTS_H_
