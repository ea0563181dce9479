// A workload that needs no model, for tests in which calls fail or the writer is another process.
//
// The writer makes saves 1, 2, 3 and so on, going round the instances in turn. Everything in a save
// follows from its number, so the count of saves that a store holds says what all of it must be.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_LEDGER_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_LEDGER_H_

#include <algorithm>
#include <cstdint>
#include <string>

#include "dormouse/backend.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tests/support/model/call.h"

namespace dormouse::test::ledger {

inline constexpr int64_t kInstances = 48;

inline InstanceId IdOf(int64_t save) { return {7, static_cast<uint64_t>(save % kInstances)}; }

// An instance changes its key at every fifth of its saves.
inline std::string KeyOf(int64_t save) {
  return IdOf(save).ToString() + "/" + std::to_string((save / kInstances + save % kInstances) / 5);
}

// All are overdue, so a claim returns the instances in the order of their last saves.
inline absl::Time TimerOf(int64_t save) { return absl::FromUnixSeconds(save); }

inline std::string StateOf(int64_t save) {
  const std::string word = std::to_string(save) + " ";
  const auto size = static_cast<size_t>(save % 101 == 0 ? 20'000 : save * 7919 % 1500);
  std::string state;
  while (state.size() < size) state += word;
  return state;
}

inline Changes ChangesOf(int64_t save) {
  Changes changes{.state = StateOf(save),
                  .set_timers = {{"wake", TimerOf(save)}},
                  .add_keys = {KeyOf(save)},
                  .metadata = {{"save", std::to_string(save)}},
                  .unlock = true};
  if (save > kInstances && KeyOf(save - kInstances) != KeyOf(save)) {
    changes.free_keys = {KeyOf(save - kInstances)};
  }
  return changes;
}

inline int64_t SaveOf(const Instance& instance) {
  return std::stoll(std::string(instance.metadata.at("save").view()));
}

// The highest save in the store.
inline absl::StatusOr<int64_t> LastSave(Backend& store) {
  int64_t last = 0;
  for (int64_t save = 1; save <= kInstances; ++save) {
    const auto instance = Ask<Instance>(store, command::Get{IdOf(save)});
    if (ErrorOf(instance.status()) == Error::kNotFound) continue;
    DM_RETURN_IF_ERROR(instance.status());
    if (instance->initialized) last = std::max(last, SaveOf(*instance));
  }
  return last;
}

}  // namespace dormouse::test::ledger

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_LEDGER_H_
