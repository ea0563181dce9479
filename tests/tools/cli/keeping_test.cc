// The commands that look after a store's files.

#include <filesystem>
#include <string>

#include "api/json/reader.h"
#include "tests/tools/cli/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::HasSubstr;

using Keeping = Stocked;

TEST_F(Keeping, InitMakesOnlyNewStores) {
  Expect(0, "dormouse init new --set Completion=keep --set max_state_bytes=1MiB");
  EXPECT_EQ(Info("new").settings.completion, CompletionAction::kKeep);
  EXPECT_EQ(Must(json::FromJson<StoreInfo>(Expect(0, "dormouse info new --json")))
                .settings.max_state_bytes,
            1 << 20);
  Expect(1, "dormouse init s", "already_exists");
  Expect(2, "dormouse init other --set durability=process", "does not keep durability");
  Expect(2, "dormouse init other --set colour=red", "colour");
  Expect(2, "dormouse init other --set max_attempts=0", "max_attempts");
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "other"));
}

TEST_F(Keeping, DestroyAsksFirst) {
  Expect(2, "echo yes | dormouse destroy s", "--yes");
  EXPECT_THAT(OnTerminal(2, "dormouse destroy s", "\n"), HasSubstr("holds 5 instances"));
  EXPECT_EQ(Info().instances, 5);
  OnTerminal(0, "dormouse destroy s", "yes\n");
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "s"));
}

TEST_F(Keeping, DestroyLeavesWhatIsNotTheStores) {
  WriteFile("s/notes.txt", "mine");
  Expect(2, "dormouse destroy . --yes", "invalid");
  Expect(0, "dormouse destroy s --yes", "notes.txt");
  EXPECT_EQ(Expect(0, "ls -A s"), "notes.txt\n");
}

TEST_F(Keeping, CompactGivesSpaceBackAndChangesNothing) {
  Expect(0, "head -c 1000000 /dev/urandom | dormouse state put s order/7");
  const uint64_t full = Info().disk_bytes;
  Expect(0, "echo small | dormouse state put s order/7");
  const std::string dump = Expect(0, "dormouse dump s");
  Expect(0, "dormouse compact s", "Compacted from ");
  EXPECT_LT(Info().disk_bytes, full - 900'000);
  EXPECT_EQ(Expect(0, "dormouse dump s"), dump);
}

TEST_F(Keeping, VerifyFindsDamageAndRepairListsWhatItCost) {
  const std::string mark(5'000, 'Q');
  for (const std::string key : {"order/7", "order/1042"}) {
    Expect(0, "head -c 100000 /dev/urandom | dormouse state put s " + key);
  }
  Expect(0, "dormouse compact s");
  // The largest of the database's files has those two states, in order of id.
  const std::string name = LinesOf(Expect(0, "ls -S $(find s -name '*.sst' -o -name '*.blob')"))[0];
  std::string contents = ContentsOf(scratch_ / name);
  WriteFile(name, contents.replace(contents.size() / 4 * 3, mark.size(), mark));

  Expect(1, "dormouse verify s", std::filesystem::path(name).filename());
  EXPECT_GT(Must(json::FromJson<Verification>(Expect(1, "dormouse verify s --json 2>/dev/null")))
                .fault_count,
            0);
  Expect(1, "dormouse dump s >dump", "corrupt");
  Expect(2, "dormouse load partial dump", "cut short");
  EXPECT_THAT(Expect(1, "dormouse repair s --to new", kSleeper), HasSubstr("new is ready for use"));
  Expect(0, "dormouse verify new", "5 instances");
  EXPECT_TRUE(Get(kSleeper, "new").suspended);
  EXPECT_EQ(Get(kOverdue, "new").state.size(), 100'000);
  Expect(1, "dormouse repair s --to new", "already_exists");
}

TEST_F(Keeping, BackupsAreListedKeptAndRestored) {
  const std::string first = Expect(0, "dormouse dump s");
  Expect(0, "dormouse backup s backups", "Made backup 1");
  Expect(0, "dormouse delete s order/7");
  Expect(0, "dormouse backup s backups --json", R"({"number":2,)");
  EXPECT_EQ(LinesOf(Expect(0, "dormouse backups backups", "NUMBER")).size(), 3);

  Expect(0, "dormouse restore backups first --number 1", "Restored backup 1");
  EXPECT_EQ(Expect(0, "dormouse dump first"), first);
  Expect(0, "dormouse restore backups latest", "Restored backup 2");
  EXPECT_EQ(Info("latest").instances, 4);
  Expect(1, "dormouse restore backups s", "already_exists");

  Expect(2, "dormouse backup s backups --keep 0", "keep");
  Expect(0, "dormouse backup s backups --keep 1");
  EXPECT_EQ(Must(json::FromJson<BackupInfo>(Expect(0, "dormouse backups backups --json"))).number,
            3);
  Expect(1, "dormouse restore backups gone --number 1", "not_found");
}

}  // namespace
}  // namespace dormouse::test
