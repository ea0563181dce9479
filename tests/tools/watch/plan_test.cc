#include "tools/manage/plan.h"

#include <string>
#include <vector>

#include "dormouse/config.h"
#include "tests/support/testing.h"

namespace dormouse::manage {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

KindStats Waiting(const std::string& type, int since = 0) {
  return {.type = type, .runnable_since = absl::FromUnixSeconds(since), .activatable = true};
}

class Planning : public ::testing::Test {
 protected:
  // The programs that are started.
  std::vector<std::string> Look(const std::vector<KindStats>& kinds, bool served = true) {
    std::vector<std::string> programs;
    for (const Plan::Start& start : plan_.Decide(now_, served, kinds)) {
      programs.push_back(plan_.arguments(start.command)[0]);
      last_ = start.command;
    }
    return programs;
  }

  // Ends the last to start, and returns how many seconds pass until a command is started for
  // `kinds`.
  int EndAndWait(bool succeeded, const std::vector<KindStats>& kinds) {
    plan_.Ended(now_, last_, succeeded);
    int seconds = 0;
    for (; Look(kinds).empty() && seconds < 1000; ++seconds) now_ += absl::Seconds(1);
    return seconds;
  }

  Plan plan_{{{"order", {"shop"}}, {"refund", {"shop"}}, {"invoice", {"books", "-q"}}}};
  absl::Duration now_;
  size_t last_ = 0;
};

TEST_F(Planning, StartsOnlyForWhatIsActivatable) {
  KindStats served = Waiting("order");
  served.activatable = false;
  EXPECT_THAT(Look({served, Waiting("Order"), Waiting("stranger")}), IsEmpty());
  EXPECT_THAT(plan_.Neglected({served, Waiting("invoice"), Waiting("stranger")}),
              ElementsAre("stranger"));
  EXPECT_THAT(Look({Waiting("order")}), ElementsAre("shop"));
}

TEST_F(Planning, KnowsAnImportedTypeByItsName) {
  EXPECT_THAT(Look({Waiting(HashedName("invoice").ToString())}), ElementsAre("books"));
}

TEST_F(Planning, RunsEachCommandOnceAtATime) {
  EXPECT_THAT(Look({Waiting("invoice"), Waiting("order"), Waiting("refund")}),
              ElementsAre("books", "shop"));
  now_ += absl::Hours(1);
  EXPECT_THAT(Look({Waiting("invoice", 5), Waiting("refund", 5)}), IsEmpty());
}

TEST_F(Planning, CommandsTakeTurnsAtAStoreThatIsNotServed) {
  std::vector<std::string> turns;
  for (int i = 0; i < 4; ++i) {
    const std::vector<KindStats> kinds{Waiting("invoice", i), Waiting("order", i)};
    for (const std::string& program : Look(kinds, /*served=*/false)) turns.push_back(program);
    now_ += absl::Seconds(1);
    EXPECT_THAT(Look(kinds, /*served=*/false), IsEmpty());
    plan_.Ended(now_, last_, /*succeeded=*/true);
  }
  EXPECT_THAT(turns, ElementsAre("books", "shop", "books", "shop"));
}

TEST_F(Planning, OneThatIsBackingOffDoesNotHoldUpAnother) {
  Look({Waiting("invoice")}, /*served=*/false);
  plan_.Ended(now_, last_, /*succeeded=*/false);
  EXPECT_THAT(Look({Waiting("invoice"), Waiting("order")}, /*served=*/false), ElementsAre("shop"));
}

TEST_F(Planning, BacksOffFromFailureWhateverWaits) {
  Look({Waiting("order")});
  int since = 0;
  for (const int seconds : {1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300}) {
    EXPECT_EQ(EndAndWait(/*succeeded=*/false, {Waiting("order", ++since)}), seconds);
  }
}

TEST_F(Planning, BacksOffFromSuccessThatLeavesTheSameWorkButNotFromNewWork) {
  KindStats pinned = Waiting("order");
  pinned.affinity = "elsewhere";
  Look({pinned});
  for (const int seconds : {1, 2, 4}) EXPECT_EQ(EndAndWait(/*succeeded=*/true, {pinned}), seconds);
  EXPECT_EQ(EndAndWait(/*succeeded=*/true, {Waiting("order", 9), pinned}), 0);
  EXPECT_EQ(EndAndWait(/*succeeded=*/true, {pinned}), 1);
}

TEST_F(Planning, ForgetsFailuresAfterASteadyRunOrALongRest) {
  const std::vector<KindStats> kinds{Waiting("order")};
  Look(kinds);
  for (const int seconds : {1, 2, 4}) EXPECT_EQ(EndAndWait(false, kinds), seconds);
  now_ += absl::Minutes(1);
  for (const int seconds : {1, 2, 4}) EXPECT_EQ(EndAndWait(false, kinds), seconds);
  plan_.Ended(now_, last_, /*succeeded=*/false);
  now_ += absl::Minutes(10);
  Look(kinds);
  EXPECT_EQ(EndAndWait(false, kinds), 1);
}

absl::StatusOr<Config> WithCommands(const std::string& lines) {
  return Config::Parse("[stores.s]\npath = 's'\n[stores.s.commands]\n" + lines, "f.toml");
}

TEST(CommandSettings, AreListsByExactType) {
  const Config config = test::Must(WithCommands("Order = ['a b', 'x,y', '']\n'A.B' = ['c']"));
  EXPECT_EQ(config.stores().at("s").commands,
            (Named<Arguments>{{"Order", {"a b", "x,y", ""}}, {"A.B", {"c"}}}));
}

TEST(CommandSettings, MistakesAreRefusedWithTheirLine) {
  for (const char* value : {"'host --quiet'", "[]", "['host', 1]", "[['host']]", "true"}) {
    EXPECT_ERROR(WithCommands(std::string("order = ") + value), Error::kInvalid,
                 "f.toml:4: the command for \"order\" must be a list");
  }
  EXPECT_ERROR(WithCommands("order = ['']"), Error::kInvalid, "names no program");
  EXPECT_ERROR(WithCommands("order = ['~/host']"), Error::kInvalid, "not expanded");
  EXPECT_ERROR(WithCommands(R"(order = ['a', "b\u0000"])"), Error::kInvalid, "NUL");
  EXPECT_ERROR(WithCommands("Shop.Order = ['a']"), Error::kInvalid, "in quotes");
  EXPECT_ERROR(Config::Parse("[stores.s]\npersistence = false\ncommands.a = ['b']", "f.toml"),
               Error::kInvalid, "can have no commands");
}

}  // namespace
}  // namespace dormouse::manage
