#include "engine/store/directory.h"
#include "tests/engine/offline/fixture.h"

namespace dormouse::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

using Upkeep = OfflineFixture;

TEST_F(Upkeep, AStoreInUseNamesItsProcess) {
  const ScratchDirectory scratch;
  const Store store = Must(Store::Open(scratch / "s"));
  const std::string process = "in use by process " + std::to_string(getpid());
  EXPECT_ERROR(Store::Open(scratch / "s"), Error::kInUse, process);
  EXPECT_ERROR(Compact(scratch / "s"), Error::kInUse, process);
  EXPECT_ERROR(Destroy(scratch / "s"), Error::kInUse, process);
  EXPECT_EQ(Must(Reader::Open(scratch / "s"))->info().open_in_process, getpid());
}

TEST_F(Upkeep, DestroyRemovesOnlyAStoresOwnFiles) {
  OpenWithClock();
  PutEverything();
  Crash();
  const auto whole = disk_->AfterProcessDeath();
  EXPECT_ERROR(engine::DestroyStore(*disk_, "/"), Error::kInvalid);
  EXPECT_ERROR(engine::DestroyStore(*disk_, "/store/db"), Error::kInvalid);
  EXPECT_THAT(Must(engine::DestroyStore(*disk_, kStorePath)), IsEmpty());
  EXPECT_ERROR(engine::DestroyStore(*disk_, kStorePath), Error::kNotFound);

  disk_ = whole;
  const Files others{{"/store/db/notes.log", "a"}, {"/store/notes", "b"}};
  for (const auto& [path, text] : others)
    ASSERT_OK(Must(disk_->Open(path, io::OpenMode::kCreate))->Write(0, text));
  ASSERT_OK(disk_->Remove("/store/FORMAT"));
  EXPECT_THAT(Must(engine::DestroyStore(*disk_, kStorePath)),
              ElementsAre("/store/db/notes.log", "/store/notes"));
  EXPECT_EQ(ReadAll(*disk_), others);
}

TEST_F(Upkeep, CompactGivesBackWhatWasDeletedAndChangesNothing) {
  OpenWithClock();
  PutEverything();
  ASSERT_OK(Put(*owner_, 9, {.state = std::string(2 << 20, 'x')}));
  OpenWithClock();
  ASSERT_OK(store_->Control(Action::kDelete, Id(9)));
  Crash();
  const std::vector<std::string> before = Dump();
  EXPECT_GT(io::BytesIn(*disk_, "/store/db"), 2U << 20);
  ASSERT_OK(offline::Compact(disk_, kStorePath));
  EXPECT_LT(io::BytesIn(*disk_, "/store/db"), 256U << 10);
  EXPECT_EQ(Dump(), before);
  EXPECT_THAT(Faults(), IsEmpty());
}

}  // namespace

}  // namespace dormouse::test
