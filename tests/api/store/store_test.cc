// Opening, the default limits, and many threads at once.

#include <atomic>
#include <filesystem>
#include <fstream>
#include <functional>
#include <latch>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "tests/api/store/fixture.h"

namespace dormouse::test {
namespace {

namespace fs = std::filesystem;

using Opening = StoreFixture;

TEST_F(Opening, IsInUseUntilClosed) {
  EXPECT_ERROR(Store::Open(path_), Error::kInUse);
  EXPECT_ERROR(Store::Open(scratch_ / "./store/"), Error::kInUse);
  EXPECT_OK(Hold(owner_, Id(1)).Release());
  ASSERT_OK(store_.Close());
  EXPECT_OK(Must(Store::Open(path_, {.create_if_missing = false})).Get(Id(1)));
}

TEST_F(Opening, MakesAStoreInAnEmptyDirectoryUnlessToldNotTo) {
  const std::string path = scratch_ / "new";
  EXPECT_ERROR(Store::Open(path, {.create_if_missing = false}), Error::kNotFound);
  EXPECT_TRUE(fs::create_directory(path));
  EXPECT_ERROR(Store::Open(path, {.create_if_missing = false}), Error::kNotFound);
  EXPECT_TRUE(fs::is_empty(path));
  EXPECT_OK(Store::Open(path));
}

TEST_F(Opening, LeavesADirectoryThatHoldsSomethingElseAlone) {
  const std::string path = scratch_ / "photos";
  fs::create_directory(path);
  std::ofstream(path + "/cat.jpg") << "meow";
  EXPECT_ERROR(Store::Open(path), Error::kInvalid, path);
  EXPECT_ERROR(Store::Open(path + "/cat.jpg"), Error::kInvalid);
  EXPECT_EQ(std::distance(fs::directory_iterator(path), fs::directory_iterator()), 1);
  EXPECT_EQ(fs::file_size(path + "/cat.jpg"), 4U);
}

TEST_F(Opening, RefusesBadOptionsBeforeMakingAnything) {
  const std::string path = scratch_ / "new";
  EXPECT_ERROR(Store::Open(path, {.memory_budget = (64 << 10) - 1}), Error::kInvalid,
               "memory_budget");
  EXPECT_ERROR(Store::Open(path, {.clock = nullptr}), Error::kInvalid, "clock");
  EXPECT_ERROR(Store::Open(path, {.settings = {.encoding = static_cast<Encoding>(9)}}),
               Error::kInvalid, "encoding");
  EXPECT_FALSE(fs::exists(path));
  EXPECT_ERROR(Store::Wrap(nullptr), Error::kInvalid);
}

TEST_F(Opening, FindsAStoreThatWasMoved) {
  ASSERT_OK(Hold(owner_, Id(1)).Save({.add_keys = {"k"}}));
  ASSERT_OK(store_.Close());
  fs::rename(path_, scratch_ / "moved");
  store_ = Must(Store::Open(scratch_ / "moved"));
  EXPECT_EQ(Must(Register("web-2").LoadByKey("k")).id, Id(1));
}

TEST_F(Opening, KeepsEachSettingUntilItIsReplaced) {
  Reopen({.settings = {.completion = CompletionAction::kKeep, .max_state_bytes = 5}});
  Reopen({});
  EXPECT_ERROR(Hold(owner_, Id(1)).Save({.state = "second"}), Error::kTooLarge);

  Reopen({.settings = {.max_state_bytes = 6}});
  Reopen({});
  EXPECT_OK(Hold(owner_, Id(2)).Save({.state = "second", .status = ExecutionStatus::kClosed}));
  EXPECT_EQ(Get(Id(2)).status, ExecutionStatus::kClosed);
}

class Limits : public StoreFixture {
 protected:
  // `make(n)` is a save that uses `n` of what `name` limits.
  void ExpectEdge(const std::string& name, size_t limit,
                  const std::function<Changes(size_t)>& make) {
    Lock lock = Hold(owner_, Id(++made_));
    EXPECT_ERROR(lock.Save(make(limit + 1)), Error::kTooLarge, name);
    EXPECT_OK(lock.Save(make(limit))) << name;
  }
  static std::string Text(size_t size) { return std::string(size, 'x'); }
  static std::vector<std::string> Numbers(size_t count) {
    std::vector<std::string> numbers;
    while (numbers.size() < count) numbers.push_back(std::to_string(numbers.size()));
    return numbers;
  }
  template <class T>
  static Named<T> Numbered(size_t count, const T& value) {
    Named<T> values;
    for (const std::string& name : Numbers(count)) values.emplace(name, value);
    return values;
  }

  uint64_t made_ = 0;
};

TEST_F(Limits, OfAState) {
  ExpectEdge("max_state_bytes", 64 << 20, [](size_t n) { return Changes{.state = Text(n)}; });
  Reopen({.settings = {.max_state_bytes = 1}, .memory_budget = 64 << 10});
  EXPECT_TRUE(Must(owner_.Load(Id(1))).state == Text(64 << 20));
}

TEST_F(Limits, OfAValue) {
  const auto edge = [this](const auto& make) { ExpectEdge("max_value_bytes", 4 << 20, make); };
  edge([](size_t n) { return Changes{.metadata = {{"m", Text(n)}}}; });
  edge([](size_t n) { return Changes{.add_keys = {"k"}, .key_values = {{"k", Text(n)}}}; });
  edge([](size_t n) { return Changes{.properties = {{"p", Text(n)}}}; });
  edge([](size_t n) { return Changes{.properties = {{"p", Bytes(Text(n))}}}; });
}

TEST_F(Limits, OfAName) {
  const auto edge = [this](const auto& make) { ExpectEdge("max_name_bytes", 1024, make); };
  edge([](size_t n) { return Changes{.type = Text(n)}; });
  edge([](size_t n) { return Changes{.version = Text(n)}; });
  edge([](size_t n) { return Changes{.set_timers = {{Text(n), kStart}}}; });
  edge([](size_t n) { return Changes{.add_keys = {Text(n)}}; });
  edge([](size_t n) { return Changes{.bookmarks = std::vector{Text(n)}}; });
  edge([](size_t n) { return Changes{.metadata = {{Text(n), "v"}}}; });
  edge([](size_t n) { return Changes{.properties = {{Text(n), true}}}; });
  EXPECT_ERROR(owner_.Create(Id(99), Text(1025)), Error::kTooLarge, "max_name_bytes");
  EXPECT_OK(owner_.Create(Id(99), Text(1024)));
  EXPECT_ERROR(store_.Register({.machine = Text(1025)}), Error::kTooLarge, "max_name_bytes");
  EXPECT_OK(store_.Register({.machine = Text(1024)}));
}

TEST_F(Limits, OfEachCount) {
  constexpr size_t kLimit = 10'000;
  ExpectEdge("max_timers", kLimit,
             [](size_t n) { return Changes{.set_timers = Numbered(n, kStart)}; });
  ExpectEdge("max_keys", kLimit, [](size_t n) { return Changes{.add_keys = Numbers(n)}; });
  ExpectEdge("max_bookmarks", kLimit, [](size_t n) { return Changes{.bookmarks = Numbers(n)}; });
  ExpectEdge("max_properties", kLimit, [](size_t n) {
    return Changes{.properties = Numbered(n, std::optional<Property>(true))};
  });
  Reopen({.clock = clock_});
  EXPECT_EQ(Must(owner_.Load(Id(1))).due_timers.size(), kLimit);
  EXPECT_EQ(Must(owner_.LoadByKey("9999")).keys.size(), kLimit);
  EXPECT_EQ(Get(Id(3)).bookmarks.size(), kLimit);
  EXPECT_EQ(Get(Id(4)).properties.size(), kLimit);
}

TEST_F(Limits, OfAnErrorCutsIt) {
  ASSERT_OK(Hold(owner_, Id(1)).Release(Text((64 << 10) + 1)));
  EXPECT_TRUE(Get(Id(1)).last_error == Text(64 << 10));
}

// `count` unlocked orders, with the state "0" and a timer each.
void MakeSleepers(Owner& owner, int count, const std::function<absl::Time(int)>& due) {
  std::vector<Commit> commits;
  for (int number = 1; number <= count; ++number) {
    Lock lock = Must(owner.Create(Id(number), "order")).lock;
    commits.push_back(
        lock.SaveAsync({.state = "0", .set_timers = {{"wake", due(number)}}, .unlock = true}));
  }
  for (Commit& commit : commits) EXPECT_OK(commit.Wait());
}

TEST_F(Limits, OfAClaim) {
  MakeSleepers(owner_, 1025, [](int /*number*/) { return kStart; });
  const std::vector<Loaded> claimed = Must(owner_.Claim({.max = 5000}));
  EXPECT_EQ(claimed.size(), 1024U);
  EXPECT_EQ(Must(owner_.Claim({.max = 5000})).size(), 1U);
}

// Each runs with the default memory budget and with the least.
class Threads : public StoreFixture, public ::testing::WithParamInterface<uint64_t> {
 protected:
  void UseBudget() { Reopen({.memory_budget = GetParam()}); }

  // Starts them together, and waits for them all.
  static void InThreads(int count, const std::function<void(int)>& work) {
    std::latch start(count);
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int index = 0; index < count; ++index) {
      threads.emplace_back([&, index] {
        start.arrive_and_wait();
        work(index);
      });
    }
  }
  static int Count(const Instance& instance) {
    return instance.initialized ? std::stoi(std::string(instance.state.view())) : 0;
  }
  static Changes Increment(const Loaded& loaded) {
    return {.state = std::to_string(Count(loaded) + 1),
            .clear_timers = loaded.due_timers,
            .unlock = true};
  }
};

INSTANTIATE_TEST_SUITE_P(Budget, Threads, ::testing::Values(Options().memory_budget, 64 << 10),
                         ::testing::PrintToStringParamName());

TEST_P(Threads, RacingForAKeyMakeOneInstance) {
  UseBudget();
  constexpr int kThreads = 16;
  for (int round = 0; round < 20; ++round) {
    const std::string key = "key-" + std::to_string(round);
    const auto id = [&](int thread) { return Id(1 + round * kThreads + thread); };
    InThreads(kThreads, [&](int thread) {
      Loaded loaded = Must(
          owner_.LoadOrCreate(key, {id(thread), "order"}, {.locked_action = LockedAction::kWait}));
      EXPECT_OK(loaded.lock.Save(Increment(loaded)));
    });
    int made = 0;
    for (int thread = 0; thread < kThreads; ++thread) made += store_.Get(id(thread)).ok() ? 1 : 0;
    EXPECT_EQ(made, 1);
    EXPECT_EQ(Count(Must(owner_.LoadByKey(key))), kThreads);
  }
}

TEST_P(Threads, ClaimEachTimerOnce) {
  constexpr int kInstances = 2000;
  // Some are overdue when the claims begin, and the rest fall due among them.
  const absl::Time start = absl::Now();
  MakeSleepers(owner_, kInstances,
               [&](int number) { return start + absl::Microseconds(150 * number); });
  UseBudget();
  std::vector<std::atomic<int>> claims(kInstances + 1);
  std::atomic<int> handled = 0;
  InThreads(8, [&](int thread) {
    Owner owner = Register("worker-" + std::to_string(thread));
    while (handled < kInstances && absl::Now() < start + kLongWait) {
      for (Loaded& woken : Must(owner.Claim({.max = 1U + 3U * thread, .wait = kShortWait}))) {
        EXPECT_EQ(++claims[woken.id.low], 1) << woken.id;
        EXPECT_OK(woken.lock.Save(Increment(woken)));
        ++handled;
      }
    }
  });
  EXPECT_FALSE(Must(owner_.WaitRunnable(absl::ZeroDuration())));
  for (int number = 1; number <= kInstances; ++number) ASSERT_EQ(Count(Get(Id(number))), 1);
}

TEST_P(Threads, LoseNoIncrementUnderTheLock) {
  UseBudget();
  constexpr int kThreads = 6;
  constexpr int kEach = 100;
  ASSERT_OK(Hold(owner_, Id(1)).Save({.state = "0"}));
  std::atomic<int> holders = 0;
  std::atomic<Fence> last_fence{};
  InThreads(kThreads, [&](int thread) {
    const LockedAction actions[] = {LockedAction::kBasic, LockedAction::kAggressive,
                                    LockedAction::kWait};
    Owner owner = Register("worker-" + std::to_string(thread));
    for (int i = 0; i < kEach; ++i) {
      Loaded loaded =
          Must(owner.Load(Id(1), {.locked_action = actions[thread % 3], .timeout = kLongWait}));
      EXPECT_EQ(++holders, 1);
      EXPECT_LT(last_fence.exchange(loaded.fence), loaded.fence);
      std::this_thread::yield();
      --holders;
      EXPECT_OK(loaded.lock.Save(Increment(loaded)));
    }
  });
  EXPECT_EQ(Count(Get(Id(1))), kThreads * kEach);
}

TEST_P(Threads, RacingWithCloseKeepExactlyWhatWasAcknowledged) {
  constexpr int kThreads = 6;
  std::vector<int> acknowledged(kThreads);
  for (int round = 0; round < 10; ++round) {
    UseBudget();
    std::atomic<int> saves = 0;
    std::atomic<bool> stopped = false;
    const auto cycle = [&](int thread) -> absl::Status {
      const InstanceId id = Id(1 + thread);
      DM_ASSIGN_OR_RETURN(Loaded loaded, owner_.LoadOrCreate(id.ToString(), {id, "order"}));
      EXPECT_EQ(Count(loaded), acknowledged[thread]);
      DM_RETURN_IF_ERROR(thread % 2 == 0 ? loaded.lock.Save(Increment(loaded))
                                         : loaded.lock.SaveAsync(Increment(loaded)).Wait());
      ++acknowledged[thread];
      ++saves;
      return owner_.WaitRunnable(absl::Microseconds(50 * thread)).status();
    };
    // Two of them close the store.
    InThreads(kThreads + 2, [&](int thread) {
      if (thread >= kThreads) {
        while (saves < 10 * round && !stopped) std::this_thread::yield();
        EXPECT_OK(store_.Close());
        return;
      }
      absl::Status status;
      while (status.ok() || ErrorOf(status) == Error::kBusy) status = cycle(thread);
      EXPECT_ERROR(status, Error::kClosed);
      stopped = true;
    });
  }
}

}  // namespace
}  // namespace dormouse::test
