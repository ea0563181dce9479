// What the benchmark asks of a store. The work, the timing and the checks are in cycle.cc.

#ifndef DORMOUSE_TOOLS_WORKLOAD_DRIVER_H_
#define DORMOUSE_TOOLS_WORKLOAD_DRIVER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/id.h"

namespace dormouse::workload {

// One thread's way into a store. It holds at most one lock.
class Caller {
 public:
  virtual ~Caller() = default;

  // Makes an unlocked instance. For Await, this is a save.
  virtual absl::Status Insert(InstanceId id, std::string_view state, absl::Time timer) = 0;

  // Locks an instance, else `locked`, and returns its state, which is valid until the next call.
  virtual absl::StatusOr<std::string_view> Load(InstanceId id) = 0;

  // Checks the fence of the instance last loaded, replaces its state, moves its timer and unlocks.
  // Need not wait for the disk.
  virtual absl::Status Save(std::string_view state, absl::Time timer) = 0;

  // Waits until this caller's first `saves` saves would survive a power cut. Returns how many of
  // its saves, from the first, are known to.
  virtual absl::StatusOr<uint64_t> Await(uint64_t saves) = 0;

  // How many saves found the store overloaded, and blocked.
  virtual uint64_t busy_saves() const { return 0; }
};

// The load to come, which a store may be tuned for.
struct Shape {
  uint64_t state_bytes = 0;  // On average.
  uint64_t in_flight = 0;
};

struct Stored {
  std::string state{};
  absl::Time timer{};
  bool locked = false;
};

class Driver {
 public:
  virtual ~Driver() = default;

  // Opens the store in `directory`, which exists and at first is empty.
  virtual absl::Status Open(const std::string& directory, const Shape& shape) = 0;

  // A caller that will leave at most `window` saves unawaited. It lasts until Close.
  virtual absl::StatusOr<Caller*> AddCaller(uint64_t window) = 0;

  // Reads without locking.
  virtual absl::StatusOr<Stored> Read(InstanceId id) = 0;

  // Moves all that is only in a log to its final place, and closes the files. Does nothing
  // to a closed store.
  virtual absl::Status Close() = 0;
};

// Dormouse, through its public API and with its default settings.
std::unique_ptr<Driver> NewDormouseDriver();

}  // namespace dormouse::workload

#endif  // DORMOUSE_TOOLS_WORKLOAD_DRIVER_H_
