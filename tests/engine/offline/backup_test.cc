#include <future>

#include "tests/engine/offline/fixture.h"

namespace dormouse::test {
namespace {

using testing::ElementsAre;

class BackingUp : public OfflineFixture {
 protected:
  absl::StatusOr<BackupInfo> Restore(std::optional<uint64_t> number = {}) {
    return offline::Restore(disk_, "/backups", "/new", number);
  }
};

TEST_F(BackingUp, FromInsideOrOutsideRestoresAllThatWasAcknowledged) {
  OpenWithClock();
  PutEverything();
  const std::vector<std::string> first = Dump();
  EXPECT_EQ(Must(offline::Backup(disk_, kStorePath, "/backups")).number, 1U);
  ASSERT_OK(Put(*owner_, 9, {.state = "nine"}));
  const std::vector<std::string> second = Dump();
  EXPECT_EQ(Must(store_->BackupAsync("/backups").Wait()).number, 2U);
  ASSERT_OK(Put(*owner_, 10, {.state = "ten"}));

  const auto cut = disk_->AfterPowerCut(1);
  Close();
  disk_ = cut->AfterProcessDeath();
  EXPECT_EQ(Must(Restore()).number, 2U);
  EXPECT_EQ(Dump("/new"), second);
  EXPECT_ERROR(Restore(), Error::kAlreadyExists);
  disk_ = cut;
  EXPECT_ERROR(Restore(3), Error::kNotFound, "backup 3");
  ASSERT_OK(Restore(1));
  EXPECT_EQ(Dump("/new"), first);
}

TEST_F(BackingUp, CopiesOnlyWhatIsNewAndDropsWhatIsNotKept) {
  OpenWithClock();
  ASSERT_OK(Put(*owner_, 1, {.state = std::string(1 << 20, 'x')}));
  ASSERT_OK(store_->Backup("/backups"));
  ASSERT_OK(Put(*owner_, 2, {.state = "small"}));
  EXPECT_GT(Must(store_->Backup("/backups")).bytes, 1U << 20);
  size_t bytes = 0;
  for (const auto& [path, contents] : ReadAll(*disk_, "/backups")) bytes += contents.size();
  EXPECT_LT(bytes, 3U << 19);

  EXPECT_ERROR(store_->Backup("/backups", {.keep = 0}), Error::kInvalid, "keep");
  ASSERT_OK(store_->Backup("/backups", {.keep = 1}));
  EXPECT_THAT(Must(disk_->List("/backups/meta")), ElementsAre("3"));
  EXPECT_THAT(Must(disk_->List("/backups/private")), ElementsAre("3"));
  EXPECT_ERROR(Restore(2), Error::kNotFound);
  ASSERT_OK(Restore());
  EXPECT_EQ(Dump("/new"), Dump());
}

TEST_F(BackingUp, ADamagedLatestBackupIsRefusedAndNoOlderOneTakenInItsPlace) {
  OpenWithClock();
  ASSERT_OK(store_->Backup("/backups"));
  ASSERT_OK(Put(*owner_, 1, {.state = "the only state"}));
  ASSERT_OK(store_->Backup("/backups"));
  Crash();
  const auto whole = disk_->AfterProcessDeath();
  Damage(".sst", "the only state", "/backups");
  EXPECT_ERROR(Restore(), Error::kCorrupt, "backup 2");
  disk_ = whole;
  ASSERT_OK(disk_->Remove("/backups/meta/2"));
  EXPECT_ERROR(Restore(), Error::kCorrupt, "backup 2");
  EXPECT_ERROR(disk_->Stat("/new"), Error::kNotFound);
  EXPECT_OK(Restore(1));
}

TEST_F(BackingUp, OneThatCouldNotBeRestoredIsRefusedAndDisplacesNoOther) {
  OpenWithClock();
  ASSERT_OK(Put(*owner_, 1, {.state = std::string(10'000, 'x') + "the first state"}));
  ASSERT_OK(store_->Backup("/backups"));
  Crash();
  const auto whole = disk_->AfterProcessDeath();
  for (const char* place : {kStorePath, "/backups"}) {
    disk_ = whole->AfterProcessDeath();
    Damage(".sst", "the first state", place);
    EXPECT_ERROR(offline::Backup(disk_, kStorePath, "/backups", {.keep = 1}), Error::kCorrupt,
                 place);
    EXPECT_OK(disk_->Stat("/backups/meta/1"));
  }
}

TEST_F(BackingUp, ADirectoryIsForOneStoreAndThoseRestoredFromIt) {
  OpenWithClock();
  ASSERT_OK(store_->Backup("/backups"));
  ASSERT_OK(Restore());
  EXPECT_EQ(Must(offline::Backup(disk_, "/new", "/backups")).number, 2U);
  Store other = Must(Store::Wrap(Must(engine::Open(disk_, "/other", {}))));
  EXPECT_ERROR(other.Backup("/backups", {.keep = 1}), Error::kInvalid, "another store");
  EXPECT_ERROR(offline::Backup(disk_, "/other", "/backups"), Error::kInvalid, "another store");
  OpenWithClock();
  EXPECT_EQ(Must(store_->Backup("/backups")).number, 3U);
}

TEST_F(BackingUp, NeverWritesAmongOtherFiles) {
  OpenWithClock();
  EXPECT_ERROR(store_->Backup(kStorePath), Error::kInvalid, "not a directory of backups");
  EXPECT_ERROR(store_->Backup("/"), Error::kInvalid, "not a directory of backups");
  EXPECT_ERROR(offline::Backup(disk_, "/mistyped", "/backups"), Error::kNotFound);
  EXPECT_THAT(Must(disk_->List("/")), ElementsAre("store"));
}

TEST_F(BackingUp, ARestoredStoreRefusesLaterLocksAndGrantsHigherFences) {
  for (const absl::Duration elapsed : {absl::Seconds(1), absl::ZeroDuration()}) {
    disk_ = std::make_shared<SimulatedDisk>();
    OpenWithClock();
    ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
    ASSERT_OK(store_->Backup("/backups"));
    OpenWithClock();
    const Lock later = LockOf(1);

    ASSERT_OK(Restore());
    clock_->Advance(elapsed);
    auto opened = Must(engine::Open(disk_, "/new", {.clock = clock_}));
    Backend& backend = *opened;
    Store restored = Must(Store::Wrap(std::move(opened)));
    Owner owner = Host(restored);
    const Loaded loaded = Must(owner.Load(Id(1)));
    if (elapsed > absl::ZeroDuration()) {
      EXPECT_GT(loaded.fence, later.fence());
    }
    // Even if the clock has stood still, and the fences are equal.
    struct Answer final : Completion {
      void Complete(absl::Status given, Reply&& /*reply*/) override {
        status.set_value(std::move(given));
      }
      std::promise<absl::Status> status;
    } answer;
    backend.Submit(command::Save{{owner_->id(), Id(1), loaded.fence}, {.state = "stale"}}, answer,
                   Caller::kBlocking);
    EXPECT_ERROR(answer.status.get_future().get(), Error::kLeaseExpired);
    Close();
  }
}

TEST_F(BackingUp, AStoreInMemoryTouchesNoFileButCanBeBackedUp) {
  const ScratchDirectory scratch;
  Store store = Must(Store::Open(scratch / "s", {.memory_budget = 64 << 10, .persistence = false}));
  Owner owner = Host(store);
  for (uint64_t n = 1; n <= 200; ++n) ASSERT_OK(Put(owner, n, {.state = std::string(2000, 'x')}));
  EXPECT_EQ(Must(store.Get(Id(1))).state.size(), 2000U);
  EXPECT_ERROR(Reader::Open(scratch / "s"), Error::kNotFound);
  EXPECT_EQ(Must(Must(Store::Open(scratch / "s", {.persistence = false})).Count()), 0U);

  ASSERT_OK(store.Backup(scratch / "b"));
  EXPECT_EQ(Must(ListBackups(scratch / "b")).size(), 1U);
  ASSERT_OK(dormouse::Restore(scratch / "b", scratch / "s"));
  EXPECT_EQ(Must(dormouse::Verify(scratch / "s")).instances, 200U);
}

}  // namespace

}  // namespace dormouse::test
