#ifndef DORMOUSE_ENGINE_STORE_METER_H_
#define DORMOUSE_ENGINE_STORE_METER_H_

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>

#include "dormouse/backend.h"
#include "dormouse/histogram.h"
#include "engine/rules/decision.h"

namespace dormouse::engine {

// Counts and times what the store does, for Stats. Thread-safe.
class Meter {
 public:
  std::atomic<uint64_t> lost_leases = 0;
  std::atomic<uint64_t> clock_steps = 0;
  std::atomic<uint64_t> busy_answers = 0;
  std::atomic<uint64_t> recoveries = 0;

  // Returns `completion`, or now and then a stand-in for it that times the call. Timing them all
  // would add a tenth to each.
  Completion& Sample(const Command& command, Completion& completion);
  void NoteClaimed(std::span<const rules::Sighting> claimed);

  void Report(Stats& stats) const;

 private:
  class TimedCompletion;

  mutable std::mutex mutex_;
  Histogram lateness_;
  Histogram load_;
  Histogram save_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_METER_H_
