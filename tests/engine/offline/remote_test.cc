#include <future>

#include "tests/engine/offline/fixture.h"

namespace dormouse::test {
namespace {

using testing::IsEmpty;

// What a server does for an owner in another process.
class RemoteOwner : public OfflineFixture {
 protected:
  class Answer final : public Completion {
   public:
    void Complete(absl::Status status, Reply&& reply) override {
      std::promise(std::move(promise_))
          .set_value(status.ok() ? absl::StatusOr<Reply>(std::move(reply)) : std::move(status));
    }
    bool ready() const {
      return future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    }
    absl::StatusOr<Reply> Wait() { return future_.get(); }

   private:
    std::promise<absl::StatusOr<Reply>> promise_;
    std::future<absl::StatusOr<Reply>> future_ = promise_.get_future();
  };

  void SetUp() override {
    OpenWithClock();
    for (uint64_t n = 1; n <= 3; ++n) ASSERT_OK(Put(*owner_, n, {.state = "0"}));
    remote_ = std::get<OwnerId>(Must(Do(command::Register{
        {.machine = "far", .address = "far:1", .types = {"t"}}, /*remote=*/true})));
  }

  absl::StatusOr<Reply> Do(Command command) {
    Answer answer;
    store_->backend()->Submit(std::move(command), answer, Caller::kRemote);
    return answer.Wait();
  }
  LockToken Load(uint64_t number) {
    return {remote_, Id(number),
            std::get<Grant>(Must(Do(command::Load{remote_, Id(number)}))).fence};
  }
  void CutPower() {
    const auto left = disk_->AfterPowerCut(/*seed=*/1);
    Close();
    disk_ = left;
    OpenWithClock();
  }

  OwnerId remote_{};
};

TEST_F(RemoteOwner, KeepsItsLocksThroughAPowerCutAndACloseWithAFreshLease) {
  const LockToken lock = Load(1);
  ASSERT_OK(Do(command::Release{Load(2)}));
  clock_->Advance(absl::Seconds(59));
  CutPower();
  Close();
  EXPECT_EQ(Must(Read()->Get(Id(1))).locked_by, "far");
  OpenWithClock();
  clock_->Advance(absl::Seconds(59));
  EXPECT_EQ(AddressOf(owner_->Load(Id(1)).status()), "far:1");
  EXPECT_EQ(Must(store_->Stats()).leases.at(0).time_left, absl::Seconds(1));
  EXPECT_OK(owner_->Load(Id(2)));
  EXPECT_OK(Do(command::Save{lock, {.state = "1"}}));

  clock_->Advance(absl::Seconds(1));
  EXPECT_FALSE(Must(store_->Get(Id(1))).locked_by);
  CutPower();
  EXPECT_ERROR(Do(command::Save{lock, {.state = "2"}}), Error::kLeaseExpired);
}

TEST_F(RemoteOwner, IsNotToldOfALockBeforeItIsDurable) {
  Barrier sync(*disk_, Operation::kSync, ".log");
  Answer answer;
  store_->backend()->Submit(command::Load{remote_, Id(1)}, answer, Caller::kRemote);
  EXPECT_TRUE(sync.AwaitArrival());
  EXPECT_FALSE(answer.ready());
  sync.Open();
  EXPECT_OK(answer.Wait());
}

TEST_F(RemoteOwner, LosesNoSaveToAPowerCutEvenWithProcessDurability) {
  OpenWithClock({.durability = Durability::kProcess});
  ASSERT_OK(Do(command::Save{Load(1), {.state = "answered"}}));
  CutPower();
  EXPECT_EQ(Must(store_->Get(Id(1))).state, "answered");
}

TEST_F(RemoteOwner, ARepeatedSaveHasItsFirstAnswerAndNoSecondEffect) {
  const LockToken lock = Load(1);
  const command::Save refused{lock, {.state = "refused", .ack = 1}, /*request=*/1};
  const command::Save kept{lock, {.send = {{.id = Id(2)}}}, /*request=*/2};
  const command::Save last{lock, {.status = ExecutionStatus::kClosed}, /*request=*/3};
  EXPECT_ERROR(Do(refused), Error::kInvalid);
  for (int round = 0; round < 4; ++round) {
    EXPECT_OK(Do(kept));
    EXPECT_OK(Do(last));
    EXPECT_ERROR(Do(refused), Error::kBusy, "later one");
    if (round == 1) CutPower();
    if (round == 2) OpenWithClock();
  }
  EXPECT_ERROR(store_->Get(Id(1)), Error::kNotFound);
  EXPECT_EQ(Must(store_->Get(Id(2))).message_count, 1U);

  ASSERT_OK(Do(command::Save{Load(3), {}, /*request=*/4, /*settled=*/3}));
  EXPECT_ERROR(Do(kept), Error::kInvalid, "settled");
  EXPECT_OK(Do(last));
}

TEST_F(RemoteOwner, RejoiningReleasesTheLocksThatItNeverHeardOf) {
  const LockToken known = Load(1);
  ASSERT_OK(store_->Post({.id = Id(2)}));
  ASSERT_OK(Do(command::Claim{remote_}));
  ASSERT_OK(Do(command::Rejoin{remote_, {known.fence}}));
  EXPECT_EQ(Must(store_->Get(Id(1))).locked_by, "far");
  EXPECT_FALSE(Must(store_->Get(Id(2))).locked_by);
  EXPECT_EQ(Must(store_->Get(Id(2))).attempts, 0U);
  clock_->Advance(absl::Minutes(1));
  EXPECT_ERROR(Do(command::Rejoin{remote_}), Error::kLeaseExpired);
}

TEST_F(RemoteOwner, ARefreshCanResumeAfterALostReply) {
  const LockToken lock = Load(1);
  const auto refresh = [&](std::optional<uint64_t> after) {
    return std::get<News>(Must(Do(command::Refresh{.lock = lock, .resume_after = after}))).messages;
  };
  for (const char* payload : {"a", "b", "c"})
    ASSERT_OK(store_->Post({.id = Id(1), .payload = payload}));
  const std::vector<Message> all = refresh({});
  EXPECT_THAT(refresh({}), IsEmpty());
  EXPECT_EQ(refresh(all.at(0).number).at(0).payload, "b");
  EXPECT_THAT(refresh(all.at(2).number), IsEmpty());
  EXPECT_EQ(refresh(0).size(), 3U);
}

TEST_F(RemoteOwner, DoesNotOutliveARestore) {
  Load(1);
  ASSERT_OK(store_->Backup("/backups"));
  ASSERT_OK(offline::Restore(disk_, "/backups", "/new"));
  EXPECT_THAT(Faults("/new"), IsEmpty());
  EXPECT_FALSE(Must(OpenAt("/new").Get(Id(1))).locked_by);
}

TEST_F(RemoteOwner, AFollowerHearsOfFailuresOfGapsAndOfTheClose) {
  const uint64_t start = Must(store_->Follow(0, absl::ZeroDuration())).cursor;
  ASSERT_OK(Do(command::Release{Load(1), "it threw"}));
  const Happenings first = Must(store_->Follow(start, absl::InfiniteDuration()));
  EXPECT_EQ(first.events.at(0).kind, EventKind::kLoaded);
  const Happenings second = Must(store_->Follow(start + 1, absl::InfiniteDuration()));
  EXPECT_EQ(second.events.at(0).detail, "it threw");

  Pending<Happenings> waiting = store_->FollowAsync(second.cursor, absl::InfiniteDuration());
  Close();
  EXPECT_ERROR(waiting.Wait(), Error::kClosed);
  OpenWithClock();
  EXPECT_EQ(Must(store_->Follow(second.cursor, absl::InfiniteDuration())).events.at(0).kind,
            EventKind::kMissed);
}

}  // namespace

}  // namespace dormouse::test
