// Plays random commands on a store and on the model, and tells a History what they were promised.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_WORKLOAD_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_WORKLOAD_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "dormouse/backend.h"
#include "tests/engine/durability/history.h"
#include "tests/support/model/call.h"
#include "tests/support/model/generator.h"
#include "tests/support/model/model.h"

namespace dormouse::test {

// Each step is at most one commit that a reader could see. It throws if an answer is not the
// model's.
class Workload {
 public:
  Workload(uint64_t seed, History& history);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;
  ~Workload();

  // The model after each step. Step 0 is the empty store.
  const std::vector<Model>& states() const { return states_; }
  // Those that the model's answers depend on, which stay the same throughout.
  const StoreSettings& settings() const { return settings_; }
  Generator& random() { return generator_; }

  void Open(Phase phase, Durability durability, uint64_t memory_budget);
  // One save in `large_odds` has a state of a good part of a journal segment.
  void Move(uint64_t large_odds);
  // Saves that are submitted together, while the journal cannot sync.
  void Burst();
  void BackUp();
  void Close();
  // Drops the store and tells nobody.
  void Stop();
  // Takes up the thread from a crash, which left `disk` as it was after the step last submitted.
  void Resume(std::shared_ptr<SimulatedDisk> disk, const Promises& promises);

 private:
  Command NextCommand();
  void Play(const Command& command, Caller caller);
  void Compare(const Command& command, const Outcome& outcome);
  void MoveClock();
  void AwaitSaves();
  size_t BeginStep();
  void EndStep() { states_.push_back(model_); }
  void Acknowledge(size_t step, bool synced);

  History& history_;
  Model model_;
  std::vector<Model> states_;
  Generator generator_;
  const StoreSettings settings_;

  std::shared_ptr<SimulatedDisk> disk_ = std::make_shared<SimulatedDisk>();
  std::shared_ptr<ManualClock> clock_;
  bool syncs_first_ = true;  // Whether an acknowledgement follows the sync.
  std::unique_ptr<Backend> store_;
  std::deque<Call> saves_;  // Accepted, and perhaps not yet acknowledged.
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_WORKLOAD_H_
