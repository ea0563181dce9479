#include "timerwheel/wheel.h"

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/testing.h"

namespace dormouse::timerwheel {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr int64_t kSecond = 1'000'000;
constexpr int64_t kYear = kSecond * 86'400 * 365;
constexpr int64_t kYear1 = -62'135'596'800 * kSecond;
constexpr int64_t kToday = 1'800'000'000 * kSecond;
constexpr int64_t kEndOf9999 = 253'402'300'800 * kSecond - 1;

int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return b < 0 ? kMin : kMax;
  return sum;
}

// Advances until caught up, and returns the payloads in the order in which they fired.
std::vector<uint64_t> Drain(Wheel& wheel, int64_t now_us) {
  std::vector<uint64_t> all;
  std::array<uint64_t, 16> fired{};
  for (Wheel::Progress progress{}; !progress.caught_up;) {
    progress = wheel.Advance(now_us, fired);
    all.insert(all.end(), fired.begin(), fired.begin() + progress.fired);
  }
  return all;
}

// Plays random calls on a wheel and on a sorted map, and compares them after each.
class Game {
 public:
  Game(uint64_t seed, int64_t now_us) : random_(seed), now_us_(now_us), wheel_(now_us) {}

  void Play(int steps) {
    for (int step = 0; step < steps && !::testing::Test::HasFailure(); ++step) {
      if (Below(200) == 0) scale_bits_ = Below(63);
      const uint64_t choice = Below(100);
      if (choice < 1) {
        ArmCrowd();
      } else if (choice < 35 || live_.empty()) {
        Arm(PickTime());
      } else if (choice < 55) {
        Move();
      } else if (choice < 70) {
        Cancel();
      } else {
        if (choice < 85) StepClock();
        Advance();
      }
      Compare();
    }
    now_us_ = kMax;
    while (!live_.empty() && !::testing::Test::HasFailure()) Advance();
    Compare();
  }

  int interrupted_cascades() const { return interrupted_cascades_; }

 private:
  using ByTime = std::multimap<int64_t, uint64_t>;
  struct Armed {
    Handle handle;
    ByTime::iterator entry;
    size_t live_index;
  };

  uint64_t Below(uint64_t limit) { return random_() % limit; }
  int64_t Distance(uint64_t bits) { return Below(uint64_t{1} << bits); }

  int64_t PickTime() {
    switch (Below(16)) {
      case 0:
        return std::array{kMin, kYear1, int64_t{-1}, int64_t{0}, kEndOf9999, kMax}[Below(6)];
      case 1:
        return SaturatingAdd(now_us_, Distance(Below(63)));
      case 2:
      case 3:
        return SaturatingAdd(now_us_, -Distance(scale_bits_));
      case 4:
      case 5:
      case 6: {  // Beside the next multiple of a power of two, which covers each level's edge.
        const int64_t before_edge = now_us_ | ((int64_t{1} << Below(63)) - 1);
        return SaturatingAdd(before_edge, Below(3));
      }
      default:
        return SaturatingAdd(now_us_, Distance(scale_bits_));
    }
  }

  void StepClock() {
    const uint64_t choice = Below(100);
    if (choice < 3) {
      const int64_t time_us = PickTime();
      now_us_ = time_us == kMax ? kToday : time_us;  // Or all would stay there.
    } else if (choice < 30 && !by_time_.empty()) {
      const auto next = by_time_.upper_bound(now_us_);
      if (next != by_time_.end() && next->first != kMax) now_us_ = next->first - Below(2);
    } else {
      now_us_ = SaturatingAdd(now_us_, Distance(scale_bits_) / (choice < 45 ? -8 : 8));
    }
  }

  void Arm(int64_t due_us) {
    const uint64_t payload = random_();
    const Handle handle = wheel_.Arm(due_us, payload);
    ASSERT_NE(handle, Handle::kNone);
    armed_[payload] = {handle, by_time_.emplace(due_us, payload), live_.size()};
    live_.push_back(payload);
  }

  void ArmCrowd() {
    const int64_t start_us = PickTime();
    const uint64_t bits = Below(scale_bits_ + 1);
    for (uint64_t i = Below(300); i > 0; --i) Arm(SaturatingAdd(start_us, Distance(bits)));
  }

  // Often the earliest, which is the likeliest to be in the midst of a cascade.
  uint64_t PickTimer() {
    return Below(3) == 0 ? by_time_.begin()->second : live_[Below(live_.size())];
  }

  void Move() {
    const uint64_t payload = PickTimer();
    const int64_t due_us = PickTime();
    Armed& timer = armed_.at(payload);
    wheel_.Move(timer.handle, due_us);
    by_time_.erase(timer.entry);
    timer.entry = by_time_.emplace(due_us, payload);
  }

  void Cancel() {
    const uint64_t payload = PickTimer();
    wheel_.Cancel(armed_.at(payload).handle);
    Forget(payload);
  }

  void Forget(uint64_t payload) {
    const Armed timer = armed_.at(payload);
    by_time_.erase(timer.entry);
    armed_.at(live_.back()).live_index = timer.live_index;
    live_[timer.live_index] = live_.back();
    live_.pop_back();
    armed_.erase(payload);
  }

  void Advance() {
    std::vector<uint64_t> fired(Below(2) == 0 ? Below(4) : Below(64));
    const Wheel::Progress progress = wheel_.Advance(now_us_, fired);
    ASSERT_LE(progress.fired, fired.size());
    if (!progress.caught_up && progress.fired < fired.size()) ++interrupted_cascades_;
    fired.resize(progress.fired);
    for (const uint64_t payload : fired) {
      ASSERT_TRUE(armed_.contains(payload));
      const int64_t due_us = armed_.at(payload).entry->first;
      ASSERT_LE(due_us, now_us_) << "early";
      ASSERT_EQ(due_us, by_time_.begin()->first) << "out of order";
      Forget(payload);
    }
    if (progress.caught_up && !by_time_.empty()) {
      ASSERT_GT(by_time_.begin()->first, now_us_) << "left behind";
      ASSERT_GT(wheel_.NextDue(), now_us_);
    }
  }

  void Compare() {
    ASSERT_EQ(wheel_.size(), by_time_.size());
    ASSERT_EQ(wheel_.NextDue().has_value(), !by_time_.empty());
    if (by_time_.empty()) return;
    ASSERT_LE(*wheel_.NextDue(), by_time_.begin()->first);
  }

  std::mt19937_64 random_;
  int64_t now_us_;
  uint64_t scale_bits_ = 20;
  Wheel wheel_;
  ByTime by_time_;
  std::unordered_map<uint64_t, Armed> armed_;
  std::vector<uint64_t> live_;
  int interrupted_cascades_ = 0;
};

TEST(Wheel, AgreesWithASortedMap) {
  constexpr std::array kStarts = {kMin, kYear1, int64_t{-70}, kToday, kEndOf9999, kMax - kSecond};
  int interrupted_cascades = 0;
  for (const uint64_t seed : test::Seeds(60)) {
    SCOPED_TRACE(seed);
    Game game(seed, kStarts[seed % kStarts.size()]);
    game.Play(4000);
    interrupted_cascades += game.interrupted_cascades();
  }
  EXPECT_GT(interrupted_cascades, 0);
}

TEST(Wheel, IsExactAcrossEveryBoundary) {
  constexpr int64_t kEachSide = 70;  // More than a chunk, so that both sides cascade.
  for (int bit = 0; bit < 63; ++bit) {
    for (const int64_t edge_us : {int64_t{1} << bit, -(int64_t{1} << bit), int64_t{0}}) {
      Wheel wheel(kMin);
      for (int64_t i = kEachSide; i >= -kEachSide; --i) wheel.Arm(edge_us + i, edge_us + i);
      ASSERT_THAT(Drain(wheel, edge_us - kEachSide - 1), IsEmpty());
      for (int64_t now_us = edge_us - kEachSide; wheel.size() > 0; ++now_us) {
        ASSERT_EQ(wheel.NextDue(), now_us);
        ASSERT_EQ(Drain(wheel, now_us), std::vector<uint64_t>(1, now_us));
      }
    }
  }
}

TEST(Wheel, KeepsBothEndsOfTheRange) {
  const std::vector<int64_t> times = {kMin, kMin + 1, kYear1, kEndOf9999, kMax - 1, kMax};
  Wheel wheel(kToday);
  for (const int64_t due_us : times) wheel.Arm(due_us, due_us);
  for (const int64_t due_us : times) {
    EXPECT_THAT(Drain(wheel, due_us), ElementsAre(static_cast<uint64_t>(due_us)));
  }
  EXPECT_EQ(wheel.NextDue(), std::nullopt);
  EXPECT_THAT(Drain(wheel, kMax), IsEmpty());
}

TEST(Wheel, IsOnTimeAfterAJumpAheadAndBack) {
  Wheel wheel(kToday);
  EXPECT_THAT(Drain(wheel, kToday + 10 * kYear), IsEmpty());
  wheel.Arm(kToday + 5 * kYear, 1);  // Overdue, until the clock steps back.
  EXPECT_THAT(Drain(wheel, kToday), IsEmpty());
  wheel.Arm(kToday + kSecond, 2);
  EXPECT_THAT(Drain(wheel, kToday + kSecond - 1), IsEmpty());
  EXPECT_THAT(Drain(wheel, kToday + kSecond), ElementsAre(2));
  EXPECT_THAT(Drain(wheel, kToday + 5 * kYear), ElementsAre(1));
}

TEST(Wheel, ChangesTimersThatAreDueButNotCollected) {
  Wheel wheel(0);
  const std::array handles = {wheel.Arm(4096, 0), wheel.Arm(4096, 1), wheel.Arm(4096, 2)};
  std::array<uint64_t, 1> fired{};
  ASSERT_EQ(wheel.Advance(5000, fired).fired, 1U);
  const uint64_t moved = (fired[0] + 1) % 3;
  wheel.Move(handles[moved], 6000);
  wheel.Move(handles[moved], 7000);
  wheel.Cancel(handles[(fired[0] + 2) % 3]);
  EXPECT_THAT(Drain(wheel, 6999), IsEmpty());
  EXPECT_THAT(Drain(wheel, 7000), ElementsAre(moved));
  EXPECT_EQ(wheel.size(), 0U);
}

TEST(Wheel, WorksOffACrowdedSlotInBoundedSteps) {
  constexpr size_t kTimers = 50'000;
  for (const int64_t spread_us : {int64_t{1}, int64_t{1000}, 60 * kSecond}) {
    Wheel wheel(kToday);
    for (size_t i = 0; i < kTimers; ++i) wheel.Arm(kToday + kYear + i * 7919 % spread_us, i);
    std::array<uint64_t, 8> fired{};
    size_t calls = 1;
    while (wheel.Advance(kEndOf9999, fired).fired == 0) ++calls;
    // Every timer had to cascade before the first could fire, and none more than once a level.
    const size_t calls_per_pass = kTimers / (64 + 4 * fired.size());
    EXPECT_GE(calls, calls_per_pass);
    while (!wheel.Advance(kEndOf9999, fired).caught_up) ++calls;
    EXPECT_LE(calls, 11 * calls_per_pass + kTimers / fired.size());
    EXPECT_EQ(wheel.size(), 0U);
  }
}

TEST(Wheel, SleepingUntilNextDueReachesATimerInFewRounds) {
  for (const uint64_t seed : test::Seeds(20)) {
    std::mt19937_64 random(seed);
    Wheel wheel(0);
    // Each cancelled timer leaves behind a bound that is too early.
    const auto due_us = static_cast<int64_t>(random() >> 1);
    std::vector<Handle> decoys(2000);
    for (Handle& decoy : decoys) decoy = wheel.Arm(due_us - (random() >> (2 + random() % 62)), 0);
    for (int i = 0; i < 100; ++i) wheel.Arm(due_us, 1);
    for (const Handle decoy : decoys) wheel.Cancel(decoy);
    int rounds = 1;
    while (Drain(wheel, *wheel.NextDue()).empty()) ASSERT_LE(++rounds, 13) << seed;
    EXPECT_EQ(wheel.size(), 0U);
  }
}

TEST(Wheel, GivesMemoryBackAndReusesHandles) {
  constexpr size_t kTimers = 100'000;
  std::mt19937_64 random(1);
  Wheel wheel(kToday);
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < kTimers; ++i) wheel.Arm(kToday + random() % (3600 * kSecond), i);
    EXPECT_LE(wheel.memory_bytes(), 32 * kTimers);
    EXPECT_EQ(Drain(wheel, kToday + 3600 * kSecond).size(), kTimers);
    EXPECT_LE(wheel.memory_bytes(), 5 * kTimers);
  }
}

TEST(Wheel, KeepsItsHandlesWhenMoved) {
  Wheel first(0);
  std::vector<Handle> handles(100);
  for (size_t i = 0; i < handles.size(); ++i) handles[i] = first.Arm(i, i);
  Wheel second(kToday);
  second.Arm(1, 1000);
  second = std::move(first);
  second.Cancel(handles[0]);
  std::vector<uint64_t> rest(99);
  std::iota(rest.begin(), rest.end(), 1);
  EXPECT_EQ(Drain(second, kToday), rest);
}

}  // namespace
}  // namespace dormouse::timerwheel
