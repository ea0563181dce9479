#include "tests/support/faults/simulated_disk.h"

#include <atomic>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_join.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

using io::OpenMode;
using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

constexpr size_t kSector = 512;
constexpr uint64_t kKeepAll = 0;
constexpr uint64_t kDropAll = 1;

std::string Contents(const std::shared_ptr<SimulatedDisk>& disk, const std::string& path = "/f") {
  return Must(io::ReadWholeFile(*disk, path));
}

// A letter for each sector: the one that fills it, '0' for zeros or '?' for a mixture.
std::string Sectors(const std::string& contents) {
  std::string letters;
  for (size_t offset = 0; offset < contents.size(); offset += kSector) {
    const std::string sector = contents.substr(offset, kSector);
    const char letter = sector[0] == '\0' ? '0' : sector[0];
    letters += sector.find_first_not_of(sector[0]) == std::string::npos ? letter : '?';
  }
  return letters;
}

class SimulatedDiskTest : public ::testing::Test {
 protected:
  SimulatedDiskTest() { EXPECT_OK(disk_->SyncDirectory("/")); }

  void WriteSynced(const std::string& contents) {
    EXPECT_OK(file_->Write(0, contents));
    EXPECT_OK(file_->Sync());
  }

  // All that `describe` sees across many power cuts.
  template <class Describe>
  std::set<std::string> Outcomes(Describe describe) {
    std::set<std::string> outcomes;
    for (uint64_t seed = 0; seed < 1000; ++seed) {
      outcomes.insert(describe(disk_->AfterPowerCut(seed)));
    }
    return outcomes;
  }

  std::set<std::string> SectorOutcomes() {
    return Outcomes([](const auto& after) { return Sectors(Contents(after)); });
  }

  std::set<std::string> NameOutcomes(const std::vector<std::string>& paths) {
    return Outcomes([&](const auto& after) {
      std::vector<std::string> present;
      for (const std::string& path : paths) {
        if (after->Stat(path).ok()) present.push_back(path);
      }
      return absl::StrJoin(present, " ");
    });
  }

  const std::shared_ptr<SimulatedDisk> disk_ = std::make_shared<SimulatedDisk>();
  std::unique_ptr<io::File> file_ = Must(disk_->Open("/f", OpenMode::kCreate));
};

TEST_F(SimulatedDiskTest, EachOverwrittenSectorHasItsOwnFate) {
  WriteSynced(std::string(3 * kSector, 'a'));
  ASSERT_OK(file_->Write(kSector, std::string(2 * kSector, 'b')));
  EXPECT_THAT(SectorOutcomes(),
              UnorderedElementsAre("aaa", "aab", "aa?", "aba", "abb", "ab?", "a?a", "a?b", "a??"));
  EXPECT_EQ(Sectors(Contents(disk_)), "abb");
  EXPECT_EQ(Contents(disk_->AfterPowerCut(7)), Contents(disk_->AfterPowerCut(7)));
}

TEST_F(SimulatedDiskTest, SizeIsKeptOrNotWhateverTheSectorsDo) {
  WriteSynced(std::string(kSector, 'a'));
  ASSERT_OK(file_->Write(kSector, std::string(kSector, 'b')));
  EXPECT_THAT(SectorOutcomes(), UnorderedElementsAre("a", "ab", "a0", "a?"));
  ASSERT_OK(file_->Sync());
  ASSERT_OK(file_->Truncate(kSector));
  EXPECT_THAT(SectorOutcomes(), UnorderedElementsAre("a", "ab"));
}

TEST_F(SimulatedDiskTest, AppendSparesSyncedBytesButOverwriteDoesNot) {
  const auto start = [](const auto& after) { return Contents(after).substr(0, 6); };
  WriteSynced("synced");
  ASSERT_OK(file_->Write(6, " and more"));
  EXPECT_THAT(Outcomes(start), ElementsAre("synced"));
  EXPECT_GT(Outcomes([](const auto& after) { return Contents(after); }).size(), 3);
  ASSERT_OK(file_->Write(5, "d"));
  EXPECT_GT(Outcomes(start).size(), 1);
}

TEST_F(SimulatedDiskTest, ExtremeSeedsLeaveTheLatestAndTheSyncedContents) {
  for (const uint64_t seed : Seeds(10)) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    WriteSynced("start");
    std::string synced = Contents(disk_);
    for (int step = 0; step < 200; ++step) {
      const uint64_t choice = random() % 8;
      const uint64_t offset = random() % 3000;
      const std::string bytes(random() % 1000, static_cast<char>('a' + step % 26));
      if (choice == 0) synced = Contents(disk_);
      ASSERT_OK(choice == 0   ? file_->Sync()
                : choice == 1 ? file_->Truncate(offset)
                : choice == 2 ? file_->Allocate(offset)
                              : file_->Write(offset, bytes));
      ASSERT_EQ(Contents(disk_->AfterPowerCut(kKeepAll)), Contents(disk_));
      ASSERT_EQ(disk_->AfterPowerCut(kKeepAll)->used_bytes(), disk_->used_bytes());
      ASSERT_EQ(Contents(disk_->AfterPowerCut(kDropAll)), synced);
    }
  }
}

TEST_F(SimulatedDiskTest, DirectoryChangesLandInOrder) {
  ASSERT_OK(Must(disk_->Open("/a", OpenMode::kCreate))->Sync());
  ASSERT_OK(disk_->Rename("/a", "/b"));
  ASSERT_OK(disk_->Remove("/f"));
  EXPECT_THAT(NameOutcomes({"a", "b", "f"}), UnorderedElementsAre("f", "a f", "b f", "b"));
  ASSERT_OK(disk_->SyncDirectory("/"));
  EXPECT_THAT(NameOutcomes({"a", "b", "f"}), ElementsAre("b"));
}

TEST_F(SimulatedDiskTest, DirectoryNeedsItsParentSynced) {
  ASSERT_OK(disk_->MakeDirectory("/d"));
  ASSERT_OK(io::ReplaceFile(*disk_, "/d", "x", "contents"));
  EXPECT_THAT(NameOutcomes({"d", "d/x"}), UnorderedElementsAre("", "d d/x"));
}

TEST_F(SimulatedDiskTest, RenameBetweenDirectoriesIsAtomic) {
  ASSERT_OK(disk_->MakeDirectory("/d"));
  ASSERT_OK(disk_->SyncDirectory("/"));
  ASSERT_OK(disk_->Rename("/f", "/d/f"));
  EXPECT_THAT(NameOutcomes({"f", "d/f"}), UnorderedElementsAre("f", "d/f"));
  ASSERT_OK(disk_->SyncDirectory("/d"));
  EXPECT_THAT(NameOutcomes({"f", "d/f"}), ElementsAre("d/f"));
}

TEST_F(SimulatedDiskTest, ReplaceFileIsAtomicAtEveryStep) {
  const auto contents = [](const auto& after) { return Contents(after); };
  WriteSynced("old");
  std::set<std::string> seen;
  disk_->SetHook([&](Operation, const std::string&) {
    seen.merge(Outcomes(contents));
    return absl::OkStatus();
  });
  ASSERT_OK(io::ReplaceFile(*disk_, "/", "f", "new"));
  EXPECT_THAT(seen, UnorderedElementsAre("old", "new"));
  EXPECT_THAT(Outcomes(contents), ElementsAre("new"));
}

TEST_F(SimulatedDiskTest, ProcessDeathKeepsWritesUnsyncedAndDropsLocks) {
  WriteSynced("old");
  ASSERT_OK(file_->Write(0, "new"));
  const auto lock = Must(disk_->Lock("/"));
  const auto after = disk_->AfterProcessDeath();
  ASSERT_OK(file_->Write(0, "odd"));
  EXPECT_OK(after->Lock("/"));
  EXPECT_OK(disk_->AfterPowerCut(kKeepAll)->Lock("/"));
  EXPECT_EQ(Contents(after), "new");
  EXPECT_EQ(Contents(after->AfterPowerCut(kDropAll)), "old");
  ASSERT_OK(Must(after->Open("/f", OpenMode::kWrite))->Sync());
  EXPECT_EQ(Contents(after->AfterPowerCut(kDropAll)), "new");
}

TEST_F(SimulatedDiskTest, FailedSyncMarksSectorsClean) {
  WriteSynced(std::string(2 * kSector, 'a'));
  ASSERT_OK(file_->Write(0, std::string(2 * kSector, 'b')));
  disk_->SetHook(
      [](Operation, const std::string& path) { return MakeError(Error::kIoError, path); });
  EXPECT_ERROR(file_->Sync(), Error::kIoError, "/f");
  EXPECT_ERROR(file_->Truncate(0), Error::kIoError, "/f");
  disk_->SetHook(nullptr);
  ASSERT_OK(file_->Sync());
  EXPECT_EQ(Sectors(Contents(disk_->AfterProcessDeath())), "bb");
  EXPECT_THAT(SectorOutcomes(), ElementsAre("aa"));
  WriteSynced("b");
  EXPECT_THAT(SectorOutcomes(), ElementsAre("ba"));
}

TEST_F(SimulatedDiskTest, FullDiskRefusesOnlyNewSpace) {
  disk_->SetCapacity(4 * kSector);
  ASSERT_OK(file_->Allocate(3 * kSector));
  EXPECT_EQ(Must(disk_->FreeBytes("/")), kSector);
  EXPECT_ERROR(file_->Allocate(5 * kSector), Error::kNoSpace, "/f");
  EXPECT_ERROR(file_->Write(3 * kSector, std::string(2 * kSector, 'a')), Error::kNoSpace, "/f");
  EXPECT_EQ(Must(disk_->FreeBytes("/")), 0);
  EXPECT_OK(file_->Write(0, std::string(kSector, 'b')));
  EXPECT_OK(file_->Truncate(5 * kSector));
  EXPECT_ERROR(file_->Write(4 * kSector, "in a hole"), Error::kNoSpace);
  EXPECT_EQ(Sectors(Contents(disk_)), "b00a0");
  EXPECT_EQ(Must(disk_->AfterProcessDeath()->FreeBytes("/")), 0);

  ASSERT_OK(disk_->Remove("/f"));
  EXPECT_EQ(disk_->used_bytes(), 4 * kSector);
  file_.reset();
  EXPECT_EQ(disk_->used_bytes(), 0);
}

TEST_F(SimulatedDiskTest, PowerCutBesideAWriterKeepsWhatItSynced) {
  std::atomic<size_t> synced = 0;
  constexpr size_t kTotal = 20'000;
  const std::jthread writer([&] {
    for (size_t offset = 0; offset < kTotal; offset += 10) {
      EXPECT_OK(file_->Write(offset, std::string(10, 'a')));
      EXPECT_OK(file_->Sync());
      synced = offset + 10;
    }
  });
  for (size_t seed = 0, expected = 0; expected < kTotal; ++seed) {
    expected = synced;
    ASSERT_EQ(Contents(disk_->AfterPowerCut(seed)).substr(0, expected), std::string(expected, 'a'));
  }
}

}  // namespace
}  // namespace dormouse::test
