#include "engine/storage/database.h"
#include "engine/store/directory.h"
#include "tests/engine/offline/fixture.h"

namespace dormouse::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using format::Family;
using Verifying = OfflineFixture;

// Each such store has good checksums, and is wrong only in what its rows say of each other.
TEST_F(Verifying, NoticesAnyOneRowRemovedOrAdded) {
  OpenWithClock({.settings = {.indexed_properties = {{"n"}}}});
  PutEverything();
  Lock held = LockOf(1);
  ASSERT_OK(held.Save({}));
  Crash();
  ASSERT_OK(offline::Compact(disk_, kStorePath));
  ASSERT_THAT(Faults(), IsEmpty());
  const auto whole = disk_;
  const auto open = [&] {
    return Must(storage::Database::Open(disk_, engine::DatabasePath(kStorePath), 0));
  };

  // The first row of each sort, by its family and its tag.
  std::map<std::pair<Family, std::string>, std::pair<std::string, std::string>> samples;
  for (uint8_t number = 1; number < Names(Family{}).size(); ++number) {
    const Family family{number};
    ASSERT_OK(open()->Scan({family}, [&](std::string_view key, std::string_view value) {
      std::string tag(family == Family::kBlobs ? key.substr(16, 1) : key.substr(0, 1));
      if (family == Family::kInbox && tag == "X") tag += key.back();
      samples.try_emplace({family, tag}, key, value);
      return true;
    }));
  }
  EXPECT_GT(samples.size(), 25U);
  for (const auto& [sort, row] : samples) {
    for (const bool add : {false, true}) {
      // Nothing leads to a remembered id but its expiry, which may outlive it.
      if (!add && sort == std::pair(Family::kInbox, std::string("S"))) continue;
      SCOPED_TRACE(testing::Message() << NameOf(sort.first) << " "
                                      << testing::PrintToString(sort.second) << " " << add);
      disk_ = whole->AfterProcessDeath();
      auto database = open();
      add ? database->Put(sort.first, row.first + '+', row.second)
          : database->Delete(sort.first, row.first);
      ASSERT_OK(database->Flush(database->position()));
      database.reset();
      EXPECT_THAT(Faults(), testing::Not(IsEmpty()));
    }
  }
}

TEST_F(Verifying, NamesADamagedTableAndAMissingRow) {
  OpenWithClock();
  ASSERT_OK(Put(*owner_, 1, {.state = "the only state", .add_keys = {"order/1"}}));
  Close();
  const Verification whole = Must(offline::Verify(disk_, kStorePath, *clock_));
  EXPECT_EQ(whole.instances, 1U);
  EXPECT_EQ(whole.fault_count, 0U);

  auto database = Must(storage::Database::Open(disk_, engine::DatabasePath(kStorePath), 0));
  database->Delete(Family::kKeys, "order/1");
  ASSERT_OK(database->Flush(database->position()));
  database.reset();
  EXPECT_THAT(Faults(), ElementsAre(HasSubstr("\"order/1\" of family keys is missing")));

  const std::string path = Damage(".sst", "the only state");
  EXPECT_THAT(Faults(), ElementsAre(HasSubstr(path)));
}

}  // namespace

}  // namespace dormouse::test
