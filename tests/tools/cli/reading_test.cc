// The commands that only read.

#include <unistd.h>

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "api/json/reader.h"
#include "api/json/writer.h"
#include "dormouse/store.h"
#include "tests/tools/cli/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Reading : public Stocked {
 protected:
  // `state` is that of kOverdue.
  void ReadEveryWay(const std::string& condition, const std::string& state,
                    const std::string& as = "") {
    const auto before = FilesOf("s");
    const std::vector<std::pair<std::string, std::string>> commands{
        {"info s", condition},
        {"list s", kOverdue},
        {"show s order/7", state.substr(0, 8)},
        {"explain s order/1042", "asleep until timer"},
        {"timers s", "ship"},
        {"owners s", ""},
        {"dead-letters s", "too late"},
        {"dump s", R"({"entry":"end","instances":5,)"},
        {"state get s order/7", state},
        {"verify s", "whole, with 5 instances"},
        {"backup s out/backups", "Made backup 1"},
        {"suspend s --type order --dry-run", "Would suspend 3 instances."},
        {"repost s --key nobody --dry-run", "Would repost 1 dead letter."},
        {"purge s --older-than 0s --dry-run", "Would purge 2 instances and 2 dead letters."}};
    Expect(0, "mkdir -m 777 out");
    for (const auto& [command, part] : commands) {
      Expect(0, absl::StrFormat("%sdormouse %s", as, command), part);
    }
    EXPECT_EQ(FilesOf("s"), before);
  }

  void AddKeys(const char* id, std::vector<std::string> keys) {
    Store store = Must(Store::Open(scratch_ / "s"));
    Owner owner = Must(store.Register({.machine = "web-9"}));
    ASSERT_OK(
        Must(owner.Load(Must(InstanceId::Parse(id)))).lock.Save({.add_keys = std::move(keys)}));
  }
};

TEST_F(Reading, AClosedStore) { ReadEveryWay("closed", "line one\nline two"); }

TEST_F(Reading, ACrashedStore) {
  StartWriter().reset();
  ReadEveryWay("crashed", "live");
  const auto before = FilesOf("s");
  Expect(0, "dormouse repair s --to new", "Nothing was lost");
  EXPECT_EQ(FilesOf("s"), before);
  Expect(0, "dormouse show new order/7", "Lock lost");
  EXPECT_EQ(Listed("--locked"), "");
}

TEST_F(Reading, AReadOnlyDirectory) {
  StartWriter().reset();
  Expect(0, "chmod -R a-w s");
  // Root heeds permissions only without its capabilities.
  const std::string as = geteuid() == 0 ? "setpriv --bounding-set -all --inh-caps -all " : "";
  Expect(1, as + "touch s/probe", "Permission denied");
  ReadEveryWay("crashed", "live", as);
  Expect(0, "chmod -R u+w s");
}

TEST_F(Reading, BesideALiveWriter) {
  const auto writer = StartWriter();
  Expect(0, "dormouse state get s order/7", "live");
  // Stopped, its own background work cannot change the files that are compared.
  ASSERT_TRUE(writer->Stop());
  ReadEveryWay(absl::StrFormat("open in process %d", writer->process()), "live");
  EXPECT_THAT(Expect(0, "dormouse owners s"), ContainsRegex("web-1 +live +1 .* order"));
  EXPECT_EQ(Must(json::FromJson<OwnerInfo>(Expect(0, "dormouse owners s --json"))).locks, 1);
  EXPECT_EQ(Listed("--locked-by web-1 --locked --locked-for 0s --min-attempts 1"), "6e");
  EXPECT_EQ(Listed("--locked-for 1h"), "");
  EXPECT_EQ(Listed("--unlocked"), "6f a0 b0 c0");
}

TEST_F(Reading, EveryFilterNarrowsTheList) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "6e 6f a0 b0 c0"},
      {"--type 請求書", "a0"},
      {"--version 2", "6f"},
      {"--version ''", "6e b0 c0"},
      {"--status Closed", "b0"},
      {"--uninitialized", "c0"},
      {"--initialized --unsuspended", "6e 6f b0"},
      {"--suspended", "a0"},
      {"--suspension-reason other", ""},
      {"--locked-by web-9", ""},
      {"--min-attempts 4294967296", ""},
      {"--due-until now", "6e"},
      {"--due-from now --due-until +1h", "6f"},
      {"--created-until -7d", "b0 c0"},
      {"--created-from -1d --updated-until -1h", "6e a0"},
      {"--updated-from=-1h", "6f"},
      {"--key quote/3", "6f"},
      {"--property 'total >= 5' --property 'total<100'", "6e"},
      {"--property city=Oslo --property vip=true --property ratio=2", "6f"},
      {"--property 'zip=\"1234\"' --property placed=2001-09-09T01:46:40Z", "6f"},
      {"--limit 2", "6e 6f"}};
  for (const auto& [options, ids] : cases) EXPECT_EQ(Listed(options), ids) << options;
  EXPECT_EQ(Expect(0, "dormouse list s --type order --count"), "4\n");
}

TEST_F(Reading, ABadFilterIsNamed) {
  Expect(2, "dormouse list s --status asleep", "one of idle, executing");
  Expect(2, "dormouse list s --due-until 2h", "--due-until is \"2h\"");
  Expect(2, "dormouse list s --created-from -1h --created-until -2h", "must be earlier");
  Expect(2, "dormouse list s --locked --unlocked", "excludes");
  Expect(2, "dormouse list s --property 'total<=5'", "NAME>=VALUE");
}

TEST_F(Reading, AnIdAPrefixOrAKeyNamesAnInstance) {
  const std::string whole = json::ToJson(Get(kSleeper)) + '\n';
  for (const char* name : {"6F", "6f1c0a52-9", "'{6F1C0A52-9D3E-4B7A-8C41-2E5F7B9D0A13}'",
                           "order/1042", "--key quote/3", "--id 6f"}) {
    EXPECT_EQ(Expect(0, std::string("dormouse show s --json ") + name), whole);
  }
  EXPECT_THAT(Expect(2, "dormouse explain s 6", kOverdue), HasSubstr(kSleeper));
  Expect(1, "dormouse show s ffffffff", "not_found");
  Expect(1, "dormouse show s --key 6f", "not_found");
  Expect(2, "dormouse show s --id order/7", "UUID");
  Expect(2, "dormouse show s ''", "empty");
  Expect(2, "dormouse show s", "INSTANCE");
}

TEST_F(Reading, AKeyThatLooksLikeAnIdIsNeverMistakenForOne) {
  AddKeys(kOverdue, {"6f1c", kSleeper, "6e00", "0badf00d-0000-4000-8000-00000000abcd"});
  for (const std::string name : {"6f1c", kSleeper}) {
    EXPECT_THAT(Expect(2, "dormouse show s " + name, "--key or --id"), HasSubstr(kOverdue));
    Expect(0, "dormouse explain s --key " + name, kOverdue);
    Expect(0, "dormouse explain s --id " + name, kSleeper);
  }
  Expect(0, "dormouse explain s 6e00", kOverdue);
  Expect(0, "dormouse explain s 0BADF00D-0000-4000-8000-00000000ABCD", kOverdue);
}

TEST_F(Reading, ShowHasEveryPart) {
  const std::string shown = Expect(0, "dormouse show s order/1042");
  for (const char* part : {"Version +2\n", "Timers +pay: [^\n]*\\(in [45].m", "\n +ship: ",
                           "Completed keys +quote/3", "order/1042: 5 B  \"value\"", "approve",
                           "zip: \"1234\"", "placed: 2001-09-09T01:46:40Z", "note: 4 B"}) {
    EXPECT_THAT(shown, ContainsRegex(part));
  }
  EXPECT_THAT(Expect(0, "dormouse show s c0"), ContainsRegex("Last error +no luck\n +at all\n"));
}

TEST_F(Reading, TimersAreCharted) {
  const std::string chart = Expect(0, "dormouse timers s --limit 1", kOverdue);
  EXPECT_THAT(chart, ContainsRegex("overdue by 1h to 1d +1  #{40}\n"));
  EXPECT_THAT(chart, ContainsRegex("in 1h to 6h +0\n"));
  EXPECT_THAT(chart, ContainsRegex("in 1d to 7d +1  #"));
  EXPECT_THAT(chart, Not(HasSubstr(kSleeper)));
  // It is not its instance's earliest.
  EXPECT_THAT(Expect(0, "dormouse timers s --due-from +1d --json", R"("name":"ship")"),
              HasSubstr(R"("count":1,"histogram")"));
  Expect(0, "dormouse timers s --suspended", "No timer");
}

TEST_F(Reading, DeadLettersAreFiltered) {
  const auto letter =
      Must(json::FromJson<DeadLetter>(Expect(0, "dormouse dead-letters s --key nobody --json")));
  EXPECT_EQ(letter.payload, "anyone?");
  Expect(0, absl::StrFormat("dormouse dead-letters s %d", letter.number), "key nobody");
  EXPECT_EQ(Expect(0, "dormouse dead-letters s --count --cause completed"), "1\n");
  EXPECT_EQ(Expect(0, std::string("dormouse dead-letters s --count --id ") + kDone), "1\n");
  EXPECT_EQ(Expect(0, "dormouse dead-letters s --count --died-until -11d"), "0\n");
  Expect(1, "dormouse dead-letters s 999", "not_found");
}

TEST_F(Reading, StoredTextCannotDriveATerminal) {
  const std::string shown = OnTerminal(0, R"sh(
      for command in 'info s' 'list s' 'show s a0' 'show s a0 --json' 'explain s a0' 'show s 6f' \
          'state get s order/1042' 'state get s order/7' 'dump s'; do
        dormouse $command 2>/dev/null || exit
      done
      ! dormouse show s "$(printf 'x\033[2J')" && ! dormouse "$(printf 'x\033[2J')")sh");
  EXPECT_EQ(shown.find_first_of("\x1b\xfe\xff"), std::string::npos) << shown;
  EXPECT_THAT(shown, Not(HasSubstr("\u202eevil\n")));
  EXPECT_THAT(shown, HasSubstr(R"(bad\xff\x1b[2J)"));
  EXPECT_THAT(shown, HasSubstr("00000000  1b 5b 32 4a 00 ff 20 73"));
  EXPECT_THAT(shown, HasSubstr("line one\nline two\n"));
}

TEST_F(Reading, StateGetGivesAFileTheExactBytes) {
  Expect(0, "dormouse state get s 6f >state", kSleeper);
  EXPECT_EQ(ContentsOf(scratch_ / "state"), Get(kSleeper).state.view());
  Expect(0, "dormouse state get s order/1042 --metadata note >note");
  EXPECT_EQ(ContentsOf(scratch_ / "note"), "rush");
  Expect(1, "dormouse state get s order/1042 --metadata other", "not_found");
  Expect(1, "dormouse state get s c0", "not_ready");
}

TEST_F(Reading, LongListsArePagedAndEndQuietlyWithTheirReader) {
  AddCrowd(2'100);
  EXPECT_EQ(Expect(0, "dormouse list s --type crowd | sort -u | wc -l"), "2101\n");
  const std::string shown = OnTerminal(0, "dormouse list s --type crowd");
  EXPECT_EQ(LinesOf(shown).size(), 102);
  EXPECT_THAT(shown, HasSubstr("--limit 0"));
  EXPECT_EQ(LinesOf(Expect(2, "dormouse show s d0", "and more")).size(), 12);
  for (const std::string command : {"list s", "list s --json", "dump s"}) {
    EXPECT_EQ(Expect(0, "{ dormouse " + command + "; echo $? >&2; } | true"), "141\n");
  }
  Expect(1, "dormouse dump s >/dev/full", "No space");
}

TEST_F(Reading, ALowLimitOnDescriptorsIsRaised) {
  Expect(0, "ulimit -Sn 8 && dormouse list s", kSleeper);
}

TEST_F(Program, AMistypedPathMakesNoStore) {
  for (const char* command : {"info t",
                              "list t",
                              "show t k",
                              "explain t k",
                              "timers t",
                              "owners t",
                              "dead-letters t",
                              "dump t",
                              "state get t k",
                              "state put t k",
                              "post t --key k",
                              "suspend t k",
                              "delete t --all",
                              "repost t --all",
                              "purge t --older-than 1d",
                              "compact t",
                              "destroy t",
                              "destroy t --yes",
                              "verify t",
                              "repair t --to new",
                              "backup t new",
                              "backups t",
                              "restore t new",
                              "load new t"}) {
    Expect(1, std::string("dormouse ") + command, "not_found");
    EXPECT_TRUE(std::filesystem::is_empty(scratch_.path())) << command;
  }
}

}  // namespace
}  // namespace dormouse::test
