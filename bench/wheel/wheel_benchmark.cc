// The timer wheel against absl::btree_set, on a million timers.

#include <malloc.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <numeric>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "benchmark/benchmark.h"
#include "timerwheel/wheel.h"

namespace dormouse::timerwheel {
namespace {

constexpr uint32_t kTimers = 1'000'000;
constexpr int64_t kStartUs = 1'800'000'000'000'000;
constexpr int64_t kSteps = 100'000;

// The wheel's calls on a B-tree. A handle is the timer's key.
class Btree {
 public:
  using Key = std::pair<int64_t, uint64_t>;

  explicit Btree(int64_t /*now_us*/) {}

  Key Arm(int64_t due_us, uint64_t payload) { return *timers_.emplace(due_us, payload).first; }

  void Move(Key& key, int64_t due_us) {
    timers_.erase(key);
    key.first = due_us;
    timers_.insert(key);
  }

  Wheel::Progress Advance(int64_t now_us, std::span<uint64_t> fired) {
    size_t count = 0;
    auto end = timers_.begin();
    for (; count < fired.size() && end != timers_.end() && end->first <= now_us; ++end) {
      fired[count++] = end->second;
    }
    if (count > 0) timers_.erase(timers_.begin(), end);
    return {.fired = count, .caught_up = count < fired.size()};
  }

 private:
  absl::btree_set<Key> timers_;
};

// Asks the allocator, so that both sides are charged for its overhead.
double HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

std::vector<int64_t> RandomTimes(int64_t span_us, std::mt19937_64& random) {
  std::vector<int64_t> times(kTimers);
  for (int64_t& time_us : times) time_us = kStartUs + 1 + random() % span_us;
  return times;
}

template <class Work>
void TimePhase(benchmark::State& state, const char* name, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
  benchmark::Counter& counter = state.counters[name];
  counter = {counter.value + took.count() / kTimers, benchmark::Counter::kAvgIterations};
}

// Arms the timers at random times within a span, moves each once in random order, and fires them
// all as the clock crosses the span. Milliseconds for a million are nanoseconds for one.
template <class Timers>
void ArmMoveFire(benchmark::State& state) {
  const int64_t span_us = state.range(0) * 1'000'000;
  std::mt19937_64 random(1);
  const std::vector<int64_t> first_us = RandomTimes(span_us, random);
  const std::vector<int64_t> second_us = RandomTimes(span_us, random);
  std::vector<uint32_t> order(kTimers);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  std::vector<decltype(Timers(0).Arm(0, 0))> handles(kTimers);
  std::array<uint64_t, 256> fired{};

  for (auto _ : state) {
    const double heap_before = HeapBytes();
    Timers timers(kStartUs);
    TimePhase(state, "arm_ns", [&] {
      for (uint32_t i = 0; i < kTimers; ++i) handles[i] = timers.Arm(first_us[i], i);
    });
    TimePhase(state, "move_ns", [&] {
      for (uint32_t i = 0; i < kTimers; ++i) timers.Move(handles[order[i]], second_us[i]);
    });
    state.counters["bytes_per_timer"] = (HeapBytes() - heap_before) / kTimers;
    size_t total = 0;
    TimePhase(state, "fire_ns", [&] {
      for (int64_t step = 1; step <= kSteps; ++step) {
        for (Wheel::Progress progress{}; !progress.caught_up; total += progress.fired) {
          progress = timers.Advance(kStartUs + span_us / kSteps * step, fired);
          benchmark::DoNotOptimize(fired.data());
        }
      }
    });
    if (total != kTimers) state.SkipWithError("not every timer fired");
  }
}

// An advance that finds nothing due, while all the timers are due within the same millisecond.
template <class Timers>
void NothingDue(benchmark::State& state) {
  std::mt19937_64 random(1);
  Timers timers(kStartUs);
  uint64_t payload = 0;
  for (const int64_t due_us : RandomTimes(999, random)) timers.Arm(due_us, payload++);
  std::array<uint64_t, 256> fired{};
  for (auto _ : state) {
    benchmark::DoNotOptimize(&timers);
    benchmark::DoNotOptimize(timers.Advance(kStartUs, fired).caught_up);
  }
}

void Spans(benchmark::internal::Benchmark* family) {
  family->ArgName("seconds")->Arg(1)->Arg(3600)->Arg(30 * 86'400)->Unit(benchmark::kMillisecond);
}

BENCHMARK(ArmMoveFire<Wheel>)->Apply(Spans);
BENCHMARK(ArmMoveFire<Btree>)->Apply(Spans);
BENCHMARK(NothingDue<Wheel>);
BENCHMARK(NothingDue<Btree>);

}  // namespace
}  // namespace dormouse::timerwheel

BENCHMARK_MAIN();
