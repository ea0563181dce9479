#include "engine/store/directory.h"

#include <future>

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

TEST_F(Upkeep, AnOpeningWaitsForAGuestAndForNobodyElse) {
  const ScratchDirectory scratch;
  const std::string path = scratch / "s";
  EXPECT_ERROR(Store::Open(path, {.guest = true}), Error::kNotFound);
  Store host = Must(Store::Open(path));
  EXPECT_EQ(Must(OpenInProcess(path)), getpid());
  EXPECT_ERROR(Store::Open(path, {.guest = true}), Error::kInUse);
  EXPECT_ERROR(Store::Open(path, {.busy_timeout = absl::InfiniteDuration()}), Error::kInUse);
  ASSERT_OK(host.Close());
  EXPECT_EQ(Must(OpenInProcess(path)), std::nullopt);

  Store guest = Must(Store::Open(path, {.guest = true}));
  EXPECT_ERROR(Store::Open(path, {.busy_timeout = absl::Milliseconds(20)}), Error::kInUse);
  auto opening = std::async(std::launch::async, [&] { return Store::Open(path).status(); });
  EXPECT_EQ(opening.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  ASSERT_OK(guest.Close());
  EXPECT_OK(opening.get());
}

TEST_F(Upkeep, APageEndsOnceItHasExaminedEnoughAndTheNextGoesOn) {
  OpenWithClock();
  for (uint64_t n = 1; n <= 10; ++n) {
    ASSERT_OK(Put(*owner_, n, {.state = "s", .properties = {{"last", n == 10}}}));
  }
  const Filter filter{.properties = {{.name = "last", .equals = true}}};
  std::vector<size_t> sizes;
  Paging paging{.max_examined = 3};
  do {
    const Listing page = Must(store_->List(filter, paging));
    sizes.push_back(page.instances.size());
    paging.cursor = page.cursor;
  } while (!paging.cursor.empty());
  EXPECT_THAT(sizes, testing::UnorderedElementsAre(0, 0, 0, 1));
}

TEST_F(Upkeep, AFilterByTypeTakesItsHashToo) {
  OpenWithClock();
  for (const std::string& type :
       {std::string("order"), HashedName("order").ToString(), HashedName("other").ToString()}) {
    ASSERT_OK(Must(owner_->Create(InstanceId::Random(), type)).lock.Release());
  }
  EXPECT_EQ(Must(store_->Count({.type = "order"})), 2U);
  EXPECT_EQ(Must(store_->List({.type = "order"})).instances.size(), 2U);
  EXPECT_EQ(Must(store_->Purge({.type = "order"})).instances, 2U);
}

TEST_F(Upkeep, DestroyRemovesOnlyAStoresOwnFiles) {
  OpenWithClock();
  PutEverything();
  Crash();
  const auto whole = disk_->AfterProcessDeath();
  EXPECT_ERROR(engine::DestroyStore(*disk_, "/"), Error::kInvalid);
  EXPECT_ERROR(engine::DestroyStore(*disk_, "/store/db"), Error::kInvalid);
  ASSERT_OK(disk_->Open("/store/socket", io::OpenMode::kCreate));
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
