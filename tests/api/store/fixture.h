#ifndef DORMOUSE_TESTS_API_STORE_FIXTURE_H_
#define DORMOUSE_TESTS_API_STORE_FIXTURE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "dormouse/store.h"
#include "tests/support/testing.h"

namespace dormouse::test {

inline constexpr absl::Time kStart = absl::FromUnixSeconds(1'893'456'000);  // The year 2030.
// For a wait that something else must end. A test that waits it out fails.
inline constexpr absl::Duration kLongWait = absl::Seconds(60);
// For a wait that is meant to run out.
inline constexpr absl::Duration kShortWait = absl::Milliseconds(30);
inline constexpr absl::Duration kTick = absl::Microseconds(1);

constexpr InstanceId Id(uint64_t number) { return {0, number}; }

// An open store on real files with a manual clock, and one owner, "web-1", that serves "order".
class StoreFixture : public ::testing::Test {
 protected:
  // Closes the store and opens it again with `options`, as they are, and a new "web-1".
  void Reopen(const Options& options) {
    EXPECT_OK(store_.Close());
    store_ = Must(Store::Open(path_, options));
    owner_ = Register("web-1");
  }

  Owner Register(std::string machine) {
    return Must(store_.Register({.machine = std::move(machine), .types = {"order"}}));
  }
  // Its lease is the default minute.
  Owner RegisterMortal(std::string machine) {
    return Must(
        store_.Register({.machine = std::move(machine), .types = {"order"}, .auto_renew = false}));
  }

  // Makes an order whose state is "first", and returns the lock on it.
  static Lock Hold(Owner& owner, InstanceId id) {
    Lock lock = Must(owner.Create(id, "order")).lock;
    EXPECT_OK(lock.Save({.state = "first"}));
    return lock;
  }
  // Makes an unlocked order with one timer, "wake".
  void Sleep(InstanceId id, absl::Time until) {
    EXPECT_OK(Hold(owner_, id).Save({.set_timers = {{"wake", until}}, .unlock = true}));
  }

  Instance Get(InstanceId id) { return Must(store_.Get(id)); }
  bool IsLocked(InstanceId id) { return Get(id).locked_by.has_value(); }

  const ScratchDirectory scratch_;
  const std::string path_ = scratch_ / "store";
  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>(kStart);
  Store store_ = Must(Store::Open(path_, {.clock = clock_}));
  Owner owner_ = Register("web-1");
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_API_STORE_FIXTURE_H_
