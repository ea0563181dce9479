#include "engine/store/meter.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>
#include <variant>

namespace dormouse::engine {

using Stopwatch = std::chrono::steady_clock;

class Meter::TimedCompletion final : public Completion {
 public:
  TimedCompletion(Meter& meter, Histogram& histogram, Completion& completion)
      : meter_(meter), histogram_(histogram), completion_(completion) {}

  void Complete(absl::Status status, Reply&& reply) override {
    const std::unique_ptr<TimedCompletion> self(this);
    const Stopwatch::duration taken = Stopwatch::now() - start_;
    if (status.ok()) {
      const std::lock_guard lock(meter_.mutex_);
      histogram_.Add(taken);
    }
    completion_.Complete(std::move(status), std::move(reply));
  }
  bool impatient() const override { return completion_.impatient(); }

 private:
  Meter& meter_;
  Histogram& histogram_;
  Completion& completion_;
  const Stopwatch::time_point start_ = Stopwatch::now();
};

Completion& Meter::Sample(const Command& command, Completion& completion) {
  constexpr uint32_t kOneIn = 16;
  thread_local uint32_t loads = 0;
  thread_local uint32_t saves = 0;
  const bool is_save = std::holds_alternative<command::Save>(command);
  const bool is_load = std::holds_alternative<command::Load>(command) ||
                       std::holds_alternative<command::LoadByKey>(command);
  if ((!is_save && !is_load) || (is_save ? saves++ : loads++) % kOneIn != 0) return completion;
  return *new TimedCompletion(*this, is_save ? save_ : load_, completion);
}

void Meter::NoteClaimed(std::span<const rules::Sighting> claimed) {
  constexpr format::Micros kLongest = std::chrono::nanoseconds::max().count() / 1000;
  const std::lock_guard lock(mutex_);
  for (const rules::Sighting& sighting : claimed) {
    const format::Head& head = sighting.record.head;
    const format::Micros now = sighting.record.hold.since();
    if (head.pending_timer() > now || head.attempts() > 1) continue;
    const format::Micros late = now - std::max(head.pending_timer(), head.saved());
    lateness_.Add(std::chrono::microseconds(std::clamp<format::Micros>(late, 0, kLongest)));
  }
}

void Meter::Report(Stats& stats) const {
  stats.lost_leases = lost_leases;
  stats.clock_steps = clock_steps;
  stats.busy_answers = busy_answers;
  stats.recoveries = recoveries;
  const std::lock_guard lock(mutex_);
  stats.timer_lateness_us = lateness_.Describe();
  stats.load_us = load_.Describe();
  stats.save_us = save_.Describe();
}

}  // namespace dormouse::engine
