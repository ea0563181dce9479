// Crash simulation: random workloads on a simulated disk, whose crashes are held to the model.
//
// A seed fixes the commands and what each crash destroys. How the store's threads interleave with
// them varies from run to run.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_SIMULATION_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_SIMULATION_H_

#include <array>
#include <cstdint>

#include "tests/engine/durability/history.h"

namespace dormouse::test {

// The crashes that were examined.
struct CrashTally {
  uint64_t crashes = 0;
  std::array<uint64_t, Names(Phase{}).size()> by_phase{};
  uint64_t with_saves_in_flight = 0;  // At least two.
  uint64_t that_took_back_a_commit = 0;
  uint64_t backups_restored = 0;
};

// Each throws at the first broken promise, having copied that crash's disk to a real directory.

// Cuts the power before every operation of a workload that is just long enough for every Phase.
void CrashEverywhere(uint64_t seed, CrashTally& tally);
// Crashes at random points of a workload of `lives` openings. Most of those end in one of the
// crashes, from which the next carries on.
void CrashAtRandom(uint64_t seed, int lives, CrashTally& tally);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_SIMULATION_H_
