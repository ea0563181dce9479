// Many threads at once.

#include <atomic>
#include <functional>
#include <latch>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "tests/api/store/fixture.h"

namespace dormouse::test {
namespace {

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
  MakeSleepers(kInstances, [&](int number) { return start + absl::Microseconds(150 * number); });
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

TEST_P(Threads, AReplyThatRacesWithItsKeyIsDeliveredOnce) {
  UseBudget();
  for (uint64_t number = 1; number <= 200; ++number) {
    const std::string key = std::to_string(number);
    Lock lock = Must(owner_.Create(Id(number), "order")).lock;
    InThreads(2, [&](int thread) {
      EXPECT_OK((thread + number) % 2 == 0 ? store_.Post({.key = key}).status()
                                           : lock.Save({.state = "waiting", .add_keys = {key}}));
    });
    ASSERT_EQ(Get(Id(number)).message_count, 1U);
  }
  EXPECT_EQ(Must(store_.Stats()).early_messages, 0U);
}

// Workers load and claim while their locks are taken away and their leases lapse. Each save counts
// up from the state that its holder loaded, so two holders that both got in would save one count.
TEST_P(Threads, NoInstanceHasTwoHoldersAndEachMessageIsHandledOnce) {
  constexpr int kInstances = 24;
  constexpr int kMessages = 600;
  Reopen({.settings = {.max_attempts = 1000}, .clock = clock_});
  MakeSleepers(kInstances, [](int /*number*/) { return kStart; });
  Reopen({.memory_budget = GetParam(), .clock = clock_});

  std::mutex mutex;
  std::map<InstanceId, std::map<int, Fence>> saves;  // By the count that was loaded.
  std::vector<int> times_handled(kMessages);
  std::atomic<int> handled = 0;
  std::atomic<int> turns = 0;

  const auto handle = [&](Loaded& loaded) -> absl::Status {
    const int turn = ++turns;
    const bool superseded = turn % 16 == 0;
    if (turn % 32 == 0) clock_->Advance(absl::Minutes(1));
    if (turn % 32 == 16) DM_RETURN_IF_ERROR(store_.Control(Action::kUnlock, loaded.id));
    Changes changes = Increment(loaded);
    changes.ack = loaded.messages.size();
    changes.metadata = {{"ballast", std::string(4000, 'x')}};  // Together, past the least budget.
    DM_RETURN_IF_ERROR(loaded.lock.Save(std::move(changes)));
    EXPECT_FALSE(superseded);
    const std::lock_guard lock(mutex);
    EXPECT_TRUE(saves[loaded.id].emplace(Count(loaded), loaded.fence).second) << loaded.id;
    for (const Message& message : loaded.messages) {
      ++times_handled.at(std::stoi(std::string(message.payload.view())));
      ++handled;
    }
    return absl::OkStatus();
  };
  const auto take_a_turn = [&](Owner& owner, bool claims) -> absl::Status {
    if (!claims) {
      DM_ASSIGN_OR_RETURN(Loaded loaded, owner.Load(Id(1 + turns % kInstances),
                                                    {.locked_action = LockedAction::kWait}));
      return handle(loaded);
    }
    DM_ASSIGN_OR_RETURN(std::vector<Loaded> claimed, owner.Claim({.max = 3, .wait = kShortWait}));
    for (Loaded& loaded : claimed) DM_RETURN_IF_ERROR(handle(loaded));
    return absl::OkStatus();
  };

  const absl::Time end = absl::Now() + kLongWait;
  InThreads(6, [&](int thread) {
    if (thread == 0) {
      for (int number = 0; number < kMessages; ++number) {
        const InstanceId id = Id(1 + number % kInstances);
        EXPECT_OK(store_.Post({.id = id, .payload = std::to_string(number)}));
        if (number % 5 != 0) continue;
        EXPECT_OK(store_.Control(Action::kUnlock, Id(1 + turns % kInstances)));
      }
      return;
    }
    Owner owner = RegisterMortal("worker");
    while ((handled < kMessages || turns < 64) && absl::Now() < end) {
      const absl::Status status = take_a_turn(owner, /*claims=*/thread > 2);
      if (ErrorOf(status) == Error::kLeaseExpired) {
        owner = RegisterMortal("worker");
      } else if (!status.ok()) {
        EXPECT_ERROR(status, Error::kLockLost);
      }
    }
  });

  EXPECT_EQ(times_handled, std::vector<int>(kMessages, 1));
  EXPECT_GT(Must(store_.Stats()).lost_leases, 0U);
  for (const auto& [id, fences] : saves) {
    EXPECT_EQ(Count(Get(id)), std::ssize(fences));
    EXPECT_EQ(Get(id).message_count, 0U);
    Fence last{};
    for (const auto& [count, fence] : fences) EXPECT_LT(std::exchange(last, fence), fence);
  }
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
