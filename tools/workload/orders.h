// The demo's workflow, the host that runs it, and the check that follows.

#ifndef DORMOUSE_TOOLS_WORKLOAD_ORDERS_H_
#define DORMOUSE_TOOLS_WORKLOAD_ORDERS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "dormouse/histogram.h"
#include "dormouse/store.h"

namespace dormouse::workload {

// An order sleeps on a timer between each step and the next. Its state is its number, and then a
// line for each step taken, such as "paid by host-1".
inline constexpr std::array kSteps = {"placed", "paid", "shipped", "delivered"};
inline constexpr std::array kHosts = {"host-1", "host-2"};

// For one order, how often the store acknowledged each step to each host.
using Receipts = std::array<std::array<uint8_t, kHosts.size()>, kSteps.size()>;

// What the hosts saw. It lives in shared memory, where a kill does not erase it. One process
// writes at a time, and meanwhile others read only the atomics. No step is chosen from it: an
// order's state alone says what is next.
struct Ledger {
  absl::Time opening{};    // When the first order arrives.
  absl::Duration sleep{};  // Between steps, on average.
  std::span<Receipts> receipts{};

  std::atomic<uint64_t> placed = 0;  // Orders before this one need not be sent again.
  std::array<std::atomic<uint64_t>, kHosts.size()> finished{};
  uint64_t recovered = 0;
  absl::Time last_timer{};  // No timer in the store is later.

  Histogram claim{};
  Histogram save{};
  Histogram durable{};
  Histogram lateness{};
};

// As kHosts[host], places orders as they arrive and runs those that wake, until none is left.
absl::Status RunOrders(Store& store, size_t host, Ledger& ledger);

// Gives `corrupt` unless the order has finished, took each step once, and kept every step that was
// acknowledged. Only the first host, which is killed, may have taken a step without a receipt.
absl::Status CheckOrder(uint64_t number, const Instance& order, const Receipts& receipts);

}  // namespace dormouse::workload

#endif  // DORMOUSE_TOOLS_WORKLOAD_ORDERS_H_
