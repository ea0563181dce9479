// The demo. Order workflows sleep on timers and finish, though the process that runs them is killed
// halfway.

#ifndef DORMOUSE_TOOLS_WORKLOAD_DEMO_H_
#define DORMOUSE_TOOLS_WORKLOAD_DEMO_H_

#include <cstdint>
#include <iosfwd>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/histogram.h"

namespace dormouse::workload {

struct DemoOptions {
  // Where the store is left. It must be absent, empty, or a store that the demo made.
  std::string store = "demo.dm";
  uint64_t orders = 100'000;
  // How long an order sleeps between its steps, on average. Orders arrive over twice this time.
  double sleep_seconds = 2;
  // Whether progress is one line that is redrawn, rather than a few plain ones.
  bool terminal = false;
  // How to run the dormouse program, for the command that Print suggests.
  std::string program = "dormouse";
};

struct DemoResult {
  uint64_t orders = 0;  // Each finished exactly once.
  uint64_t finished_by_first = 0;
  uint64_t finished_by_second = 0;
  // Finishes that were committed, but whose process was killed before it heard so.
  uint64_t finished_unheard = 0;
  uint64_t recovered = 0;  // Orders that the second process found locked by the first.
  double seconds = 0;
  double reopen_us = 0;   // Opening the store after the kill.
  Latency claim_us{};     // A claim that did not wait, divided by the orders that it loaded.
  Latency save_us{};      // The call.
  Latency durable_us{};   // From the call to its acknowledgement.
  Latency lateness_us{};  // From a timer's due time to its claim, the outage included.

  static void Fields(auto& self, auto&& visit) {
    visit("orders", self.orders);
    visit("finished_by_first", self.finished_by_first);
    visit("finished_by_second", self.finished_by_second);
    visit("finished_unheard", self.finished_unheard);
    visit("recovered", self.recovered);
    visit("seconds", self.seconds);
    visit("reopen_us", self.reopen_us);
    visit("claim_us", self.claim_us);
    visit("save_us", self.save_us);
    visit("durable_us", self.durable_us);
    visit("lateness_us", self.lateness_us);
  }
};

// Runs the demo and tells `progress` how it goes. Gives `corrupt` unless each order finished
// exactly once. It forks, so the process must not have started a thread or opened a store.
absl::StatusOr<DemoResult> RunDemo(const DemoOptions& options, std::ostream& progress);

// For people.
void Print(const DemoOptions& options, const DemoResult& result, std::ostream& out);

}  // namespace dormouse::workload

#endif  // DORMOUSE_TOOLS_WORKLOAD_DEMO_H_
