// A disk with no room, real and simulated.

#include <algorithm>
#include <memory>
#include <optional>
#include <random>
#include <string>

#include "tests/engine/durability/inspect.h"
#include "tests/engine/durability/small_tmpfs.h"
#include "tests/engine/store/fixture.h"

namespace dormouse::test {
namespace {

class FullDisk : public ::testing::TestWithParam<std::string> {
 protected:
  static constexpr uint64_t kCapacity = 24 << 20;

  void SetUp() override {
    if (GetParam() == "Simulated") {
      const auto disk = std::make_shared<SimulatedDisk>();
      disk->SetCapacity(kCapacity);
      files_ = disk;
      return;
    }
    tmpfs_.emplace(kCapacity);
    if (!tmpfs_->refusal().empty()) GTEST_SKIP() << "cannot mount a tmpfs: " << tmpfs_->refusal();
    files_ = io::PosixFileSystem();
    root_ = tmpfs_->path();
  }

  std::string path() const { return root_ + kStorePath; }
  void Open(const Options& options = kKeep) {
    store_.emplace(Must(Store::Wrap(Must(engine::Open(files_, path(), options)))));
    owner_.emplace(Host(*store_));
  }

  // Another program takes every byte that is free.
  void Hog() {
    const auto file = Must(files_->Open(root_ + "/hog", io::OpenMode::kCreate));
    const std::string bytes(64 << 10, 'h');
    absl::Status status;
    for (uint64_t end = 0; (status = file->Write(end, bytes)).ok();) end += bytes.size();
    EXPECT_ERROR(status, Error::kNoSpace);
  }
  void Unhog() { Must(files_->Remove(root_ + "/hog")); }

  // It does not compress.
  static std::string Noise(uint64_t number) {
    std::string noise(50'000, 0);
    std::ranges::generate(noise, std::independent_bits_engine<std::mt19937, 7, uint64_t>(number));
    return noise;
  }
  static Changes Finished(uint64_t number) {
    return {.state = Noise(number), .status = ExecutionStatus::kClosed};
  }

  // The instances that a closed store has, once it has been verified.
  std::vector<WholeInstance> CloseAndRead() {
    EXPECT_OK(store_->Close());
    return Must(ReadVerified(files_, path(), *Clock::System())).instances;
  }

  static inline const Options kKeep{.settings = {.completion = CompletionAction::kKeep}};
  std::optional<SmallTmpfs> tmpfs_;
  std::shared_ptr<io::FileSystem> files_;
  std::string root_;
  std::optional<Store> store_;
  std::optional<Owner> owner_;
};

INSTANTIATE_TEST_SUITE_P(Disk, FullDisk, ::testing::Values("Simulated", "Tmpfs"),
                         [](const auto& test) { return test.param; });

TEST_P(FullDisk, RefusesSavesServesTheRestAndResumesWhenOthersMakeRoom) {
  Open({});
  PutMany(*owner_, 1, 5, [](uint64_t number) { return Changes{.state = Noise(number)}; });
  Lock lock = Must(owner_->Load(Id(1))).lock;
  Hog();
  ASSERT_TRUE(Eventually([&] { return Must(store_->Stats()).disk_full; }));

  EXPECT_ERROR(lock.Save({.state = "refused"}), Error::kNoSpace);
  EXPECT_ERROR(owner_->Create(Id(6), "t"), Error::kNoSpace);
  EXPECT_ERROR(store_->Post({.id = Id(1)}), Error::kNoSpace);
  EXPECT_TRUE(Must(store_->Get(Id(1))).state == Noise(1));
  EXPECT_EQ(Must(store_->Count()), 5U);
  EXPECT_OK(owner_->Renew());
  EXPECT_OK(store_->Control(Action::kDelete, Id(2)));
  EXPECT_OK(Must(owner_->Load(Id(3))).lock.Save({.status = ExecutionStatus::kClosed}));
  EXPECT_OK(store_->Control(Action::kTerminate, Id(4)));
  EXPECT_EQ(Must(store_->Purge({})).instances, 1U);

  Unhog();
  EXPECT_TRUE(Eventually([&] { return lock.Save({.state = "resumed"}).ok(); }));
  const Stats stats = Must(store_->Stats());
  EXPECT_FALSE(stats.disk_full);
  EXPECT_EQ(stats.recoveries, 0U);
  EXPECT_EQ(CloseAndRead().size(), 2U);
  Open();
  EXPECT_EQ(Must(store_->Get(Id(1))).state, "resumed");
}

TEST_P(FullDisk, ThatTheStoreItselfFilledIsFreedByAPurge) {
  Open();
  // Saves resume a few times, as write-back frees the journal. The rest of the test holds whether
  // or not this refusal is the last.
  uint64_t saved = 0;
  ASSERT_TRUE(Eventually([&] {
    absl::Status status;
    while ((status = Put(*owner_, saved + 1, Finished(saved + 1))).ok()) ++saved;
    EXPECT_ERROR(status, Error::kNoSpace);
    return saved * Noise(0).size() > kCapacity / 3;
  })) << saved;
  for (uint64_t number = 1; number <= saved; ++number) {
    ASSERT_TRUE(Must(store_->Get(Id(number))).state == Noise(number)) << number;
  }

  EXPECT_EQ(Must(store_->Purge({.uninitialized = false})).instances, saved);
  // Together these are more than the disk holds, so the space must come back each time.
  const uint64_t each_round = kCapacity / 4 / Noise(0).size();
  for (int round = 0; round < 5; ++round) {
    ASSERT_EQ(Must(store_->Purge({.uninitialized = false})).instances, round == 0 ? 0 : each_round);
    for (const uint64_t last = saved + each_round; saved < last;) {
      ++saved;
      ASSERT_TRUE(Eventually([&] { return Put(*owner_, saved, Finished(saved)).ok(); })) << round;
    }
  }
  EXPECT_EQ(Must(store_->Stats()).recoveries, 0U);
  EXPECT_EQ(CloseAndRead().size(), each_round);
}

TEST_P(FullDisk, AStoreThatDiedOnItCanBeReadReopenedAndPurged) {
  constexpr uint64_t kSaved = 30;
  {
    const auto elsewhere = std::make_shared<SimulatedDisk>();
    Store store = Must(OpenOn(elsewhere, kKeep));
    Owner owner = Host(store);
    PutMany(owner, 1, kSaved, Finished);
    CopyTree(*elsewhere->AfterProcessDeath(), kStorePath, *files_, path());
  }
  Hog();
  ASSERT_EQ(Must(files_->FreeBytes(path())), 0U);
  EXPECT_EQ(Must(ReadVerified(files_, path(), *Clock::System())).instances.size(), kSaved);

  Open();
  EXPECT_TRUE(Must(store_->Get(Id(kSaved))).state == Noise(kSaved));
  EXPECT_ERROR(Put(*owner_, kSaved + 1, {.state = "s"}), Error::kNoSpace);
  EXPECT_EQ(Must(store_->Purge({})).instances, kSaved);
  Unhog();
  EXPECT_TRUE(Eventually([&] { return Put(*owner_, kSaved + 1, {.state = "s"}).ok(); }));
  EXPECT_EQ(CloseAndRead().size(), 1U);
}

}  // namespace
}  // namespace dormouse::test
