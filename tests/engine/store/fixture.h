// A store on a simulated disk, one of whose operations a test can hold up.

#ifndef DORMOUSE_TESTS_ENGINE_STORE_FIXTURE_H_
#define DORMOUSE_TESTS_ENGINE_STORE_FIXTURE_H_

#include <pthread.h>

#include <array>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dormouse/store.h"
#include "engine/open.h"
#include "tests/api/store/watching.h"
#include "tests/support/faults/simulated_disk.h"
#include "tests/support/faults/store_files.h"
#include "tests/support/testing.h"

namespace dormouse::test {

inline InstanceId Id(uint64_t number) { return {number * 0x9e3779b97f4a7c15, number}; }

inline absl::StatusOr<Store> OpenOn(const std::shared_ptr<io::FileSystem>& disk,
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

// Makes instances `first` to `last`, without waiting for each in turn. Needs an ample budget.
inline void PutMany(Owner& owner, uint64_t first, uint64_t last,
                    const std::function<Changes(uint64_t)>& changes_of) {
  std::vector<Commit> commits;
  for (uint64_t number = first; number <= last; ++number) {
    Changes changes = changes_of(number);
    changes.unlock = true;
    commits.push_back(Must(owner.Create(Id(number), "t")).lock.SaveAsync(std::move(changes)));
    if (commits.size() < 256 && number < last) continue;
    for (Commit& commit : std::exchange(commits, {})) ASSERT_OK(commit.Wait());
  }
}

// For PutMany: all are overdue at kStart, the lowest number longest.
inline Changes Overdue(uint64_t number) {
  return {.state = "s", .set_timers = {{"t", kStart - absl::Hours(1) + number * kTick}}};
}

// Whether this operation reads a table file for a call, and not for a write-back or a compaction.
inline bool IsTableRead(Operation operation, const std::string& path) {
  if (operation != Operation::kRead || !path.ends_with(".sst")) return false;
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  const std::string_view thread = name.data();
  return !thread.starts_with("rocksdb") && thread != "dormouse-flush";
}

// Holds up `operation` on the files whose names end in `suffix`, until opened or destroyed.
class Barrier {
 public:
  Barrier(SimulatedDisk& disk, Operation operation, const std::string& suffix) {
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

// A store that the test opens, and one owner of it.
class DiskFixture : public testing::Test {
 protected:
  // Closes the store, if it is open, and opens the one on `disk_`.
  void Open(const Options& options = {}) {
    Close();
    store_.emplace(Must(OpenOn(disk_, options)));
    owner_.emplace(Host(*store_));
  }
  void Close() {
    owner_.reset();
    store_.reset();
  }
  Lock LockOf(uint64_t number) { return std::move(Must(owner_->Load(Id(number))).lock); }

  // Makes instances from 2 on until the store is `busy` for as long as `flush` holds. Returns the
  // number of the last.
  uint64_t SaveUntilStalled(const Barrier& flush, const Bytes& state) {
    uint64_t saved = 1;
    // Twice: a write-back that was slow to start frees a little memory on its way to the barrier.
    for (int round = 0; round < 2; ++round) {
      absl::Status status;
      while ((status = Put(*owner_, saved + 1, {.state = state})).ok()) ++saved;
      EXPECT_ERROR(status, Error::kBusy);
      EXPECT_TRUE(flush.AwaitArrival());
    }
    return saved;
  }

  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>(kStart);
  std::shared_ptr<SimulatedDisk> disk_ = std::make_shared<SimulatedDisk>();
  std::optional<Store> store_;
  std::optional<Owner> owner_;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_STORE_FIXTURE_H_
