#include "tests/tools/cli/fixture.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "api/json/reader.h"
#include "dormouse/store.h"

namespace dormouse::test {

std::string ContentsOf(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

std::vector<std::string> LinesOf(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipEmpty());
}

std::string Program::Expect(int exit_code, const std::string& command, const std::string& part) {
  const Shell::Outcome outcome = Shell(scratch_.path(), command).Finish();
  EXPECT_EQ(outcome.exit_code, exit_code) << command << '\n' << outcome.output;
  EXPECT_THAT(outcome.output, ::testing::HasSubstr(part)) << command;
  return outcome.output;
}

std::string Program::OnTerminal(int exit_code, const std::string& command,
                                const std::string& typed) {
  WriteFile("session.sh", command);
  WriteFile("typed", typed);
  std::string shown = Expect(exit_code, "SHELL=/bin/sh script -qefc '. ./session.sh' shown <typed");
  std::erase(shown, '\r');
  return shown;
}

void Program::WriteFile(const std::string& name, const std::string& contents) {
  std::ofstream(scratch_ / name, std::ios::binary) << contents;
}

std::map<std::string, std::string> Program::FilesOf(const std::string& directory) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch_ / directory)) {
    const size_t hash =
        std::hash<std::string>()(entry.is_directory() ? "" : ContentsOf(entry.path()));
    files[entry.path()] =
        absl::StrFormat("%x at %d", hash, entry.last_write_time().time_since_epoch().count());
  }
  return files;
}

void Stocked::SetUp() {
  using namespace std::string_literals;
  const absl::Time now = absl::Now();
  const auto clock = std::make_shared<ManualClock>(now - absl::Hours(24 * 10));
  Store store = Must(Store::Open(
      scratch_ / "s", {.settings = {.completion = CompletionAction::kKeep}, .clock = clock}));
  Owner owner = Must(store.Register({.machine = "web-9"}));
  const auto create = [&](const char* id, const char* type) {
    return Must(owner.Create(Must(InstanceId::Parse(id)), type)).lock;
  };
  ASSERT_OK(create(kBlank, "order").Release("no luck\nat all"));
  ASSERT_OK(create(kDone, "order")
                .Save({.state = "done",
                       .status = ExecutionStatus::kClosed,
                       .send = {{.id = Must(InstanceId::Parse(kDone)), .payload = "too late"}}}));
  ASSERT_OK(store.Post({.key = "nobody", .payload = "anyone?", .ttl = absl::Hours(1)}));

  clock->Set(now - absl::Hours(3));
  ASSERT_OK(create(kOverdue, "order")
                .Save({.state = "line one\nline two",
                       .set_timers = {{"pay", now - absl::Hours(2)}},
                       .add_keys = {"order/7"},
                       .properties = {{"total", int64_t{5}}},
                       .unlock = true}));
  ASSERT_OK(create(kPaused, "請求書")
                .Save({.state = "",
                       .version = "v\x1b[2J",
                       .affinity = "web-9",
                       .add_keys = {"bad\xff\x1b[2J", "nul\0key"s},
                       .bookmarks = {{"\u202eevil"}},
                       .metadata = {{"\xfe", Bytes("\x1b[2J")}},
                       .suspend = "why\x1b[2J",
                       .unlock = true}));
  clock->Set(now - absl::Minutes(5));
  ASSERT_OK(
      create(kSleeper, "order")
          .Save({.state = "\x1b[2J\0\xff state"s,
                 .version = "2",
                 .set_timers = {{"pay", now + absl::Minutes(50)}, {"ship", now + absl::Hours(72)}},
                 .add_keys = {"order/1042", "quote/3"},
                 .key_values = {{"order/1042", "value"}},
                 .complete_keys = {"quote/3"},
                 .bookmarks = {{"approve"}},
                 .metadata = {{"note", Bytes("rush")}},
                 .properties = {{"total", int64_t{100}},
                                {"ratio", 2.0},
                                {"zip", "1234"s},
                                {"city", "Oslo"s},
                                {"vip", true},
                                {"photo", Bytes("\xff")},
                                {"placed", absl::FromUnixSeconds(1'000'000'000)}},
                 .unlock = true}));
  ASSERT_OK(
      store.Post({.id = Must(InstanceId::Parse(kPaused)), .payload = "hi", .message_id = "m"}));
  ASSERT_OK(store.Post({.key = "later", .payload = "early", .message_id = "\xff"}));
  ASSERT_OK(store.Purge({.older_than = absl::Hours(24 * 365)}));  // Expires what is overdue.
  ASSERT_OK(store.Close());
}

std::unique_ptr<Shell> Stocked::StartWriter() {
  auto writer = std::make_unique<Shell>(scratch_.path(), "exec dormouse batch s");
  writer->Write(
      R"({"op":"register","owner":"a","machine":"web-1","types":["order"],"lock_grace":"1h"}
         {"op":"claim","owner":"a","locks":["l"]}
         {"op":"save","lock":"l","state":"bGl2ZQ==","status":"executing"}
      )");
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(writer->ReadLine().value_or(""), ::testing::HasSubstr(R"("ok":true)"));
  }
  return writer;
}

WholeInstance Stocked::Get(const char* id, const std::string& store) {
  return Must(Must(Reader::Open(scratch_ / store))->Get(Must(InstanceId::Parse(id))));
}

StoreInfo Stocked::Info(const std::string& store) {
  return Must(Reader::Open(scratch_ / store))->info();
}

std::string Stocked::Listed(const std::string& options) {
  std::vector<std::string> starts;
  for (const std::string& line : LinesOf(Expect(0, "dormouse list s --json " + options))) {
    starts.push_back(Must(json::FromJson<Summary>(line)).id.ToString().substr(0, 2));
  }
  std::ranges::sort(starts);
  return absl::StrJoin(starts, " ");
}

void Stocked::AddCrowd(int count) {
  Store store = Must(Store::Open(scratch_ / "s"));
  Owner owner = Must(store.Register({.machine = "web-9"}));
  Changes changes{.state = "", .unlock = true};
  for (uint64_t i = 1; std::cmp_less_equal(i, count); ++i) {
    changes.spawn.push_back({.id = {.high = uint64_t{0xd} << 60, .low = i}, .type = "crowd"});
  }
  ASSERT_OK(Must(owner.Create({.high = uint64_t{0xe} << 60}, "parent")).lock.Save(changes));
}

}  // namespace dormouse::test
