// What calls read: queries, snapshots and indexes, and what a store's size and past add to a call.

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/engine/store/fixture.h"

namespace dormouse::test {
namespace {

// Counts the bytes that calls read from table files. It leaves out the end of each, of which
// RocksDB reads up to 512 KiB on opening it.
class Meter final : public io::FileSystem {
 public:
  explicit Meter(std::shared_ptr<io::FileSystem> files) : files_(std::move(files)) {}

  uint64_t BytesReadBy(const std::function<void()>& work) {
    const uint64_t before = bytes_;
    work();
    return bytes_ - before;
  }

  absl::StatusOr<std::unique_ptr<io::File>> Open(const std::string& path,
                                                 io::OpenMode mode) override {
    DM_ASSIGN_OR_RETURN(auto file, files_->Open(path, mode));
    return std::make_unique<File>(std::move(file), path, bytes_);
  }
  absl::StatusOr<io::PathInfo> Stat(const std::string& path) override { return files_->Stat(path); }
  absl::StatusOr<std::vector<std::string>> List(const std::string& path) override {
    return files_->List(path);
  }
  absl::Status MakeDirectory(const std::string& path) override {
    return files_->MakeDirectory(path);
  }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return files_->Rename(from, to);
  }
  absl::Status Remove(const std::string& path) override { return files_->Remove(path); }
  absl::Status SyncDirectory(const std::string& path) override {
    return files_->SyncDirectory(path);
  }
  absl::StatusOr<std::unique_ptr<io::FileLock>> Lock(const std::string& path) override {
    return files_->Lock(path);
  }
  absl::StatusOr<std::optional<int64_t>> LockHolder(const std::string& path) override {
    return files_->LockHolder(path);
  }
  absl::StatusOr<uint64_t> FreeBytes(const std::string& path) override {
    return files_->FreeBytes(path);
  }

 private:
  class File final : public io::File {
   public:
    File(std::unique_ptr<io::File> file, std::string path, std::atomic<uint64_t>& bytes)
        : file_(std::move(file)), path_(std::move(path)), bytes_(bytes) {}

    absl::StatusOr<size_t> Read(uint64_t offset, std::span<char> buffer) override {
      const bool at_end = offset + buffer.size() >= Size().value_or(0);
      if (IsTableRead(Operation::kRead, path_) && !at_end) bytes_ += buffer.size();
      return file_->Read(offset, buffer);
    }
    absl::Status Write(uint64_t offset, std::string_view bytes) override {
      return file_->Write(offset, bytes);
    }
    absl::Status Pin() override { return file_->Pin(); }
    absl::StatusOr<bool> IsPinnedElsewhere() override { return file_->IsPinnedElsewhere(); }
    absl::Status Sync() override { return file_->Sync(); }
    absl::StatusOr<uint64_t> Size() override { return file_->Size(); }
    absl::Status Truncate(uint64_t size) override { return file_->Truncate(size); }
    absl::Status Allocate(uint64_t size) override { return file_->Allocate(size); }

   private:
    const std::unique_ptr<io::File> file_;
    const std::string path_;
    std::atomic<uint64_t>& bytes_;
  };

  const std::shared_ptr<io::FileSystem> files_;
  std::atomic<uint64_t> bytes_ = 0;
};

Changes Numbered(uint64_t number) {
  Changes changes = Overdue(number);
  changes.add_keys = {"key-" + std::to_string(number)};
  changes.properties = {{"n", static_cast<int64_t>(number)}, {"m", static_cast<int64_t>(number)}};
  return changes;
}

Filter Between(const std::string& property, int64_t from, int64_t until) {
  return {.properties = {{.name = property, .from = from, .until = until}}};
}

class Cost : public DiskFixture {
 protected:
  static constexpr uint64_t kMany = 8000;
  // A few blocks, with their indexes and filters. The least that kMany entries take is far more.
  static constexpr uint64_t kLittle = 96 << 10;

  Cost() { Open({.clock = clock_}); }

  // Opens the store afresh, so that nothing of it is in memory. Returns what that read.
  uint64_t OpenCold() {
    Close();
    meter_ = std::make_shared<Meter>(disk_);
    return Read([&] {
      store_.emplace(Must(OpenOn(meter_, {.clock = clock_})));
      owner_.emplace(Host(*store_));
    });
  }
  uint64_t Read(const std::function<void()>& work) { return meter_->BytesReadBy(work); }
  uint64_t ReadToCount(const Filter& filter, uint64_t expected) {
    OpenCold();
    return Read([&] { EXPECT_EQ(Must(store_->Count(filter)), expected); });
  }

 private:
  std::shared_ptr<Meter> meter_;
};

TEST_F(Cost, OpeningReadsNoTimersAndClaimsReadTheOldestFirst) {
  PutMany(*owner_, 1, kMany, Overdue);
  EXPECT_LT(OpenCold(), kLittle);
  std::vector<Loaded> batch;
  EXPECT_LT(Read([&] { batch = Must(owner_->Claim({.max = 3})); }), 2 * kLittle);
  ASSERT_EQ(batch.size(), 3U);
  for (uint64_t i = 0; i < batch.size(); ++i) EXPECT_EQ(batch[i].id, Id(i + 1));
}

TEST_F(Cost, AClaimOfOneTypeReadsNoneOfAnothersBacklog) {
  PutMany(*owner_, 1, kMany, Overdue);
  ASSERT_OK(Put(*owner_, kMany + 1, {.state = "s", .type = "u", .set_timers = {{"t", kStart}}}));
  OpenCold();
  Owner other = Must(store_->Register({.machine = "m", .types = {"u"}}));
  EXPECT_LT(Read([&] { EXPECT_EQ(Only(other.Claim({.max = 10})).type, "u"); }), kLittle);
}

TEST_F(Cost, TimersThatHaveGoneAreNotReadAgainAndAnOlderOneIsStillFound) {
  PutMany(*owner_, 1, kMany, Overdue);
  OpenCold();
  for (uint64_t fired = 0; fired < kMany;) {
    for (Loaded& woken : Must(owner_->Claim({.max = 500, .wait = kLongWait}))) {
      static_cast<void>(woken.lock.SaveAsync({.clear_timers = {"t"}, .unlock = true}));
      ++fired;
    }
  }
  OpenCold();
  EXPECT_LT(Read([&] { EXPECT_TRUE(Must(owner_->Claim()).empty()); }), kLittle);

  ASSERT_OK(LockOf(7).Save({.set_timers = {{"t", kStart - absl::Hours(2)}}, .unlock = true}));
  OpenCold();
  ASSERT_OK(Only(owner_->Claim({.max = 10})).lock.Save({.clear_timers = {"t"}, .unlock = true}));
  EXPECT_EQ(Read([&] { EXPECT_TRUE(Must(owner_->Claim()).empty()); }), 0U);
}

TEST_F(Cost, AnEmptyInboxOrAMissingKeyReadsNoneOfItsDeletedNeighbours) {
  ASSERT_GT(Id(1), Id(2));
  ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
  Changes fill;
  Changes empty{.ack = kMany};
  for (uint64_t number = 0; number < kMany; ++number) {
    fill.add_keys.push_back("key-" + Id(number).ToString());
    fill.send.push_back({.id = Id(1), .payload = "m"});
  }
  empty.free_keys = fill.add_keys;
  ASSERT_OK(LockOf(1).Save(fill));
  OpenCold();
  ASSERT_OK(LockOf(1).Save(empty));
  ASSERT_OK(Put(*owner_, 2, {.state = "s"}));
  OpenCold();
  EXPECT_LT(Read([&] { EXPECT_TRUE(Must(owner_->Load(Id(2))).messages.empty()); }), kLittle);
  EXPECT_LT(Read([&] { EXPECT_ERROR(owner_->LoadByKey("key-"), Error::kKeyNotFound); }), kLittle);
  EXPECT_LT(Read([&] { EXPECT_OK(LockOf(2).Save({.add_keys = {"key-"}})); }), kLittle);
}

TEST_F(Cost, CompletedInstancesThatAreKeptAddNothingToAClaimASaveOrStats) {
  Open({.settings = {.completion = CompletionAction::kKeep}, .clock = clock_});
  PutMany(*owner_, 1, kMany, [](uint64_t number) {
    Changes changes = Numbered(number);
    if (number < kMany) changes.status = ExecutionStatus::kClosed;
    return changes;
  });
  OpenCold();
  Loaded woken;
  EXPECT_LT(Read([&] { woken = Only(owner_->Claim({.max = 10})); }), kLittle);
  EXPECT_LT(Read([&] { EXPECT_OK(woken.lock.Save({.state = "next"})); }), kLittle);
  EXPECT_LT(Read([&] { EXPECT_EQ(Must(store_->Stats()).instances, kMany); }), kLittle);
}

TEST_F(Cost, AQueryByKeyOrByAnIndexedPropertyReadsLittle) {
  Open({.settings = {.indexed_properties = {{"n"}}}, .clock = clock_});
  PutMany(*owner_, 1, kMany, Numbered);
  EXPECT_LT(ReadToCount({.key = "key-77"}, 1), kLittle);
  EXPECT_LT(ReadToCount({.properties = {{.name = "n", .equals = 77.0}}}, 1), kLittle);
  EXPECT_LT(ReadToCount(Between("n", 500, 503), 3), kLittle);
  EXPECT_GT(ReadToCount(Between("m", 500, 503), 3), 4 * kLittle);

  Open({.settings = {.indexed_properties = {{"m"}}}, .clock = clock_});
  EXPECT_LT(ReadToCount(Between("m", 500, 503), 3), kLittle);
  EXPECT_GT(ReadToCount(Between("n", 500, 503), 3), 4 * kLittle);
  EXPECT_LT(OpenCold(), 2 * kLittle) << "the index is built once";
}

using Querying = DiskFixture;

TEST_F(Querying, ReadsNoStateMetadataOrMessage) {
  Open({.settings = {.indexed_properties = {{"n"}}}});
  PutMany(*owner_, 1, 50, [](uint64_t number) {
    Changes changes = Numbered(number);
    changes.state = "a blob";
    changes.metadata = {{"m", "a blob"}};
    changes.send = {{.id = Id(number), .payload = "a blob"}};
    return changes;
  });
  Open();
  std::set<std::string> forbidden;
  for (const auto& [path, contents] : ReadAll(*disk_)) {
    if (contents.find("a blob") != std::string::npos) forbidden.insert(path);
  }
  disk_->SetHook([forbidden](Operation operation, const std::string& path) {
    const bool fail = IsTableRead(operation, path) && forbidden.contains(path);
    return fail ? MakeError(Error::kIoError, "a blob was read") : absl::OkStatus();
  });
  for (const Filter& filter : {Filter{}, Filter{.type = "t"}, Filter{.due = {.until = kStart}},
                               Between("n", 0, 99), Between("m", 0, 99)}) {
    EXPECT_EQ(Must(store_->List(filter)).instances.size(), 50U);
    EXPECT_EQ(Must(store_->Count(filter)), 50U);
  }
  EXPECT_EQ(Must(store_->List({.key = "key-7"})).instances.at(0).message_count, 1U);
  EXPECT_ERROR(store_->Get(Id(7)), Error::kIoError, "a blob was read");
}

TEST_F(Querying, AsynchronouslyNeverReadsOnTheCallersThreadNorHoldsUpASave) {
  Open();
  PutMany(*owner_, 1, 500, Numbered);
  Open();
  Lock lock = LockOf(1);
  std::atomic<int> touches = 0;
  disk_->SetHook([&, caller = std::this_thread::get_id()](Operation, const std::string&) {
    touches += std::this_thread::get_id() == caller ? 1 : 0;
    return absl::OkStatus();
  });
  Snapshot snapshot = Must(store_->TakeSnapshotAsync().Wait());
  EXPECT_OK(snapshot.GetAsync(Id(2)).Wait());
  EXPECT_OK(snapshot.ListAsync({}, {.limit = 5}).Wait());
  EXPECT_OK(store_->DeadLettersAsync().Wait());
  EXPECT_OK(store_->ExplainAsync(Id(3)).Wait());
  EXPECT_OK(store_->StatsAsync().Wait());
  EXPECT_OK(store_->PurgeAsync({}).Wait());
  EXPECT_EQ(touches, 0);

  Open();
  disk_->SetHook(nullptr);
  lock = LockOf(1);
  Barrier read(*disk_, Operation::kRead, ".sst");
  Pending<uint64_t> count = store_->CountAsync(Between("m", 0, 999));
  ASSERT_TRUE(read.AwaitArrival());
  Commit save = lock.SaveAsync({.state = "meanwhile"});
  EXPECT_TRUE(Eventually([&] { return save.ready(); }));
  read.Open();
  EXPECT_EQ(Must(count.Wait()), 500U);
}

TEST_F(Querying, ASnapshotKeepsItsMomentThroughWriteBacks) {
  constexpr uint64_t kCount = 300;
  Open({.settings = {.indexed_properties = {{"n"}}}, .memory_budget = 256 << 10});
  for (uint64_t number = 1; number <= kCount; ++number) {
    ASSERT_OK(Put(*owner_, number, Numbered(number)));
  }
  Snapshot snapshot = Must(store_->TakeSnapshot());
  std::multiset<InstanceId> listed;
  Paging paging{.limit = 30};
  do {
    const Listing page = Must(snapshot.List(Between("n", 0, 999), paging));
    for (const Summary& summary : page.instances) {
      listed.insert(summary.id);
      // On the store itself, this would bring it round again.
      const Changes move{.state = std::string(2000, 'x'), .properties = {{"n", int64_t{998}}}};
      ASSERT_OK(LockOf(summary.id.low).Save(move));
    }
    paging.cursor = page.cursor;
  } while (!paging.cursor.empty());
  EXPECT_EQ(listed.size(), kCount);
  EXPECT_EQ(std::set(listed.begin(), listed.end()).size(), kCount);

  ASSERT_OK(store_->Control(Action::kDelete, Id(1)));
  EXPECT_EQ(Must(snapshot.Get(Id(1))).state, "s");
  EXPECT_EQ(Must(store_->Count(Between("n", 998, 999))), kCount - 1);
}

TEST_F(Querying, ASnapshotCanBeMovedAndOutlivesItsQueriesAndItsStore) {
  Open();
  Snapshot empty = Must(store_->TakeSnapshot());
  ASSERT_OK(Put(*owner_, 1, {.state = "s"}));
  std::optional<Snapshot> from = Must(store_->TakeSnapshot());
  Pending<uint64_t> asked_before = empty.CountAsync();
  empty = std::move(*from);
  EXPECT_ERROR(from->Count(), Error::kInvalid);
  from.reset();
  EXPECT_EQ(Must(asked_before.Wait()), 0U);
  EXPECT_EQ(Must(empty.Count()), 1U);
  Close();
  EXPECT_ERROR(empty.Count(), Error::kClosed);
}

TEST_F(Querying, IsRightWhereverThePowerIsCutWhileIndexesChange) {
  constexpr uint64_t kCount = 1500;
  Open({.settings = {.indexed_properties = {{"n"}}}});
  PutMany(*owner_, 1, kCount, Numbered);
  Close();
  std::mutex mutex;
  std::vector<std::shared_ptr<SimulatedDisk>> cuts;
  disk_->SetHook([&](Operation operation, const std::string& path) {
    if (operation == Operation::kRename ||
        (operation == Operation::kSync && path.ends_with(".log"))) {
      const std::lock_guard lock(mutex);
      cuts.push_back(disk_->AfterPowerCut(cuts.size()));
    }
    return absl::OkStatus();
  });
  Open({.settings = {.indexed_properties = {{"m"}}}, .memory_budget = 256 << 10});
  Close();
  disk_->SetHook(nullptr);

  ASSERT_GT(cuts.size(), 4U);
  for (size_t cut = 0; cut < cuts.size(); cut += 1 + cuts.size() / 16) {
    SCOPED_TRACE(cut);
    disk_ = cuts[cut];
    Open();
    // What a half-built or half-dropped index has of this one is now out of date.
    ASSERT_OK(LockOf(5).Save({.properties = {{"n", int64_t{1400}}, {"m", int64_t{1400}}}}));
    for (int opening = 0; opening < 2; ++opening) {
      for (const char* name : {"n", "m"}) {
        EXPECT_EQ(Must(store_->Count(Between(name, 0, 9999))), kCount) << name;
        EXPECT_EQ(Must(store_->Count(Between(name, 1, 11))), 9U) << name;
      }
      if (opening == 0) Open({.settings = {.indexed_properties = {{"n", "m"}}}});
    }
  }
}

}  // namespace
}  // namespace dormouse::test
