// The benchmark. A cycle locks and loads a random instance, then saves a new state, moves its timer
// and unlocks. It counts once its save is durable.

#ifndef DORMOUSE_TOOLS_WORKLOAD_CYCLE_H_
#define DORMOUSE_TOOLS_WORKLOAD_CYCLE_H_

#include <cstdint>
#include <iosfwd>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/histogram.h"

namespace dormouse::workload {

class Driver;

struct CycleOptions {
  uint64_t instances = 100'000;
  // The size of each state, whose bytes are random and differ on every save.
  uint64_t state_bytes = 1024;
  // Unless empty, a directory: each save takes one of its files as the state instead.
  std::string states{};
  // How many saves may await the disk, over all threads. At least `threads`. A thread whose share
  // is one uses Save, and any other SaveAsync.
  uint64_t in_flight = 256;
  uint64_t threads = 1;
  // How long new cycles are started.
  double seconds = 10;
  // The store goes in a new directory under this one, which is removed afterwards.
  std::string directory = ".";
};

struct CycleResult {
  double cycles_per_s = 0;
  Latency load_us{};
  Latency save_us{};     // The call.
  Latency durable_us{};  // From the call to its acknowledgement.
  uint64_t cycles = 0;
  double seconds = 0;          // The timed span, which ends once the store has closed.
  double closing_seconds = 0;  // The part of it spent in closing, with the last write-back.
  double cpu_seconds = 0;      // Of the whole process, in the span.
  uint64_t locked_loads = 0;   // They met another thread's lock, and are not counted.
  uint64_t busy_saves = 0;     // SaveAsync answered `busy`, so they blocked.
  std::string file_system{};   // Such as "ext4". A sync on "tmpfs" costs nothing.

  static void Fields(auto& self, auto&& visit) {
    visit("cycles_per_s", self.cycles_per_s);
    visit("load_us", self.load_us);
    visit("save_us", self.save_us);
    visit("durable_us", self.durable_us);
    visit("cycles", self.cycles);
    visit("seconds", self.seconds);
    visit("closing_seconds", self.closing_seconds);
    visit("cpu_seconds", self.cpu_seconds);
    visit("locked_loads", self.locked_loads);
    visit("busy_saves", self.busy_saves);
    visit("file_system", self.file_system);
  }
};

// Fills a store, reopens it and reads each instance; times the cycles and the closing; then reopens
// it and checks that each instance is as last acknowledged, else `corrupt`. Bad options are
// `invalid`. The first form runs Dormouse with its default settings.
absl::StatusOr<CycleResult> RunCycles(const CycleOptions& options);
absl::StatusOr<CycleResult> RunCycles(const CycleOptions& options, Driver& driver);

// For people. Describe gives the load in one line.
std::string Describe(const CycleOptions& options);
void Print(const CycleOptions& options, const CycleResult& result, std::ostream& out);

}  // namespace dormouse::workload

#endif  // DORMOUSE_TOOLS_WORKLOAD_CYCLE_H_
