// What the kill test and the process that it kills agree on.
//
// The writer makes saves 1, 2, 3 and so on, going round the instances in turn. Everything in a save
// follows from its number, so the count of saves that a store holds says what all of it must be.

#ifndef DORMOUSE_TESTS_ENGINE_CONTRACT_LEDGER_H_
#define DORMOUSE_TESTS_ENGINE_CONTRACT_LEDGER_H_

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "dormouse/backend.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tests/engine/contract/call.h"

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

// The highest save in the store.
inline absl::StatusOr<int64_t> LastSave(Backend& store) {
  int64_t last = 0;
  for (int64_t save = 1; save <= kInstances; ++save) {
    const auto instance = Ask<Instance>(store, command::Get{IdOf(save)});
    if (ErrorOf(instance.status()) == Error::kNotFound) continue;
    DM_RETURN_IF_ERROR(instance.status());
    if (!instance->initialized) continue;
    last = std::max<int64_t>(last, std::stoll(std::string(instance->metadata.at("save").view())));
  }
  return last;
}

enum class Phase : uint8_t { kStarting, kOpening, kWriting };

// What the writers have been told. It is in shared memory, so it is exact at the moment of a kill.
struct Report {
  std::atomic<Phase> phase;
  std::atomic<int64_t> submitted;
  std::atomic<int64_t> acknowledged;
  std::atomic<Fence> fence;  // The highest.
};

// Maps the file at `path`, which starts as zeros. Null if that fails.
inline std::shared_ptr<Report> MapReport(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return nullptr;
  void* memory = ftruncate(file, sizeof(Report)) == 0
                     ? mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<Report*>(memory), [](Report* report) { munmap(report, sizeof(Report)); }};
}

}  // namespace dormouse::test::ledger

#endif  // DORMOUSE_TESTS_ENGINE_CONTRACT_LEDGER_H_
