#ifndef DORMOUSE_TESTS_API_STORE_FIXTURE_H_
#define DORMOUSE_TESTS_API_STORE_FIXTURE_H_

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "dormouse/remote.h"
#include "dormouse/store.h"
#include "tests/api/store/watching.h"
#include "tests/support/testing.h"

namespace dormouse::test {

constexpr InstanceId Id(uint64_t number) { return {0, number}; }

// With DORMOUSE_THROUGH_SERVER set, the result is a client of a server of the store.
inline Store OpenUnderTest(const std::string& path, Options options) {
  if (std::getenv("DORMOUSE_THROUGH_SERVER") == nullptr) return Must(Store::Open(path, options));
  const bool polled = std::exchange(options.polled, false);
  return Must(ThroughServer(Must(Store::Open(path, options)), polled));
}

// An open store on real files with a manual clock, and one owner, "web-1", that serves "order".
class StoreFixture : public ::testing::Test {
 protected:
  // Closes the store and opens it again with `options`, as they are, and a new "web-1".
  void Reopen(const Options& options) {
    EXPECT_OK(store_.Close());
    store_ = OpenUnderTest(path_, options);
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
  // Makes orders 1 to `count`, unlocked, with the state "0" and that timer.
  void MakeSleepers(int count, const std::function<absl::Time(int)>& due) {
    std::vector<Commit> commits;
    for (int number = 1; number <= count; ++number) {
      Lock lock = Must(owner_.Create(Id(number), "order")).lock;
      commits.push_back(
          lock.SaveAsync({.state = "0", .set_timers = {{"wake", due(number)}}, .unlock = true}));
    }
    for (Commit& commit : commits) EXPECT_OK(commit.Wait());
  }

  Instance Get(InstanceId id) { return Must(store_.Get(id)); }
  bool IsLocked(InstanceId id) { return Get(id).locked_by.has_value(); }

  const ScratchDirectory scratch_;
  const std::string path_ = scratch_ / "store";
  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>(kStart);
  Store store_ = OpenUnderTest(path_, {.clock = clock_});
  Owner owner_ = Register("web-1");
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_API_STORE_FIXTURE_H_
