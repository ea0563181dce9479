// serve, events, and the other commands through a server.

#include <csignal>
#include <filesystem>

#include "tests/tools/cli/fixture.h"

namespace dormouse::test {
namespace {

class Serving : public Stocked {
 protected:
  void SetUp() override {
    Stocked::SetUp();
    server_.emplace(scratch_.path(), "exec dormouse serve s");
    ASSERT_EQ(
        server_->ReadLine(),
        "Listening at unix:" + std::filesystem::canonical(scratch_ / "s").string() + "/socket");
  }

  std::optional<Shell> server_;
};

TEST_F(Serving, AnAddressReadsAsTheDirectoryDoes) {
  for (const char* command : {"dump $S", "list $S --json", "show $S 6f --json", "state get $S 6f",
                              "dead-letters $S --json", "events $S", "list $S --count",
                              "sql $S 'SELECT * FROM InstancesTable ORDER BY 1'"}) {
    const std::string direct = Expect(0, std::string("S=s; dormouse ") + command);
    EXPECT_EQ(Expect(0, std::string("S=unix:s/socket; dormouse ") + command), direct);
  }
  Expect(0, "dormouse explain unix:s/socket a0", "suspended");
  Expect(0, "dormouse info unix:s/socket", "open in process " + std::to_string(server_->process()));
}

TEST_F(Serving, ChangesGoThroughTheSocketOfAStoreThatIsInUse) {
  Expect(0, "dormouse resume s --id a0", "Resumed");
  EXPECT_FALSE(Get(kPaused).suspended);
  Expect(0, "dormouse suspend unix:s/socket --id a0", "Suspended");
  EXPECT_TRUE(Get(kPaused).suspended);
  Expect(0, "printf new | dormouse state put s --id 6e");
  EXPECT_EQ(Get(kOverdue).state.view(), "new");
  EXPECT_FALSE(Get(kOverdue).locked_by);
  Expect(0, "dormouse purge s --older-than 0s --dead-letters", "2 dead letters");
  Expect(0, "mkdir here && cd here && dormouse backup unix:../s/socket b", "Made backup 1");
  Expect(0, "dormouse backups here/b --json", "\"number\":1");
  for (const std::string store : {"s", "unix:s/socket --set lock_grace=1s"})
    Expect(0, R"(echo '{"op":"count"}' | dormouse batch )" + store, "\"ok\":true");
}

TEST_F(Serving, WhatAServerCannotDoIsRefused) {
  for (const std::string command : {"verify", "compact", "init", "demo", "config show"})
    Expect(2, "dormouse " + command + " unix:s/socket", "give its directory");
  Expect(2, "dormouse batch unix:s/socket --set completion=keep", "its own clock and settings");
  Expect(3, "dormouse batch s --set completion=keep");
  Expect(3, "dormouse serve s");
  Expect(2, "DORMOUSE_TOKEN= DORMOUSE_TOKEN_FILE= dormouse serve t --listen grpc://localhost:0",
         "needs a token");
  Expect(2, "DORMOUSE_TOKEN= DORMOUSE_TOKEN_FILE=absent dormouse serve t", "absent");
  Expect(2, "dormouse serve t --listen 7411", "grpc://HOST:PORT");
  Expect(1, "dormouse list unix:absent", "no answer from");
}

TEST_F(Serving, EventsFollowsFailuresAcrossARestartAndSigtermClosesTheStore) {
  Shell events(scratch_.path(), "exec dormouse events s --follow");
  ASSERT_EQ(events.ReadLine(), "Following s.");
  WriteFile("script", std::string(R"({"op":"register","owner":"o","machine":"m","types":[]}
{"op":"create","owner":"o","lock":"l","type":"t","id":")") +
                          kBlank + R"("}
{"op":"release","lock":"l","error":"out of tea"})");
  Expect(0, "dormouse batch s <script");
  const auto hears = [&](const std::string& text) {
    while (const std::optional<std::string> line = events.ReadLine()) {
      if (line->find(text) != std::string::npos) return true;
    }
    return false;
  };
  EXPECT_TRUE(hears(std::string(kBlank) + "  t  failure: out of tea"));

  server_.emplace(scratch_.path(), "exec dormouse serve s");  // The first is killed.
  ASSERT_TRUE(server_->ReadLine());
  EXPECT_TRUE(hears("missed"));
  kill(server_->process(), SIGTERM);
  EXPECT_EQ(server_->Finish().exit_code, 0);
  EXPECT_FALSE(Info().crashed);
  Expect(1, "dormouse events s --follow", "nothing to follow");
  EXPECT_EQ(LinesOf(Expect(0, "dormouse events s --type t --limit 2")).size(), 2U);
}

}  // namespace
}  // namespace dormouse::test
