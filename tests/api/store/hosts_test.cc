// Hosts that stall, hang or are replaced, and clocks that misbehave.

#include <cstdlib>
#include <ctime>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/civil_time.h"
#include "tests/api/store/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Leases = StoreFixture;

TEST_F(Leases, ALongWaitForALockUsesNoneOfTheLease) {
  Lock lock = Hold(owner_, Id(1));
  Owner waiter = Must(store_.Register({.machine = "web-2",
                                       .locks = {.lock_renewal_period = absl::Seconds(1),
                                                 .lock_grace = absl::ZeroDuration(),
                                                 .locked_action = LockedAction::kWait}}));
  Pending<Loaded> pending = waiter.LoadAsync(Id(1));
  clock_->Advance(absl::Seconds(3));
  ASSERT_OK(lock.Release());
  Loaded loaded = Must(pending.Wait());
  EXPECT_EQ(loaded.locked_since, kStart + absl::Seconds(3));
  clock_->Advance(absl::Seconds(1) - kTick);
  EXPECT_OK(loaded.lock.Save({.state = "second"}));
}

TEST_F(Leases, AnInstanceThatOutlastsEveryLeaseIsQuarantined) {
  Reopen({.settings = {.max_attempts = 5}, .clock = clock_});
  Sleep(Id(1), kStart);
  for (uint32_t attempt = 1; attempt <= 5; ++attempt) {
    Owner mortal = RegisterMortal("web-2");
    const Loaded hung = Only(mortal.Claim());
    EXPECT_EQ(hung.attempts, attempt);
    clock_->Advance(absl::Minutes(1));
    EXPECT_FALSE(IsLocked(Id(1)));
    EXPECT_EQ(Must(owner_.WaitRunnable(absl::ZeroDuration())), attempt == 1) << "backing off";
    clock_->Advance(absl::Hours(1));
  }
  EXPECT_TRUE(Must(owner_.Claim()).empty());
  EXPECT_ERROR(owner_.Load(Id(1)), Error::kSuspended, "quarantined");
}

TEST_F(Leases, AReplacedHostCanTouchNothingOfItsSuccessors) {
  Owner replaced = RegisterMortal("web-2");
  Lock stale = Hold(replaced, Id(1));
  clock_->Advance(absl::Minutes(1));
  Loaded successor = Only(owner_.Claim());
  ASSERT_OK(successor.lock.Save({.state = "successor"}));

  EXPECT_ERROR(replaced.Renew(), Error::kLeaseExpired);
  EXPECT_ERROR(stale.Save({.state = "late"}), Error::kLeaseExpired);
  EXPECT_OK(stale.Release("late")) << "and does nothing";
  const Instance instance = Get(Id(1));
  EXPECT_EQ(instance.state.view(), "successor");
  EXPECT_EQ(instance.locked_by, "web-1");
  EXPECT_EQ(instance.last_error, std::nullopt);
}

TEST_F(Leases, AHostThatMissedItsRenewalRegistersAgainAndFindsWhatItLost) {
  Owner host = RegisterMortal("web-2");
  const Lock first = Hold(host, Id(1));
  const Lock second = Hold(host, Id(2));
  clock_->Advance(absl::Minutes(1));
  EXPECT_ERROR(host.Renew(), Error::kLeaseExpired);

  host = RegisterMortal("web-2");
  std::vector<InstanceId> lost;
  for (const Loaded& loaded : Must(host.Claim({.max = 10}))) {
    EXPECT_THAT(loaded.reasons, ElementsAre(Reason::kRecovered));
    lost.push_back(loaded.id);
  }
  EXPECT_THAT(lost, ElementsAre(Id(1), Id(2)));
}

TEST_F(Leases, AHungWorkerOfALiveHostCanBeFoundAndFenced) {
  Lock hung = Hold(owner_, Id(1));
  clock_->Advance(absl::Hours(5));
  Lock working = Hold(owner_, Id(2));

  const Listing old = Must(store_.List({.locked_for = absl::Hours(1)}));
  ASSERT_EQ(old.instances.size(), 1U);
  EXPECT_EQ(old.instances[0].locked_by, "web-1");
  EXPECT_EQ(old.instances[0].locked_since, kStart);
  ASSERT_OK(store_.Control(Action::kUnlock, old.instances[0].id));
  EXPECT_ERROR(hung.Save({.state = "late"}), Error::kLockLost);
  EXPECT_OK(working.Save({}));
}

TEST_F(Leases, OneRenewalKeepsABatchAndWhatWasNotBegunCostsNoAttempt) {
  MakeSleepers(1000, [](int /*number*/) { return kStart; });
  Owner slow = RegisterMortal("web-2");
  std::vector<Loaded> batch = Must(slow.Claim({.max = 1000}));
  ASSERT_EQ(batch.size(), 1000U);
  for (int done = 0; done < 10; ++done) {
    clock_->Advance(absl::Seconds(59));
    ASSERT_OK(slow.Renew());
    EXPECT_TRUE(Must(owner_.Claim()).empty());
    ASSERT_OK(batch.back().lock.Save({.clear_timers = {"wake"}, .unlock = true}));
    batch.pop_back();
  }
  for (Loaded& loaded : batch) ASSERT_OK(loaded.lock.ReleaseUnstarted());
  EXPECT_EQ(Must(store_.Count({.min_attempts = 1})), 0U);
  EXPECT_EQ(Must(owner_.Claim({.max = 1000})).size(), 990U);
}

using Deploys = StoreFixture;

TEST_F(Deploys, AVersionThatNobodyServesWaitsUnharmedAndShowsAsOverdue) {
  for (const uint64_t number : {1, 2}) {
    ASSERT_OK(Hold(owner_, Id(number))
                  .Save({.version = std::to_string(number), .set_timers = {{"wake", kStart}}}));
  }
  owner_ = Must(store_.Register({.machine = "old", .types = {"order"}, .versions = {"1"}}));
  ASSERT_OK(Only(owner_.Claim({.max = 10})).lock.Save({.clear_timers = {"wake"}}));
  clock_->Advance(absl::Hours(3));
  EXPECT_TRUE(Must(owner_.Claim()).empty());

  const Stats stats = Must(store_.Stats());
  ASSERT_EQ(stats.kinds.size(), 2U);
  EXPECT_FALSE(stats.kinds[0].activatable);
  EXPECT_EQ(stats.kinds[1].version, "2");
  EXPECT_EQ(stats.kinds[1].by_status.at("idle"), 1U);
  EXPECT_TRUE(stats.kinds[1].activatable);
  EXPECT_EQ(stats.oldest_overdue, absl::Hours(3));
  EXPECT_EQ(Only(Register("new").Claim()).attempts, 1U);
}

TEST_F(Deploys, StatesCanBeRewrittenByVersionAndTheWorkResumed) {
  const absl::Time due = kStart + absl::Hours(1);
  for (uint64_t number = 1; number <= 10; ++number) {
    ASSERT_OK(Hold(owner_, Id(number))
                  .Save({.version = "1",
                         .set_timers = {{"wake", due}},
                         .add_keys = {std::to_string(number)}}));
  }
  for (const size_t expected : {4, 4, 2, 0}) {
    Reopen({.clock = clock_});
    const Listing page = Must(store_.List({.version = "1"}, {.limit = 4}));
    EXPECT_EQ(page.instances.size(), expected);
    for (const Summary& summary : page.instances) {
      Loaded loaded = Must(owner_.Load(summary.id));
      ASSERT_OK(
          loaded.lock.Save({.state = std::string(loaded.state.view()) + "+", .version = "2"}));
    }
  }
  for (uint64_t number = 1; number <= 10; ++number) {
    const Loaded loaded = Must(owner_.LoadByKey(std::to_string(number)));
    EXPECT_EQ(loaded.state.view(), "first+");
    EXPECT_EQ(loaded.pending_timer, due);
  }
}

using Clocks = StoreFixture;

TEST_F(Clocks, TimersMissedWhileClosedOrSetInThePastFireAtOnceWithTheirOwnTimes) {
  Sleep(Id(1), kStart + absl::Minutes(1));
  ASSERT_OK(store_.Close());
  clock_->Advance(absl::Hours(1));
  Reopen({.clock = clock_});
  const absl::Time just_past = clock_->Now().wall - absl::Seconds(5);
  Sleep(Id(2), just_past);

  const std::vector<Loaded> woken = Must(owner_.Claim({.max = 10}));
  ASSERT_EQ(woken.size(), 2U);
  EXPECT_EQ(woken[0].timers.at("wake"), kStart + absl::Minutes(1));
  EXPECT_EQ(woken[1].timers.at("wake"), just_past);
}

TEST_F(Clocks, AStepBackAndForthDelaysNoTimerAndStretchesNoLease) {
  Sleep(Id(1), kStart + absl::Seconds(10));
  Owner mortal = RegisterMortal("web-2");
  Lock lock = Hold(mortal, Id(2));
  auto pending = owner_.ClaimAsync({.wait = kLongWait});
  clock_->Set(kStart - absl::Hours(1));
  clock_->Advance(absl::Seconds(10));
  EXPECT_TRUE(StillWaits(pending));
  clock_->Set(kStart + absl::Seconds(10));
  EXPECT_EQ(Only(pending.Wait()).id, Id(1));

  clock_->Set(kStart - absl::Hours(1));
  clock_->Advance(absl::Seconds(50) - kTick);
  EXPECT_OK(lock.Save({}));
  clock_->Advance(kTick);
  EXPECT_ERROR(lock.Save({}), Error::kLeaseExpired);
}

TEST_F(Clocks, AJumpOfYearsAndBackIsCountedAndLeavesTimersOnTime) {
  Sleep(Id(1), kStart + absl::Hours(1));
  clock_->Set(kStart + absl::Hours(24 * 3650));
  EXPECT_TRUE(Must(owner_.WaitRunnable(absl::ZeroDuration())));
  clock_->Set(kStart);
  EXPECT_EQ(Must(store_.Stats()).clock_steps, 2U);

  Sleep(Id(2), kStart + absl::Seconds(1));
  clock_->Advance(absl::Seconds(1) - kTick);
  EXPECT_TRUE(Must(owner_.Claim()).empty());
  clock_->Advance(kTick);
  EXPECT_EQ(Only(owner_.Claim({.max = 10})).id, Id(2));
}

TEST_F(Clocks, FarDatesAreKeptExactlyOrRefused) {
  const auto year = [](int number) {
    return absl::FromCivil(absl::CivilYear(number), absl::UTCTimeZone());
  };
  const std::vector<absl::Time> dates = {
      year(1),    year(1000),         kStart + absl::Hours(24 * 25), kStart + absl::Hours(24 * 50),
      year(2263), year(10000) - kTick};
  MakeSleepers(6, [&](int number) { return dates[number - 1]; });
  Lock lock = Hold(owner_, Id(7));
  for (const absl::Time time :
       {year(1) - kTick, year(10000), absl::InfinitePast(), absl::InfiniteFuture(),
        absl::FromUnixMicros(std::numeric_limits<int64_t>::min()),
        absl::FromUnixMicros(std::numeric_limits<int64_t>::max())}) {
    EXPECT_ERROR(lock.Save({.set_timers = {{"wake", time}}}), Error::kInvalid) << time;
  }

  Reopen({.clock = clock_});
  for (const absl::Time date : dates) {
    if (date > kStart) {
      clock_->Set(date - kTick);
      EXPECT_TRUE(Must(owner_.Claim()).empty()) << date;
      clock_->Set(date);
    }
    Loaded woken = Only(owner_.Claim());
    EXPECT_EQ(woken.pending_timer, date);
    ASSERT_OK(woken.lock.Save({.clear_timers = {"wake"}, .unlock = true}));
  }
}

class TimeZones : public StoreFixture {
 protected:
  TimeZones() {
    if (const char* zone = std::getenv("TZ")) original_ = zone;
  }
  ~TimeZones() override { MoveTo(original_); }

  // The store is closed meanwhile, since its threads could be reading the environment.
  void MoveTo(const std::optional<std::string>& zone) {
    EXPECT_OK(store_.Close());
    zone ? setenv("TZ", zone->c_str(), 1) : unsetenv("TZ");
    tzset();
    Reopen({.clock = clock_});
  }

 private:
  std::optional<std::string> original_;
};

TEST_F(TimeZones, ChangeNoInstant) {
  const absl::Time due = kStart + absl::Hours(12);
  MoveTo("Pacific/Kiritimati");
  Sleep(Id(1), due);
  MoveTo("Pacific/Pago_Pago");
  EXPECT_EQ(Get(Id(1)).pending_timer, due);
  EXPECT_EQ(Get(Id(1)).created, kStart);
  EXPECT_THAT(Must(store_.Explain(Id(1))).text, HasSubstr("2030-01-01T12:00:00Z"));
}

}  // namespace
}  // namespace dormouse::test
