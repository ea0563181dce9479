// `dormouse dump` and `dormouse load`.

#include <filesystem>
#include <string>

#include "api/json/writer.h"
#include "tests/tools/cli/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::HasSubstr;

using Dumping = Stocked;

TEST_F(Dumping, LoadIsTheExactInverse) {
  Expect(0, "dormouse cancel s order/1042");
  const std::string dump = Expect(0, "dormouse dump s");
  EXPECT_EQ(LinesOf(dump).back(), R"({"entry":"end","instances":5,"early_messages":1,)"
                                  R"("dead_letters":2,"remembered_ids":2})");
  Expect(0, "dormouse dump s | dormouse load copy", "Loaded 5 instances, 1 early message");
  EXPECT_EQ(Expect(0, "dormouse dump copy"), dump);
  Expect(0, "dormouse verify copy");
  EXPECT_EQ(Info("copy").settings.completion, CompletionAction::kKeep);
  for (const char* id : {kSleeper, kOverdue, kPaused, kDone, kBlank}) {
    EXPECT_EQ(json::ToJson(Get(id, "copy")), json::ToJson(Get(id)));
  }
  Expect(0, "dormouse post copy --id a0 --data hi --message-id m", "duplicate");
  Expect(1, "dormouse dump s | dormouse load copy", "already_exists");
}

TEST_F(Dumping, TheEncodingChangesOnlyTheHeader) {
  Expect(0, "dormouse batch s --set encoding=gzip --set indexed_properties=total,city");
  Expect(0, "seq 20000 | dormouse state put s order/7");
  const std::string dump = Expect(0, "dormouse dump s | tee dump", R"("encoding":"gzip")");
  Expect(0, "dormouse load copy dump --json", R"({"instances":5,)");
  EXPECT_EQ(Expect(0, "dormouse dump copy"), dump);
  Expect(0, "sed '1s/gzip/none/' dump >plain && dormouse load other plain");
  EXPECT_EQ(Expect(0, "dormouse dump other"), ContentsOf(scratch_ / "plain"));
}

TEST_F(Dumping, ACrashedStoreAlwaysGivesTheSameDump) {
  StartWriter().reset();
  const std::string dump = Expect(0, "dormouse dump s");
  Expect(0, "dormouse dump s | dormouse load copy");
  EXPECT_EQ(Expect(0, "dormouse dump copy"), dump);
}

TEST_F(Dumping, ALockComesBackAsRecovered) {
  const auto writer = StartWriter();
  Expect(0, "dormouse dump s | tee dump", R"("locked_by":"web-1")");
  Expect(0, "dormouse load copy dump");
  EXPECT_FALSE(Get(kOverdue, "copy").locked_by);
  EXPECT_TRUE(Get(kOverdue, "copy").lost);
}

TEST_F(Dumping, LoadTakesADumpAsPeopleSaveIt) {
  const std::string dump = Expect(0, "dormouse dump s");
  std::string saved = "\uFEFF";
  for (const std::string& line : LinesOf(dump)) saved += line + "\r\n \r\n";
  WriteFile("windows", saved);
  WriteFile("unended", "\n" + dump.substr(0, dump.size() - 1));
  for (const std::string name : {"windows", "unended"}) {
    EXPECT_EQ(Expect(0, "n=" + name + "; dormouse load $n.dm $n >/dev/null; dormouse dump $n.dm"),
              dump);
  }
}

TEST_F(Dumping, AFaultIsNamedWithItsLineAndLeavesNoStore) {
  Expect(0, "dormouse dump s >dump");
  const auto refused = [&](int exit_code, const std::string& edit, const std::string& part) {
    Expect(exit_code, edit + " dump >bad; dormouse load copy bad", part);
    EXPECT_FALSE(std::filesystem::exists(scratch_ / "copy")) << edit;
  };
  refused(2, "head -n 0", "bad: it is empty");
  refused(2, "head -n -1", "cut short");
  refused(2, "head -c -200", "line 11: bad JSON");
  refused(2, "sed 1d", "line 1: this is not the header");
  refused(2, "sed 1p", "line 2: this is a second header");
  refused(2, "sed 3d", R"(line 11: the counts are {"instances":5,)");
  refused(2, "cat dump", "line 13: there is more");
  refused(2, "sed '3s/\"idle\"/\"asleep\"/'", "line 3: status is \"asleep\"");
  refused(2, "sed '3s/\"state\":\"[^\"]*\",//'", "line 3: state is missing");
  refused(2, "sed '3s/\"type\":\"order\"/\"type\":\"\"/'", "line 3: ");
  refused(1, "sed '3s#order/1042#order/7#g'", "key_taken");
  refused(1, "sed '1s/dump\":1/dump\":2,\"new\":0/'", "newer_format");
  refused(2, "iconv -f UTF-8 -t UTF-16", "must be UTF-8");
  Expect(1, "dormouse load copy dump --max-line-bytes 600", "line 2: the line is longer");
}

TEST_F(Dumping, ProgressIsShownOnlyOnATerminal) {
  EXPECT_EQ(Expect(0, "dormouse dump s >dump && dormouse load quiet dump >/dev/null"), "");
  // Blank lines keep the load going until the bar has been seen.
  const std::string shown = OnTerminal(0, R"sh(
      { head -n 1 dump
        for i in $(seq 1200); do grep -q Loading shown && break; echo; sleep 0.05; done
        tail -n +2 dump
      } | dormouse load copy)sh");
  EXPECT_THAT(shown, HasSubstr("Loading "));
  EXPECT_THAT(shown, HasSubstr("\x1b[KLoaded 5 instances"));
}

}  // namespace
}  // namespace dormouse::test
