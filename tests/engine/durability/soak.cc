// soak MINUTES [FIRST_SEED]
//
// Simulates crashes and kills real writers, on every core, with one seed after another.

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <iostream>
#include <map>
#include <span>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "tests/engine/durability/kills.h"
#include "tests/engine/durability/simulation.h"

namespace dormouse::test {
namespace {

// Each worker is a process, so that even an abort or a hang is put down to its seed.
struct Worker {
  uint64_t seed = 0;
  uint64_t seeds_done = 0;
  CrashTally crashes{};
  KillTally kills{};
};

void PlaySeed(Worker& worker) {
  constexpr unsigned kHangSeconds = 600;
  alarm(kHangSeconds);
  const uint64_t seed = worker.seed;
  if (seed % 16 == 0) CrashEverywhere(seed, worker.crashes);
  CrashAtRandom(seed, /*lives=*/4, worker.crashes);
  KillWriters(seed, /*kills=*/9, seed % 2 == 0 ? "power" : "process",
              seed / 2 % 2 == 0 ? "64KiB" : "512MiB", worker.kills);
  ++worker.seeds_done;
}

[[noreturn]] void Work(Worker& worker, uint64_t stride, absl::Time end) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    for (PlaySeed(worker); absl::Now() < end; PlaySeed(worker)) worker.seed += stride;
  } catch (const std::exception& failure) {
    std::cerr << "soak: " << failure.what() << "\n";
    _exit(1);
  }
  _exit(0);
}

void PrintTotals(std::span<const Worker> workers, absl::Duration elapsed) {
  const auto print = [&](const std::string& what, const auto& count_of) {
    uint64_t total = 0;
    for (const Worker& worker : workers) total += count_of(worker);
    std::cout << absl::StrFormat("%9d %s\n", total, what);
  };
  print(absl::StrFormat("seeds in %.0f s", absl::ToDoubleSeconds(elapsed)),
        [](const Worker& w) { return w.seeds_done; });
  print("simulated crashes", [](const Worker& w) { return w.crashes.crashes; });
  for (size_t phase = 0; phase < Names(Phase{}).size(); ++phase) {
    print(absl::StrFormat("  in %s", Names(Phase{})[phase]),
          [&](const Worker& w) { return w.crashes.by_phase[phase]; });
  }
  print("  with several saves in flight",
        [](const Worker& w) { return w.crashes.with_saves_in_flight; });
  print("  that took back an unacknowledged commit",
        [](const Worker& w) { return w.crashes.that_took_back_a_commit; });
  print("backups restored", [](const Worker& w) { return w.crashes.backups_restored; });
  print("SIGKILLs", [](const Worker& w) { return w.kills.kills; });
  print("  while opening", [](const Worker& w) { return w.kills.while_opening; });
}

int Soak(absl::Duration length, uint64_t first_seed) {
  // One more than the cores, since a writer that is to be killed mostly waits for its disk.
  const size_t count = length > absl::ZeroDuration() ? std::thread::hardware_concurrency() + 1 : 1;
  void* shared = mmap(nullptr, count * sizeof(Worker), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return 1;
  const std::span workers(static_cast<Worker*>(shared), count);
  std::cerr << "soak: " << count << " processes, from seed " << first_seed << "\n";

  const absl::Time start = absl::Now();
  std::map<pid_t, const Worker*> running;
  for (Worker& worker : workers) {
    worker = {.seed = first_seed + running.size()};
    const pid_t pid = fork();
    if (pid < 0) return 1;
    if (pid == 0) Work(worker, count, start + length);
    running[pid] = &worker;
  }
  for (size_t left = count; left > 0; --left) {
    int status = 0;
    const pid_t ended = wait(&status);
    if (status == 0) continue;
    const uint64_t seed = running.at(ended)->seed;
    if (WIFSIGNALED(status)) std::cerr << "soak: ended by signal " << WTERMSIG(status) << "\n";
    std::cerr << "soak: seed " << seed << " FAILED. To repeat it: tools/dev soak 0 " << seed
              << "\n";
    return 1;
  }
  PrintTotals(workers, absl::Now() - start);
  std::cout << "Nothing acknowledged was lost.\n";
  return 0;
}

}  // namespace
}  // namespace dormouse::test

int main(int argc, char** argv) {
  double minutes = 0;
  // So that each soak breaks new ground.
  auto first_seed = static_cast<uint64_t>(absl::ToUnixMillis(absl::Now()));
  if (argc < 2 || argc > 3 || !absl::SimpleAtod(argv[1], &minutes) || !(minutes >= 0) ||
      (argc == 3 && !absl::SimpleAtoi(argv[2], &first_seed))) {
    std::cerr << "Usage: soak MINUTES [FIRST_SEED]. With 0 minutes it plays that one seed.\n";
    return 2;
  }
  return dormouse::test::Soak(absl::Minutes(minutes), first_seed);
}
