// Through the real program.

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "api/json/forms.h"
#include "tests/tools/cli/shell.h"
#include "tests/tools/sql/fixture.h"
#include "tools/sql/export.h"

namespace dormouse::sql {
namespace {

using test::Must;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SqlCommands : public SqlTest {
 protected:
  std::string Run(const std::string& command, int exit_code = 0, const std::string& input = "") {
    test::Shell shell(scratch_.path(), command);
    if (!input.empty()) shell.Write(input);
    const test::Shell::Outcome outcome = shell.Finish();
    EXPECT_EQ(outcome.exit_code, exit_code) << command << "\n" << outcome.output;
    return outcome.output;
  }
};

TEST_F(SqlCommands, PrintATableJsonOrCsv) {
  WholeInstance order = Order(1);
  order.type = "=\x1b[2J";
  Build({order});
  const std::string query =
      "dormouse sql store 'SELECT Type, LastError, ComplexDataProperties s, 1.5 s FROM "
      "DormouseInstances JOIN InstancesTable ON Id = InstanceId'";
  EXPECT_EQ(Run(query),
            "Type      LastError  s                 s\n"
            "=\\x1b[2J  NULL       0x73746174652031  1.5\n");
  EXPECT_EQ(Run(query + " --json"),
            R"({"Type":"=\u001b[2J","LastError":null,"s":"c3RhdGUgMQ==","s:2":1.5})"
            "\n");
  EXPECT_EQ(Run(query + " --csv"), "Type,LastError,s,s\r\n\"'=\x1b[2J\",,0x73746174652031,1.5\r\n");
  EXPECT_THAT(Run(query + " --csv --json", 2), HasSubstr("not both"));
  EXPECT_THAT(Run("dormouse sql stor 'SELECT 1'", 1), HasSubstr("stor"));
  EXPECT_THAT(Files(), ElementsAre("store"));
}

TEST_F(SqlCommands, RunAScriptUntilItsFirstError) {
  Build({});
  EXPECT_THAT(
      Run("dormouse sql store --json", 2,
          "\uFEFFSELECT 'a;\nGO\n' a;\r\n\r\nSELECT TOP 1\r\n2 b\r\ngo\r\nSELECT c; SELECT 4 d"),
      ::testing::MatchesRegex(R"(\{"a":"a;\\nGO\\n"\}.\{"b":2\}.[^{]*no such column: c.)"));
}

TEST_F(SqlCommands, MoveAStoreToAnotherPathAndTimeZone) {
  WholeInstance order = Order(1);
  order.keys = {"order/1042"};
  order.timers = {{"due", At("2030-07-01T00:00:00.000001Z")}};
  Build({order});
  EXPECT_THAT(Run("TZ=XXX-14 dormouse export store --format SQLite --out file:out"),
              HasSubstr("Exported 1 instance to file:out."));
  EXPECT_THAT(Run("dormouse export store --format csv --out file:out", 1), HasSubstr("exists"));
  EXPECT_THAT(Run("dormouse export store --format xls --out x", 2), HasSubstr("sqlserver"));
  EXPECT_THAT(Run("dormouse import copy --from file:out --dry-run"),
              HasSubstr("Would import 1 instance."));
  EXPECT_THAT(Files(), ElementsAre("file:out", "store"));
  EXPECT_THAT(Run("TZ=XXX+11 dormouse import copy --from file:out --json"),
              HasSubstr(R"("DormouseKeys":1)"));
  EXPECT_EQ(DumpOf("copy"), DumpOf("store"));
  EXPECT_EQ(Run("TZ=XXX+11 dormouse sql copy --json \"SELECT k.Name, Due FROM DormouseKeys k JOIN "
                "DormouseTimers USING (InstanceId) WHERE k.Name = 'order/1042'\""),
            R"({"Name":"order/1042","Due":"2030-07-01 00:00:00.000001Z"})"
            "\n");
}

TEST_F(SqlCommands, ADryRunListsEveryRefusal) {
  std::vector<Entry> entries;
  for (uint64_t number = 1; number <= 30; ++number) entries.emplace_back(Order(number));
  ASSERT_OK(Export(*Build(entries), Format::kSqlite, scratch_ / "out.db"));
  ASSERT_OK(AskFile(scratch_ / "out.db", "UPDATE DormouseInstances SET Status = 'asleep'"));
  const auto has_the_last = HasSubstr("out.db, table DormouseInstances, row 30: Status is asleep");
  EXPECT_THAT(Run("dormouse import copy --from out.db --dry-run", 2), has_the_last);
  EXPECT_THAT(Run("dormouse import copy --from out.db", 2),
              ::testing::AllOf(HasSubstr("row 20:"), ::testing::Not(has_the_last),
                               HasSubstr("30 refusals, and no store was made. --dry-run lists")));
  EXPECT_THAT(Files(), ElementsAre("out.db", "store"));
}

// A message goes round a ring of instances. Save number N takes it from one, sends it to the next,
// and puts N in the saver's state, metadata, property, bookmark, key and timer.
TEST_F(SqlCommands, ExportsBesideABusyWriterAreEachOneMoment) {
  constexpr int kRing = 7;
  constexpr int kSavesARound = 20;
  const auto id = [](int save) { return Numbered(save % kRing).ToString(); };
  test::Shell writer(scratch_.path(), "exec dormouse batch store --set memory_budget=1MiB");
  int sent = 0;
  int answered = 0;
  const auto send = [&](const std::string& line) {
    writer.Write(line + "\n");
    ++sent;
  };
  const auto await = [&](int unanswered) {
    for (; sent - answered > unanswered; ++answered) {
      ASSERT_THAT(writer.ReadLine().value_or(""), HasSubstr(R"("ok":true)"));
    }
  };
  int saves = 0;
  const auto save = [&] {
    const std::string number = std::to_string(saves);
    send(absl::StrFormat(
        R"({"op":"save","lock":"%1$s","state":"%3$s","metadata":{"n":"%3$s"},"properties":{"n":%2$s},)"
        R"("bookmarks":["%2$s"],"add_keys":["%2$s"],"free_keys":[%4$s],"set_timers":{"t":"%5$s"},)"
        R"("ack":%6$d,"send":[{"id":"%7$s","payload":"%3$s"}]})",
        id(saves), number, absl::Base64Escape(number),
        saves < kRing ? "" : absl::StrFormat("\"%d\"", saves - kRing),
        json::ToRfc3339(absl::FromUnixSeconds(saves)), saves > 0 ? 1 : 0, id(saves + 1)));
    ++saves;
  };
  send(R"({"op":"register","owner":"o","machine":"m","types":[]})");
  for (int number = 0; number < kRing; ++number) {
    send(absl::StrFormat(R"({"op":"create","owner":"o","lock":"%1$s","id":"%1$s","type":"t"})",
                         id(number)));
  }
  while (saves < kRing) save();
  await(0);

  const std::string file = scratch_ / "out.db";
  for (int round = 0; round < 200; ++round) {
    while (sent - answered < kSavesARound) save();
    ASSERT_NO_FATAL_FAILURE(await(kSavesARound / 2));
    const int acknowledged = saves - (sent - answered) - 1;
    ASSERT_OK(Export(*Open("store"), Format::kSqlite, file));
    ASSERT_THAT(Must(AskFile(file, absl::StrFormat(R"(
        WITH whole AS (
          SELECT p.IntegerValue AS n FROM InstancesTable i
          JOIN DormouseProperties p ON p.InstanceId = i.Id
          JOIN DormouseMetadata m ON m.InstanceId = i.Id AND m.Value = i.ComplexDataProperties
          JOIN DormouseBookmarks b ON b.InstanceId = i.Id AND b.Name = CAST(m.Value AS TEXT)
          JOIN DormouseKeys k ON k.InstanceId = i.Id AND k.Name = b.Name
          WHERE CAST(b.Name AS INTEGER) = n AND unixepoch(i.PendingTimer) = n)
        SELECT count(*), max(n) - min(n), max(n) >= %d, (SELECT count(*) FROM KeysTable),
               (SELECT group_concat(Payload) FROM DormouseMessages) = CAST(max(n) AS TEXT)
        FROM whole)",
                                                   acknowledged))),
                ElementsAre("7|6|1|7|1"))
        << "round " << round;
    std::filesystem::remove(file);
  }
  EXPECT_EQ(writer.Finish().exit_code, 0);
}

}  // namespace
}  // namespace dormouse::sql
