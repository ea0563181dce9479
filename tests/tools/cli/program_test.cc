// The command line of `dormouse`, its exit codes and its manual.

#include <sys/resource.h>

#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "api/json/reader.h"
#include "api/ops/ops.h"
#include "tests/tools/cli/fixture.h"
#include "tools/cli/batch.h"
#include "tools/workload/cycle.h"
#include "tools/workload/demo.h"

namespace dormouse::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string Manual(const std::string& page) { return ContentsOf(DORMOUSE_DOCS "/" + page); }

// What lies between the first `open` and the next `close`.
std::string Between(const std::string& text, const std::string& open, const std::string& close) {
  const std::string rest = text.substr(text.find(open)).substr(open.size());
  return rest.substr(0, rest.find(close));
}

TEST_F(Program, ExplainsItself) {
  Expect(0, "dormouse --help", "Exit codes:");
  Expect(0, "dormouse bench cycle --help", "--in-flight");
  EXPECT_THAT(Expect(0, "dormouse --version"), ::testing::MatchesRegex("dormouse [0-9.]+\n"));
  Expect(2, "dormouse", "Examples:");
}

TEST_F(Program, EveryCommandHasAnExampleAndIsInTheManual) {
  const auto names =
      LinesOf(Expect(0, R"(dormouse --help | sed -n 's/^  \([a-z][a-z-]*\)   .*/\1/p')"));
  EXPECT_GE(names.size(), 30);
  const std::string manual = Manual("cli.md");
  for (const std::string& name : names) {
    EXPECT_THAT(manual, HasSubstr('`' + name));
    Expect(0, "dormouse " + name + " --help", "\n  dormouse " + name);
  }
}

TEST_F(Program, BadArgumentsExitWithTwoAndMakeNoStore) {
  Expect(2, "dormouse sing store", "no command \"sing\"");
  Expect(2, "dormouse state sing", "\"sing\"; see dormouse state --help");
  Expect(2, "dormouse batch", "STORE");
  Expect(2, "dormouse batch store --set colour=red", "colour");
  Expect(2, "dormouse batch store --set completion", "NAME=VALUE");
  Expect(2, "dormouse batch store --set lock_grace=soon", "must be a duration");
  Expect(2, "dormouse batch store --manual-clock=2030-01-01", "RFC 3339");
  Expect(2, "dormouse bench cycle --instances -1", "whole number");
  Expect(2, "dormouse bench cycle --state-bytes 1 --states .", "excludes");
  EXPECT_TRUE(std::filesystem::is_empty(scratch_.path()));
}

TEST_F(Program, OptionsMayComeBeforeTheStore) {
  EXPECT_EQ(Expect(0, "dormouse batch --set completion=keep --set lock_grace=1s store"), "");
  EXPECT_TRUE(std::filesystem::is_directory(scratch_ / "store"));
}

TEST_F(Program, AStoreInUseExitsWithThree) {
  Shell first(scratch_.path(), "exec dormouse batch store");
  first.Write("{}\n");
  ASSERT_TRUE(first.ReadLine());
  Expect(3, "dormouse batch store", "dormouse: in_use: ");
  EXPECT_EQ(first.Finish().exit_code, 0);
  Expect(0, "dormouse batch store");
}

TEST_F(Program, LostInputOrOutputExitsWithOne) {
  Expect(1, "echo {} | dormouse batch store >/dev/full", "cannot write the output: No space");
  Expect(1, "echo {} | dormouse batch store >&-", "cannot write the output");
  Expect(1, "dormouse batch store <.", "cannot read the input");
  Expect(1, "dormouse --version >/dev/full", "cannot write the output");
  Expect(0, "yes {} | { dormouse batch store; echo exit $? >&2; } | true", "exit 1");
  Expect(0, "dormouse batch store");
}

TEST_F(Program, AFailedCloseExitsWithOne) {
  Shell batch(scratch_.path(), "trap '' XFSZ; exec dormouse batch store");
  batch.Write(R"({"op":"register","owner":"a","machine":"A","types":["t"]}
      {"op":"create","owner":"a","lock":"l","id":"6f1c0a52-9d3e-4b7a-8c41-2e5f7b9d0a13","type":"t"}
      {"op":"save","lock":"l","state":""}
  )");
  for (int i = 0; i < 3; ++i) ASSERT_THAT(batch.ReadLine().value_or(""), HasSubstr(R"("ok":true)"));
  const rlimit no_more_writing{};
  ASSERT_EQ(prlimit(batch.process(), RLIMIT_FSIZE, &no_more_writing, nullptr), 0);
  const auto [exit_code, output] = batch.Finish();
  EXPECT_EQ(exit_code, 1);
  EXPECT_THAT(output, HasSubstr("File too large"));
}

TEST_F(Program, TheBenchmarkPrintsJson) {
  const auto result = Must(json::FromJson<workload::CycleResult>(
      Expect(0, "dormouse bench cycle --instances 100 --in-flight 4 --seconds 0.1 --json")));
  EXPECT_GT(result.cycles, 0);
}

TEST_F(Program, TheDemoPrintsJson) {
  const auto result = Must(json::FromJson<workload::DemoResult>(
      Expect(0, "dormouse demo store --orders 200 --sleep-seconds 0.1 --json 2>/dev/null")));
  EXPECT_EQ(result.orders, 200);
  EXPECT_TRUE(std::filesystem::is_directory(scratch_ / "store"));
}

TEST_F(Program, TheExampleInTheHelpWorks) {
  // Without the indent, which would hide the end of the here-document from the shell.
  const std::string output =
      Expect(0, "dormouse batch --help | sed -n '/^  dormouse batch/,/^  END/s/^  //p' | sh");
  EXPECT_EQ(LinesOf(output).size(), 4);
  EXPECT_THAT(output, Not(HasSubstr(R"("ok":false)")));
}

TEST_F(Program, TheExampleInTheManualPrintsWhatItShows) {
  const auto printed = LinesOf(Expect(0, Between(Manual("batch.md"), "```sh\n", "```")));
  const auto shown = LinesOf(Between(Manual("batch.md"), "```jsonl\n", "```"));
  ASSERT_FALSE(shown.empty());
  ASSERT_EQ(printed.size(), shown.size());
  for (size_t i = 0; i < shown.size(); ++i) {
    size_t at = 0;
    for (const absl::string_view part : absl::StrSplit(shown[i], "...")) {
      at = printed[i].find(std::string(part), at);
      ASSERT_NE(at, std::string::npos) << shown[i] << '\n' << printed[i];
    }
  }
}

TEST_F(Program, TheManualNamesEveryOpSettingAndField) {
  std::vector<std::string> names = cli::SettingNames();
  for (const char* op : ops::OpNames()) names.emplace_back(op);
  const auto add = [&](const char* name, const auto& /*field*/) { names.emplace_back(name); };
  const Grant grant;
  const Changes changes;
  Grant::Fields(grant, add);
  Changes::Fields(changes, add);
  const std::string manual = Manual("batch.md");
  for (const std::string& name : names) {
    EXPECT_NE(manual.find('`' + name + '`'), std::string::npos) << name;
  }
}

}  // namespace
}  // namespace dormouse::test
