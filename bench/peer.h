// The stores that Dormouse is compared with. Each does the same work for a cycle, keeps it through
// a power cut, shares one sync among the saves in flight, and never syncs for a lock.

#ifndef DORMOUSE_BENCH_PEER_H_
#define DORMOUSE_BENCH_PEER_H_

#include <endian.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/time/clock.h"
#include "dormouse/errors.h"
#include "dormouse/options.h"
#include "dormouse/status_macros.h"
#include "tools/workload/driver.h"

namespace dormouse::bench {

std::unique_ptr<workload::Driver> NewCDriver();  // No peer, but Dormouse through dormouse.h.
std::unique_ptr<workload::Driver> NewLmdbDriver();
std::unique_ptr<workload::Driver> NewRocksDbDriver();
std::unique_ptr<workload::Driver> NewSqliteDriver();

// A peer gets as much memory as Dormouse takes by default.
inline uint64_t MemoryBudget() { return Options().memory_budget; }

// All that a peer keeps of an instance, apart from its state.
struct Control {
  uint64_t fence = 0;  // Zero when unlocked.
  int64_t timer_us = 0;
};

inline absl::StatusOr<Control> ParseControl(std::string_view bytes) {
  Control control;
  if (bytes.size() != sizeof(control)) return MakeError(Error::kCorrupt, "a bad control record");
  std::memcpy(&control, bytes.data(), sizeof(control));
  return control;
}

// Keys, which sort as bytes.
using IdKey = std::array<uint64_t, 2>;
using TimerKey = std::array<uint64_t, 3>;
inline IdKey KeyOf(InstanceId id) { return {htobe64(id.high), htobe64(id.low)}; }
inline TimerKey KeyOf(int64_t timer_us, InstanceId id) {
  return {htobe64(timer_us), htobe64(id.high), htobe64(id.low)};
}

// A store with one caller, whose saves become durable a batch at a time.
class Peer : public workload::Driver, public workload::Caller {
 public:
  absl::StatusOr<workload::Caller*> AddCaller(uint64_t /*window*/) final {
    if (std::exchange(has_caller_, true)) {
      return MakeError(Error::kInvalid, "this store is driven by one thread");
    }
    return this;
  }

  absl::StatusOr<uint64_t> Await(uint64_t saves) override {
    if (durable_ < saves) {
      DM_RETURN_IF_ERROR(Sync());
      durable_ = saves_;
    }
    return durable_;
  }

  absl::Status Close() final {
    has_caller_ = false;
    saves_ = durable_ = 0;
    return CloseStore();
  }

 protected:
  // Makes every save so far durable.
  virtual absl::Status Sync() = 0;
  virtual absl::Status CloseStore() = 0;

  void CountSave() { ++saves_; }
  uint64_t saves_made() const { return saves_; }

  // Takes the lock that `fence` shows to be free, and returns its new fence.
  absl::StatusOr<uint64_t> Grant(InstanceId id, uint64_t fence) {
    if (fence != 0) return MakeError(Error::kLocked, id.ToString() + " is locked");
    held_ = id;
    return ++last_fence_;
  }
  absl::Status CheckFence(uint64_t fence) const {
    if (fence == last_fence_) return absl::OkStatus();
    return MakeError(Error::kLockLost, held_.ToString() + " has another fence");
  }
  InstanceId held() const { return held_; }
  uint64_t held_fence() const { return last_fence_; }

 private:
  bool has_caller_ = false;
  uint64_t saves_ = 0;
  uint64_t durable_ = 0;
  InstanceId held_;
  // Starting from the clock keeps fences rising across runs, at no cost in writes.
  uint64_t last_fence_ = absl::ToUnixNanos(absl::Now());
};

}  // namespace dormouse::bench

#endif  // DORMOUSE_BENCH_PEER_H_
