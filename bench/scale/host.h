// A host that puts numbered instances to sleep and wakes them. All that an instance holds follows
// from its number, so checking one takes a single bit of memory.

#ifndef DORMOUSE_BENCH_SCALE_HOST_H_
#define DORMOUSE_BENCH_SCALE_HOST_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dormouse/store.h"

namespace dormouse::bench {

inline constexpr uint64_t kStateBytes = 256;
inline constexpr const char* kType = "sleeper";
inline constexpr const char* kTimer = "wake";

// Where each part's clock starts, and a day later, when its first timer is due.
inline constexpr absl::Time kStart = absl::FromUnixSeconds(1'893'456'000);
inline constexpr absl::Time kFirstDue = absl::FromUnixSeconds(1'893'456'000 + 86'400);

// The instances numbered from `first` until `end`, with timers that fall due `step` apart.
struct Cohort {
  uint64_t first = 0;
  uint64_t end = 0;
  absl::Time first_due = kFirstDue;
  absl::Duration step{};

  uint64_t size() const { return end - first; }
  absl::Time Due(uint64_t number) const {
    return absl::FromUnixMicros(absl::ToUnixMicros(first_due + step * (number - first)));
  }
};

// `corrupt`, unless the result of a check `holds`.
absl::Status Expect(bool holds, std::string_view otherwise);

// Checks that each of a cohort is woken once, as it was saved, and not before its time.
class Roll {
 public:
  explicit Roll(const Cohort& cohort) : cohort_(cohort), seen_(cohort.size()) {}

  // Returns the instance's number.
  absl::StatusOr<uint64_t> Tick(const Grant& woken, absl::Time now);
  uint64_t missing() const { return cohort_.size() - count_; }

 private:
  const Cohort cohort_;
  std::vector<bool> seen_;
  uint64_t count_ = 0;
};

// Saves on their way to the disk. One that answers `busy`, however late, is made again and blocks.
// A lock that its save does not end stays held, with no handle, until its owner ends.
class Saves {
 public:
  using Make = std::function<Changes(uint64_t number)>;

  explicit Saves(Make make) : make_(std::move(make)) {}

  // Blocks only if thousands are under way.
  absl::Status Start(Lock lock, uint64_t number);
  absl::Status Finish();

 private:
  struct Save {
    Lock lock;
    uint64_t number;
    bool ends;
    Commit commit;
  };

  absl::Status FinishOldest();

  const Make make_;
  std::deque<Save> under_way_;
};

// An open store and an owner that serves kType.
struct Host {
  static absl::StatusOr<Host> Open(const std::string& path, const Options& options);
  // Closes the store and opens it again.
  absl::Status Reopen();

  // Creates each with an incompressible state, a timer and a key, and unlocks it.
  absl::Status Fill(const Cohort& cohort);
  // Claims each, saves `make(number)`, and checks that no other is runnable.
  absl::Status Drain(const Cohort& cohort, const Saves::Make& make);
  absl::Status ExpectInstances(uint64_t count);

  std::string path;
  Options options;
  Store store;
  Owner owner;
};

// What a woken instance may save.
Changes Complete(uint64_t number);

}  // namespace dormouse::bench

#endif  // DORMOUSE_BENCH_SCALE_HOST_H_
