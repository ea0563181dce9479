#include "format/keys.h"
#include "tests/engine/offline/fixture.h"

namespace dormouse::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Repairing : public OfflineFixture {
 protected:
  static std::string StateOf(uint64_t number) {
    return "<state " + std::to_string(number) + ">" + std::string(500, 'x');
  }
  void PutOrders(uint64_t first, uint64_t last) {
    for (uint64_t n = first; n <= last; ++n) {
      ASSERT_OK(Put(*owner_, n,
                    {.state = StateOf(n),
                     .add_keys = {std::to_string(n)},
                     .bookmarks = {{"<mark " + std::to_string(n) + ">"}}}));
    }
  }

  // Also checks that each instance is either as it was, or listed and not running.
  Salvage Repair(const std::vector<Entry>& before) {
    const Files damaged = ReadAll(*disk_);
    const Salvage salvage =
        Must(offline::Repair(disk_, kStorePath, "/new", *clock_, [&](const Loss& loss) {
          loss.id ? void(lost_[*loss.id] = loss.what) : notes_.push_back(loss.what);
        }));
    EXPECT_EQ(ReadAll(*disk_), damaged);
    EXPECT_THAT(Faults("/new"), IsEmpty());
    const auto reader = Read("/new");
    for (const Entry& entry : before) {
      const auto* instance = std::get_if<WholeInstance>(&entry);
      if (instance == nullptr) continue;
      const auto found = reader->Get(instance->id);
      if (lost_.contains(instance->id)) {
        EXPECT_TRUE(!found.ok() || found->suspended || IsCompleted(found->status));
      } else {
        EXPECT_EQ(json::ToJson(Must(found)), json::ToJson(*instance));
      }
    }
    return salvage;
  }

  std::map<InstanceId, std::string> lost_;
  std::vector<std::string> notes_;
};

TEST_F(Repairing, AWholeStoreLosesNothing) {
  OpenWithClock();
  PutEverything();
  EXPECT_ERROR(offline::Repair(disk_, kStorePath, "/new", *clock_, {}), Error::kInUse);
  Crash();
  EXPECT_EQ(Repair(Entries()).losses, 0U);
  EXPECT_EQ(Dump("/new"), Dump());
}

TEST_F(Repairing, ADamagedBlockOfStatesLosesOnlyThose) {
  OpenWithClock();
  PutOrders(1, 100);
  Close();
  const auto before = Entries();
  Damage(".sst", "<state 50>");
  EXPECT_EQ(Repair(before).instances, 100U);
  EXPECT_THAT(lost_[Id(50)], HasSubstr("its state"));
  EXPECT_LT(lost_.size(), 10U);
  EXPECT_THAT(Must(Read("/new")->Get(Id(50))).keys, ElementsAre("50"));
}

TEST_F(Repairing, ADamagedBlockOfRecordsLosesOnlyThoseAndKeepsTheirStates) {
  OpenWithClock();
  PutOrders(1, 100);
  Close();
  const auto before = Entries();
  Damage(".sst", "<mark 50>");
  EXPECT_EQ(Repair(before).instances, 100U);
  EXPECT_THAT(lost_[Id(50)], HasSubstr("its record"));
  EXPECT_LT(lost_.size(), 25U);
  EXPECT_THAT(notes_, IsEmpty());
  const WholeInstance saved = Must(Read("/new")->Get(Id(50)));
  EXPECT_EQ(saved.state, StateOf(50));
  EXPECT_EQ(saved.type, "t");
}

TEST_F(Repairing, DamageToAnIndexOrToTheSmallFilesLosesNoInstance) {
  OpenWithClock();
  PutEverything();
  Close();
  OpenWithClock();
  PutOrders(11, 20);
  Crash();
  const auto before = Entries();
  const std::vector<std::string> dump = Dump();
  const auto whole = disk_;
  for (const char* name : {"/FORMAT", "/journal/INDEX", "/db/CURRENT", ""}) {
    SCOPED_TRACE(name);
    disk_ = whole->AfterProcessDeath();
    if (*name == 0) {
      Damage(".sst", "done\1");
    } else {
      ASSERT_OK(disk_->Remove(std::string(kStorePath) + name));
    }
    EXPECT_THAT(Faults(), testing::Not(IsEmpty()));
    Repair(before);
    EXPECT_EQ(Dump("/new"), dump);
  }
}

TEST_F(Repairing, AHoleInTheJournalKeepsWhatCameBeforeAndListsWhatCameAfter) {
  OpenWithClock();
  PutOrders(1, 20);
  ASSERT_OK(LockOf(3).Save({.state = "later", .unlock = true}));
  Crash();
  std::vector<Entry> before = Entries();
  std::erase_if(before,
                [](const Entry& entry) { return std::get<WholeInstance>(entry).id == Id(10); });
  const std::string path = Damage(".log", "<state 10>");
  Repair(before);
  EXPECT_THAT(notes_, ElementsAre(HasSubstr(path)));
  EXPECT_THAT(lost_[Id(3)], HasSubstr("its changes after"));
  EXPECT_THAT(lost_[Id(11)], HasSubstr("all of it"));
  EXPECT_EQ(Must(Read("/new")->Get(Id(3))).state, StateOf(3));
}

TEST_F(Repairing, WithoutTheCatalogInstancesKeepAllButTheirTypes) {
  OpenWithClock();
  PutOrders(1, 3);
  Close();
  const auto before = Entries();
  Damage(".sst", "max_attempts");
  EXPECT_EQ(Repair(before).instances, 3U);
  EXPECT_THAT(lost_[Id(1)], HasSubstr("its type"));
  EXPECT_EQ(Must(Read("/new")->Get(Id(1))).state, StateOf(1));
}

}  // namespace

}  // namespace dormouse::test
