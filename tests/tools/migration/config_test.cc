#include "dormouse/config.h"

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/store.h"
#include "tests/tools/migration/files.h"

absl::Status RunCheckout(const std::string& file);  // In docs/config.md.

namespace dormouse {
namespace {

using test::Must;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

using Settings = test::WithFiles;

constexpr const char* kLayered = R"([defaults]
store = "orders"
time_to_unload = "5m"
lock_grace = "7s"
[stores.orders]
path = "./data/orders.dm/"
completion = "keep"
lock_grace = "8s"
indexed_properties = ["total", "region"]
[stores.plain]
path = "/var/lib/plain"
[stores.trial]
persistence = false
[services.checkout]
lock_grace = "9s"
memory_budget = "64MiB"
[services.quotes]
persistence = false
max_attempts = 3
)";

TEST_F(Settings, EachLevelInheritsAndOverrides) {
  const Config config = Must(Config::Parse(kLayered, "/etc/app/dormouse.toml"));
  const Configured orders = Must(config.FindStore("orders"));
  EXPECT_EQ(orders.path, "/etc/app/data/orders.dm");
  EXPECT_EQ(orders.locks.lock_grace, absl::Seconds(8));
  EXPECT_EQ(orders.options.memory_budget, Options().memory_budget);
  EXPECT_EQ(Must(config.FindStore("plain")).path, "/var/lib/plain");
  EXPECT_EQ(Must(config.FindStore("plain")).locks.lock_grace, absl::Seconds(7));

  const Configured checkout = Must(config.FindService("checkout"));
  EXPECT_EQ(checkout.store, "orders");
  EXPECT_EQ(checkout.path, orders.path);
  EXPECT_EQ(checkout.locks.lock_grace, absl::Seconds(9));
  EXPECT_EQ(checkout.host.time_to_unload, absl::Minutes(5));
  EXPECT_EQ(checkout.options.memory_budget, 64U << 20);
  EXPECT_THAT(checkout.lines, ElementsAre(Pair("completion", 7), Pair("indexed_properties", 9),
                                          Pair("lock_grace", 15), Pair("memory_budget", 16),
                                          Pair("time_to_unload", 3)));
  EXPECT_ERROR(config.FindService("orders"), Error::kNotFound, R"("checkout", "quotes")");
}

TEST_F(Settings, WhatNobodySetStaysUnset) {
  const Config config = Must(Config::Parse(kLayered, "dormouse.toml"));
  EXPECT_THAT(ToText(Must(config.FindService("checkout")).options.settings),
              ElementsAre(Pair("completion", "keep"), Pair("indexed_properties", "total,region")));
  EXPECT_TRUE(ToText(Must(config.FindStore("plain")).options.settings).empty());
}

TEST_F(Settings, EverySettingCanBeGiven) {
  Named<std::string> all = ToText(Options{.settings = StoreSettings::Defaults()});
  all.merge(ToText(LockSettings()));
  all.merge(ToText(HostSettings()));
  std::string text = "[stores.a]\npath = 'a'\n";
  for (const auto& [name, value] : all) text += absl::StrFormat("%s = '%s'\n", name, value);
  EXPECT_EQ(Must(Must(Config::Parse(text, "f")).FindStore("a")).lines.size(), all.size());
}

TEST_F(Settings, WithoutPersistenceNothingIsWritten) {
  const Config config = Must(Config::Load(Write("dormouse.toml", kLayered)));
  const Configured quotes = Must(config.FindService("quotes"));
  EXPECT_EQ(quotes.options.settings.max_attempts, 3U);
  EXPECT_OK(Store::Open(quotes.path, quotes.options));
  EXPECT_FALSE(std::filesystem::exists(quotes.path));
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "data"));
}

TEST_F(Settings, TakesAFileAsWindowsSavesIt) {
  const Config config = Must(
      Config::Parse("\xEF\xBB\xBF\r\n[Stores.a]\r\nPath = 'a'\r\nCOMPLETION = 'Keep'\r\n", "f"));
  EXPECT_EQ(Must(config.FindStore("a")).options.settings.completion, CompletionAction::kKeep);
}

TEST_F(Settings, RefusalsGiveTheFileTheLineAndTheName) {
  const std::string store = "[stores.a]\npath = 'a'\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\n[store.a]\n", "f:2: \"store\" is unknown"},
      {"completion = 'keep'", "f:1: \"completion\" is unknown here"},
      {"[defaults]\ncompleteion = 'keep'", "f:2: there is no setting \"completeion\""},
      {"[defaults]\nlock_grace = 30", "f:2: lock_grace is \"30\", but must be a duration"},
      {"[defaults]\nlock_grace = 00:00:30", "f:2: lock_grace must be text in quotes"},
      {"[defaults]\nmax_attempts = 0", "f:2: max_attempts must be from 1"},
      {"[defaults]\nmax_keys = -1", "f:2: max_keys is \"-1\""},
      {"[defaults]\nunhandled_action = 'stop'", "f:2: unhandled_action is \"stop\""},
      {"[defaults]\nindexed_properties = ['a,b']", "f:2: each item of indexed_properties"},
      {"[defaults]\nmax_keys = 1\nMAX_KEYS = 2", "is given twice"},
      {"[defaults]\nstore = 'b'\n" + store, R"(f:2: there is no store "b". The file has: "a")"},
      {"[defaults]\nmax_keys = = 1", "f:2: "},
      {"[[stores]]\npath = 'a'", "f:1: write each of the stores as [stores.NAME]"},
      {"[stores]\na = 'a'", "f:2: \"a\" must be under [stores.NAME]"},
      {"[stores.a]", "f:1: the store \"a\" needs a path"},
      {"[stores.a]\npath = 1", "f:2: path must be text"},
      {"[stores.a]\npath = \"a\\u0000b\"", "f:2: path must be text"},
      {"[stores.a]\npath = '~/a'", "f:2: path starts with ~"},
      {"[stores.'a/b']\npath = 'a'", "has a slash"},
      {store + "[stores.b]\npath = './a/'", R"(f:4: the stores "a" and "b" have the same path)"},
      {store + "[services.s]", "f:3: the service \"s\" needs a store"},
      {store + "[services.s]\nstore = 'a'\npath = 'b'", "f:5: there is no setting \"path\""},
      {store + "[services.s]\nstore = 'a'\ncompletion = 'keep'", "f:5: completion is kept in the"},
      {"[stores.a]\npersistence = false\n[services.s]\nstore = 'a'\npersistence = true",
       "f:3: the service \"s\" needs a store that has a path"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_ERROR(Config::Parse(text, "f"), Error::kInvalid, message) << text;
  }
  EXPECT_ERROR(Config::Load(scratch_ / "absent"), Error::kNotFound, "absent");
  EXPECT_ERROR(Config::Load(scratch_.path()), Error::kIoError, "directory");
  EXPECT_ERROR(Config::Load(Write("big", std::string(2 << 20, '\n'))), Error::kTooLarge, "1 MiB");
}

TEST_F(Settings, TheManualsExampleRuns) {
  std::ifstream page(DORMOUSE_DOCS "/config.md");
  std::string text(std::istreambuf_iterator<char>(page), {});
  text = text.substr(text.find("```toml\n") + 8);
  EXPECT_OK(RunCheckout(Write("dormouse.toml", text.substr(0, text.find("```")))));
  EXPECT_TRUE(std::filesystem::is_directory(scratch_ / "orders.dm"));
}

class SettingsCommands : public test::WithFiles {
 protected:
  SettingsCommands() {
    Write(
        "dormouse.toml",
        "[stores.orders]\npath = 'o.dm'\ncompletion = 'keep'\n[stores.trial]\npersistence = false\n"
        "[services.checkout]\nstore = 'orders'\nlocked_action = 'wait'\n");
    EXPECT_OK(Store::Open(scratch_ / "o.dm", {.settings = {.max_keys = 7}}));
  }
};

TEST_F(SettingsCommands, ShowSaysWhereEachValueCameFrom) {
  for (const char* arguments : {"", "orders", "./o.dm", "--service checkout"}) {
    EXPECT_THAT(
        Run(0, std::string("dormouse config show ") + arguments),
        AllOf(HasSubstr("completion keep dormouse.toml:3 (the store keeps \"delete\" until"),
              HasSubstr("max_keys 7 kept in the store\n"),
              HasSubstr("durability power built in\n")));
  }
  EXPECT_THAT(Run(0, "dormouse config show --service checkout --json"),
              HasSubstr(R"("locked_action":{"value":"wait","source":"file","file":"dormouse.toml",)"
                        R"("line":8,)"));
  EXPECT_THAT(Run(0, "dormouse config show trial"), HasSubstr("Store trial in memory"));
  Run(1, "dormouse config show ordres");
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "ordres"));
}

TEST_F(SettingsCommands, SetChangesOnlyWhatItIsGiven) {
  Run(0, "dormouse config set orders retention=720h max_attempts=3");
  Run(0, "dormouse config set o.dm encoding gzip");
  EXPECT_THAT(Run(2, "dormouse config set orders max_keys=1 max_attempts=0"), HasSubstr("1,000"));
  EXPECT_THAT(Run(2, "dormouse config set o.dm completion=delete"), HasSubstr("dormouse.toml:3"));
  EXPECT_THAT(Run(2, "dormouse config set orders durability=process"), HasSubstr("does not keep"));
  EXPECT_THAT(Run(2, "dormouse config set orders max_kyes=1"), HasSubstr("max_kyes"));
  EXPECT_THAT(Run(2, "dormouse config set trial max_keys=1"), HasSubstr("persistence = false"));
  EXPECT_THAT(Run(0, "dormouse config show orders"),
              AllOf(HasSubstr("retention 720h kept"), HasSubstr("max_attempts 3 kept"),
                    HasSubstr("encoding gzip kept"), HasSubstr("max_keys 7 kept"),
                    HasSubstr("the store keeps \"delete\"")));
  Run(1, "dormouse config set absent max_keys=1");
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "absent"));
}

TEST_F(SettingsCommands, BatchOpensANamedStoreAsAHostWould) {
  Run(0, "dormouse batch orders && dormouse batch trial");
  EXPECT_THAT(Run(0, "dormouse config show orders"),
              HasSubstr("completion keep dormouse.toml:3\n"));
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "orders"));
  EXPECT_FALSE(std::filesystem::exists(scratch_ / "trial"));
}

TEST_F(SettingsCommands, ANameIsNeverTakenForADirectory) {
  std::filesystem::create_directory(scratch_ / "away");
  Run(0, "cd away && dormouse config set orders max_keys=8 --config ../dormouse.toml");
  Run(0, "cd away && DORMOUSE_CONFIG=../dormouse.toml dormouse config set orders max_keys=9");
  Run(1, "DORMOUSE_CONFIG=absent.toml dormouse config set o.dm max_keys=1");

  EXPECT_OK(Store::Open(scratch_ / "orders"));
  EXPECT_THAT(Run(2, "dormouse config set orders max_keys=1"), HasSubstr("write ./orders or /"));
  Run(0, "dormouse config set ./orders max_keys=2");
  EXPECT_THAT(Run(0, "dormouse config show o.dm"), HasSubstr("max_keys 9 kept"));
}

}  // namespace
}  // namespace dormouse
