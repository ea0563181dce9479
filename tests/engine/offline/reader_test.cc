#include <atomic>
#include <set>
#include <thread>

#include "tests/engine/offline/fixture.h"

namespace dormouse::test {
namespace {

using testing::IsEmpty;

using Reading = OfflineFixture;

TEST_F(Reading, GivesTheSameBesideAWriterAfterACrashAndAfterAClose) {
  OpenWithClock();
  PutEverything();
  const std::vector<std::string> live = Dump();
  EXPECT_EQ(live.size(), 5 + 4 + 1 + 2U);
  EXPECT_EQ(Read()->info().open_in_process, getpid());
  EXPECT_EQ(json::ToJson(static_cast<Instance>(Must(Read()->Get(Id(1))))),
            json::ToJson(Must(store_->Get(Id(1)))));
  EXPECT_EQ(json::ToJson(Read()->info().kinds), json::ToJson(Must(store_->Stats()).kinds));
  EXPECT_EQ(Must(Read()->Get(Id(3))).messages.back().payload, "129");

  Crash();
  const Files crashed = ReadAll(*disk_);
  EXPECT_EQ(Dump(), live);
  EXPECT_TRUE(Read()->info().crashed);
  EXPECT_EQ(ReadAll(*disk_), crashed);

  OpenWithClock();
  Close();
  EXPECT_EQ(Dump(), live);
  EXPECT_FALSE(Read()->info().crashed);
  EXPECT_ERROR(Read()->Get(Id(6)), Error::kNotFound);
}

TEST_F(Reading, LocksAreHeldBesideTheirProcessAndLostWithoutIt) {
  OpenWithClock();
  Lock lock = std::move(Must(owner_->Create(Id(1), "t")).lock);
  ASSERT_OK(lock.Save({.state = "s"}));
  EXPECT_EQ(Must(Read()->Get(Id(1))).locked_by, "m");
  EXPECT_EQ(Must(Read()->Get(Id(1))).holder, owner_->id());
  EXPECT_EQ(Read()->info().locked, 1U);

  Crash();
  clock_->Advance(absl::Hours(1));
  const auto reader = Read();
  EXPECT_EQ(Must(reader->Get(Id(1))).lost, kStart);
  EXPECT_EQ(Must(reader->Count({.locked = true})), 0U);
  EXPECT_TRUE(Must(reader->Explain(Id(1))).runnable);
  EXPECT_EQ(reader->info().owners.at(0).state, OwnerState::kDied);
}

TEST_F(Reading, AScanEndsItsPagesByCountAndByBytes) {
  OpenWithClock();
  PutMany(*owner_, 1, 6,
          [](uint64_t /*number*/) { return Changes{.state = std::string(1 << 20, 'x')}; });
  const auto reader = Read();
  const auto records = Must(reader->Scan({}, 100, Reader::With::kRecord));
  ASSERT_EQ(records.size(), 6U);
  EXPECT_TRUE(records[0].state.empty());
  EXPECT_EQ(Must(reader->Scan({}, 100, Reader::With::kBlobs)).size(), 4U);
  const auto page = Must(reader->Scan(records[3].id, 2, Reader::With::kBlobs));
  ASSERT_EQ(page.size(), 2U);
  EXPECT_EQ(page[0].id, records[3].id);
  EXPECT_EQ(page[1].state.size(), 1U << 20);
}

// The writer goes round its journal many times between the reader's pinning and its reading.
TEST_F(Reading, APinnedJournalIsNotReused) {
  OpenWithClock({.memory_budget = 1 << 20});
  const std::string filler(20'000, 'x');
  ASSERT_OK(Put(*owner_, 1, {.state = "0"}));
  Lock lock = LockOf(1);
  for (int i = 0; i < 40; ++i) ASSERT_OK(lock.Save({.state = filler}));
  ASSERT_OK(lock.Save({.state = filler, .metadata = {{"before", "reading"}}}));
  disk_->SetHook([&, reader = std::this_thread::get_id(), done = std::make_shared<bool>()](
                     Operation operation, const std::string& path) {
    const bool pinned_all = std::this_thread::get_id() == reader && operation == Operation::kRead &&
                            path.ends_with(".log");
    if (pinned_all && !std::exchange(*done, true)) {
      for (int i = 0; i < 400; ++i) EXPECT_OK(lock.Save({.state = filler}));
    }
    return absl::OkStatus();
  });
  EXPECT_EQ(Must(Read()->Get(Id(1))).metadata.size(), 1U);
  disk_->SetHook(nullptr);
}

TEST_F(Reading, BesideABusyWriterEachMomentIsWholeAndUpToDate) {
  const ScratchDirectory scratch;
  Store store = Must(Store::Open(scratch / "s", {.memory_budget = 256 << 10}));
  std::atomic<int64_t> acknowledged = 0;
  std::jthread writer([&](const std::stop_token& stop) {
    Owner owner = Host(store);
    for (int64_t n = 1; !stop.stop_requested(); ++n) {
      Loaded loaded = Must(owner.LoadOrCreate(std::to_string(n % 50), {Id(1 + n % 50), "t"}));
      ASSERT_OK(loaded.lock.Save(
          {.state = std::string(4000, 'x'), .properties = {{"n", n}}, .unlock = true}));
      acknowledged = n;
    }
  });
  ASSERT_TRUE(Eventually([&] { return acknowledged > 50; }));
  for (int round = 0; round < 40; ++round) {
    const int64_t before = acknowledged;
    const auto capture = Must(offline::CaptureStore(io::PosixFileSystem(), scratch / "s", *clock_));
    EXPECT_THAT(Must(offline::Verify(*capture)).faults, IsEmpty());
    std::set<int64_t> seen;
    for (const WholeInstance& instance :
         Must(Must(offline::ReaderOf(capture))->Scan({}, 100, Reader::With::kRecord))) {
      seen.insert(std::get<int64_t>(instance.properties.at("n")));
    }
    EXPECT_GE(*seen.rbegin(), before);
    EXPECT_EQ(*seen.rbegin() - *seen.begin(), 49);
  }
}

}  // namespace

}  // namespace dormouse::test
