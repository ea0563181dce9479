// A store on a simulated disk, one of whose operations a test can hold up.

#ifndef DORMOUSE_TESTS_ENGINE_STORE_FIXTURE_H_
#define DORMOUSE_TESTS_ENGINE_STORE_FIXTURE_H_

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/time/clock.h"
#include "dormouse/store.h"
#include "engine/open.h"
#include "tests/support/faults/simulated_disk.h"
#include "tests/support/testing.h"

namespace dormouse::test {

inline constexpr const char* kStorePath = "/store";

inline InstanceId Id(uint64_t number) { return {number * 0x9e3779b97f4a7c15, number}; }

inline absl::StatusOr<Store> OpenOn(const std::shared_ptr<SimulatedDisk>& disk,
                                    const Options& options = {}) {
  DM_ASSIGN_OR_RETURN(auto backend, engine::Open(disk, kStorePath, options));
  return Store::Wrap(std::move(backend));
}

inline Owner Host(Store& store) { return Must(store.Register({.machine = "m", .types = {"t"}})); }

inline absl::Status Put(Owner& owner, uint64_t number, Changes changes) {
  DM_ASSIGN_OR_RETURN(Loaded created, owner.Create(Id(number), "t"));
  changes.unlock = true;
  return created.lock.Save(std::move(changes));
}

// For what a background thread is to bring about. Gives up only after far longer than it needs.
inline bool Eventually(const std::function<bool()>& condition) {
  for (const absl::Time end = absl::Now() + absl::Seconds(60); absl::Now() < end;) {
    if (condition()) return true;
    absl::SleepFor(absl::Milliseconds(1));
  }
  return false;
}

// Holds up `operation` on the files whose names end in `suffix`, until opened or destroyed.
class Barrier {
 public:
  Barrier(SimulatedDisk& disk, Operation operation, std::string suffix) {
    disk.SetHook([=, state = state_](Operation made, const std::string& path) {
      std::unique_lock lock(state->mutex);
      if (made == operation && path.ends_with(suffix)) {
        state->reached = true;
        state->changed.wait(lock, [&] { return state->open; });
      }
      return absl::OkStatus();
    });
  }
  Barrier(const Barrier&) = delete;
  Barrier& operator=(const Barrier&) = delete;
  ~Barrier() { Open(); }

  bool AwaitArrival() const {
    return Eventually([this] {
      const std::lock_guard lock(state_->mutex);
      return state_->reached;
    });
  }
  void Open() {
    const std::lock_guard lock(state_->mutex);
    state_->open = true;
    state_->changed.notify_all();
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable changed;
    bool reached = false;
    bool open = false;
  };
  const std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_STORE_FIXTURE_H_
