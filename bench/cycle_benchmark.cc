// Runs the same cycles on Dormouse and on its peers, and ends with a table for each case.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "bench/peer.h"
#include "benchmark/benchmark.h"
#include "tools/workload/cycle.h"
#include "tools/workload/text.h"

namespace dormouse::bench {
namespace {

using workload::CycleOptions;
using workload::CycleResult;

struct Contender {
  const char* name;
  std::unique_ptr<workload::Driver> (*make)();
};
constexpr std::array kContenders = {
    Contender{"Dormouse", workload::NewDormouseDriver}, Contender{"C-API", NewCDriver},
    Contender{"RocksDB", NewRocksDbDriver}, Contender{"SQLite", NewSqliteDriver},
    Contender{"LMDB", NewLmdbDriver}};
constexpr size_t kDormouse = 0;
constexpr size_t kThroughC = 1;
constexpr size_t kRocksDb = 2;

struct Case {
  std::string name;
  CycleOptions options;
  std::array<std::vector<CycleResult>, kContenders.size()> results{};  // One for each repetition.
  bool failed = false;
};

void PrintUsage() {
  std::cout << "cycle_benchmark [--seconds=10]   for each store and case\n"
               "                [--directory=.]  where the stores go, for as long as they run\n"
               "                [--states=DIR]   adds a case whose states are the files of DIR\n"
               "and the flags of Google Benchmark:\n";
  benchmark::PrintDefaultHelp();
}

bool ParseFlag(std::string_view flag, CycleOptions& options) {
  const size_t equals = flag.find('=');
  if (equals == std::string_view::npos) return false;
  const std::string_view name = flag.substr(0, equals);
  const std::string value(flag.substr(equals + 1));
  if (name == "--seconds") return absl::SimpleAtod(value, &options.seconds);
  if (name == "--directory") options.directory = value;
  if (name == "--states") options.states = value;
  return name == "--directory" || name == "--states";
}

std::deque<Case> Cases(const CycleOptions& flags) {
  std::deque<Case> cases;
  const auto add = [&](const char* name, CycleOptions options) {
    options.seconds = flags.seconds;
    options.directory = flags.directory;
    cases.push_back({name, std::move(options)});
  };
  add("1KiB/in_flight:256", {.instances = 100'000, .state_bytes = 1 << 10, .in_flight = 256});
  add("1KiB/in_flight:1", {.instances = 100'000, .state_bytes = 1 << 10, .in_flight = 1});
  add("11KiB/in_flight:256", {.instances = 20'000, .state_bytes = 11 << 10, .in_flight = 256});
  if (!flags.states.empty()) {
    add("files/in_flight:256", {.instances = 5'000, .states = flags.states, .in_flight = 256});
  }
  return cases;
}

void Run(benchmark::State& state, Case* test, size_t contender) {
  while (state.KeepRunning()) {
    const auto result = workload::RunCycles(test->options, *kContenders[contender].make());
    if (!result.ok()) {
      test->failed = true;
      state.SkipWithError(std::string(result.status().message()).c_str());
      break;
    }
    state.SetIterationTime(result->seconds);
    state.counters["cycles_per_s"] = result->cycles_per_s;
    state.counters["load_us"] = result->load_us.p50;
    state.counters["save_us"] = result->save_us.p50;
    state.counters["durable_us"] = result->durable_us.p50;
    test->results[contender].push_back(*result);
  }
}

// The repetition with the median rate, or null if there was none.
const CycleResult* Median(std::vector<CycleResult>& results) {
  std::ranges::sort(results, {}, &CycleResult::cycles_per_s);
  return results.empty() ? nullptr : &results[results.size() / 2];
}

void PrintRow(std::string_view name, const CycleResult& result) {
  std::cout << absl::StrFormat("  %-9s %9s", name,
                               workload::FormatCount(std::llround(result.cycles_per_s)));
  for (const Latency& latency : {result.load_us, result.save_us, result.durable_us}) {
    std::cout << absl::StrFormat(" %11s %9s", workload::FormatMicroseconds(latency.p50),
                                 workload::FormatMicroseconds(latency.p99));
  }
  const double cpu_us = result.cpu_seconds * 1e6 / static_cast<double>(result.cycles);
  std::cout << absl::StrFormat(" %10s\n", workload::FormatMicroseconds(cpu_us));
}

void PrintTable(Case& test) {
  std::array<const CycleResult*, kContenders.size()> medians{};
  std::ranges::transform(test.results, medians.begin(), Median);
  const auto* const any = std::ranges::find_if(medians, std::identity());
  if (any == medians.end()) return;

  std::cout << absl::StrFormat("\n%s, on %s\n  %-9s %9s %11s %9s %11s %9s %11s %9s %10s\n",
                               Describe(test.options), (*any)->file_system, "", "cycles/s",
                               "load p50", "p99", "save p50", "p99", "durable p50", "p99",
                               "CPU/cycle");
  size_t best = kDormouse;  // Until a peer is found.
  for (size_t i = 0; i < medians.size(); ++i) {
    if (medians[i] == nullptr) continue;
    PrintRow(kContenders[i].name, *medians[i]);
    if (i == kThroughC) continue;
    if (best == kDormouse || medians[i]->cycles_per_s > medians[best]->cycles_per_s) best = i;
  }

  const CycleResult* const ours = medians[kDormouse];
  if (ours == nullptr) return;
  if (const CycleResult* const through_c = medians[kThroughC]) {
    std::cout << absl::StrFormat("  The C interface makes %.2fx the cycles of the C++ one.\n",
                                 through_c->cycles_per_s / ours->cycles_per_s);
  }
  if (best == kDormouse) return;
  std::cout << absl::StrFormat("  Dormouse makes %.2fx the cycles of the best peer, %s.\n",
                               ours->cycles_per_s / medians[best]->cycles_per_s,
                               kContenders[best].name);
  if (const CycleResult* const rocksdb = medians[kRocksDb]) {
    std::cout << absl::StrFormat(
        "  Its median load is %.1fx as fast as RocksDB's, and its median save %.1fx.\n",
        rocksdb->load_us.p50 / ours->load_us.p50, rocksdb->save_us.p50 / ours->save_us.p50);
  }
  if (ours->busy_saves > 0) {
    std::cout << absl::StrFormat("  %s of its saves met `busy` and blocked.\n",
                                 workload::FormatCount(ours->busy_saves));
  }
}

int Main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, PrintUsage);
  CycleOptions flags;
  for (int i = 1; i < argc; ++i) {
    if (ParseFlag(argv[i], flags)) continue;
    std::cerr << "cycle_benchmark: cannot read " << argv[i] << "; try --help\n";
    return EXIT_FAILURE;
  }

  std::deque<Case> cases = Cases(flags);
  for (Case& test : cases) {
    for (size_t i = 0; i < kContenders.size(); ++i) {
      const std::string name = test.name + "/" + kContenders[i].name;
      benchmark::RegisterBenchmark(name.c_str(), Run, &test, i)
          ->Iterations(1)
          ->UseManualTime()
          ->Unit(benchmark::kSecond);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  for (Case& test : cases) PrintTable(test);
  return std::ranges::any_of(cases, &Case::failed) ? EXIT_FAILURE : EXIT_SUCCESS;
}

}  // namespace
}  // namespace dormouse::bench

int main(int argc, char** argv) { return dormouse::bench::Main(argc, argv); }
