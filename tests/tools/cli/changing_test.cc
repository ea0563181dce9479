// The commands that change instances and messages.

#include <string>

#include "absl/strings/str_format.h"
#include "api/json/writer.h"
#include "tests/tools/cli/fixture.h"

namespace dormouse::test {
namespace {

using ::testing::HasSubstr;

using Changing = Stocked;

TEST_F(Changing, EachActionActsOnOneInstance) {
  Expect(0, "dormouse suspend s order/7 --reason audit", std::string("Suspended ") + kOverdue);
  EXPECT_EQ(Get(kOverdue).suspension_reason, "audit");
  Expect(0, "dormouse resume s 6e000000");
  EXPECT_FALSE(Get(kOverdue).suspended);
  EXPECT_EQ(Expect(0, "dormouse cancel s --key order/7 --json"),
            absl::StrFormat(R"({"id":"%s","dry_run":false,"ok":true,"error":null})"
                            "\n",
                            kOverdue));
  EXPECT_TRUE(Get(kOverdue).cancel_requested);
  Expect(0, "dormouse terminate s order/7 --reason stuck");
  EXPECT_EQ(Get(kOverdue).status, ExecutionStatus::kFaulted);
  EXPECT_EQ(Get(kOverdue).last_error, "stuck");
  Expect(1, "dormouse resume s --id 6e", "dormouse: completed: ");
  Expect(1, "dormouse resume s --id 6e --dry-run", "dormouse: completed: ");
  Expect(0, "dormouse unpin s --id a");
  EXPECT_FALSE(Get(kPaused).affinity);
  Expect(0, "dormouse unlock s order/1042");
  Expect(0, "dormouse delete s --id 6e");
  EXPECT_EQ(Listed(""), "6f a0 b0 c0");
}

TEST_F(Changing, NothingIsChosenByAccident) {
  Expect(2, "dormouse delete s", "--all");
  Expect(2, "dormouse delete s --min-attempts 0", "--all");
  Expect(2, "dormouse delete s ''", "empty");
  Expect(2, "dormouse delete s '' --type order", "not both");
  Expect(2, "dormouse delete s order/7 --all", "not both");
  Expect(2, "dormouse delete s --status '' --type order", "--status");
  Expect(2, "dormouse delete s --min-attempts '' --type order", "whole number");
  Expect(2, "dormouse delete s 6f1c", "8 of its digits");
  Expect(0, "dormouse delete s --type ''", "Deleted 0 instances.");
  Expect(2, "dormouse repost s", "--all");
  Expect(2, "dormouse purge s", "--older-than");
  Expect(2, "dormouse purge s --older-than ''", "duration");
  EXPECT_EQ(Info().instances, 5);
  EXPECT_EQ(Info().dead_letters, 2);
}

TEST_F(Changing, AFilterPassesOverWhatTheActionDoesNotConcern) {
  Expect(0, "dormouse suspend s --all --reason audit --dry-run", "Would suspend 3 instances.");
  Expect(0, "dormouse suspend s --all --reason audit", "Suspended 3 instances.");
  EXPECT_EQ(Listed("--suspension-reason audit"), "6e 6f c0");
  Expect(0, "dormouse resume s --suspension-reason audit", "Resumed 3 instances.");
  EXPECT_EQ(Listed("--suspended"), "a0");
  Expect(0, "dormouse unpin s --all", "Unpinned 1 instance.");
  Expect(0, "dormouse delete s --type order --created-until -1h", "Deleted 3 instances.");
  EXPECT_EQ(Listed(""), "6f a0");
}

TEST_F(Changing, ALargeChangeIsFinishedThoughItsReaderLeaves) {
  AddCrowd(2'100);
  EXPECT_EQ(Expect(0, "{ dormouse suspend s --type crowd --json; echo $? >&2; } | true"), "141\n");
  EXPECT_EQ(Expect(0, "dormouse list s --type crowd --suspended --count"), "2100\n");
}

TEST_F(Changing, AStoreInUseNamesItsProcessAndAllowsADryRun) {
  const auto writer = StartWriter();
  for (const char* command : {"suspend s order/7", "repost s --all", "post s order/7 --data x",
                              "state put s order/7", "purge s --older-than 1d", "compact s",
                              "repair s --to new", "destroy s", "destroy s --yes"}) {
    Expect(3, std::string("dormouse ") + command, absl::StrFormat("process %d", writer->process()));
  }
  EXPECT_THAT(Expect(1, "dormouse terminate s --all --dry-run", "Would terminate 3 instances."),
              HasSubstr(std::string("refuse: locked  ") + kOverdue));
  Expect(0, "dormouse terminate s --all --force --dry-run", "Would terminate 4 instances.");
  Expect(0, "dormouse unlock s --all --dry-run", "Would unlock 1 instance.");
}

TEST_F(Changing, PostTakesItsPayloadFromAnywhere) {
  WriteFile("payload", std::string("\0\xff", 2));
  Expect(0, "dormouse post s order/1042 --data one --message-id m", kSleeper);
  Expect(0, "dormouse post s order/1042 --data one --message-id m --json", R"("duplicate":true)");
  Expect(0, "dormouse post s 6f1c0a52 --file payload");
  Expect(0, "printf three | dormouse post s --key order/1042");
  const WholeInstance instance = Get(kSleeper);
  ASSERT_EQ(instance.messages.size(), 3);
  EXPECT_EQ(instance.messages[0].key, "order/1042");
  EXPECT_EQ(instance.messages[1].payload.view(), std::string("\0\xff", 2));
  EXPECT_EQ(instance.messages[2].payload, "three");

  Expect(1, "dormouse post s order/9 --data x", "not_found");
  Expect(1, "dormouse post s quote/3 --data x", "key_completed");
  Expect(1, "dormouse post s --key order/9 --data x --ttl 0s", "key_not_found");
  Expect(1, "yes | dormouse post s order/7", "max_value_bytes");
  EXPECT_THAT(OnTerminal(2, "dormouse post s order/7"), HasSubstr("standard input"));
  Expect(0, "dormouse post s --key order/9 --data x --ttl 7d", "waits");
  EXPECT_EQ(Info().early_messages, 2);
}

TEST_F(Changing, RepostKeepsWhatIsRefusedAsItsDryRunSays) {
  Expect(1, "dormouse repost s --all --dry-run", "Would repost 1 dead letter.");
  EXPECT_THAT(Expect(1, "dormouse repost s --all", "Reposted 1 dead letter."),
              HasSubstr("1 dead letter refused"));
  EXPECT_EQ(Info().early_messages, 2);
  Expect(0, "dormouse repost s --cause completed --to order/7");
  EXPECT_EQ(Get(kOverdue).messages.at(0).payload, "too late");
  EXPECT_EQ(Info().dead_letters, 0);
}

TEST_F(Changing, PurgeDoesWhatItsDryRunSays) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"11d", R"({"instances":0,"dead_letters":0,"more":false})"},
      {"1d --type other", R"({"instances":0,"dead_letters":0,"more":false})"},
      {"1d --uninitialized", R"({"instances":1,"dead_letters":0,"more":false})"},
      {"0s --max 2", R"({"instances":1,"dead_letters":1,"more":true})"},
      {"0s --dead-letters", R"({"instances":0,"dead_letters":1,"more":false})"}};
  for (const auto& [options, reply] : cases) {
    Expect(0, "dormouse purge s --dry-run --json --older-than " + options, reply);
    Expect(0, "dormouse purge s --json --older-than " + options, reply);
  }
  EXPECT_EQ(Listed(""), "6e 6f a0");
}

TEST_F(Changing, StatePutDisturbsNothingElse) {
  // kOverdue is left executing and recovered, with an attempt. kPaused is pinned and suspended.
  StartWriter().reset();
  WriteFile("new", std::string("new\0state", 9));
  for (const char* id : {kOverdue, kPaused, kSleeper}) {
    WholeInstance expected = Get(id);
    Expect(0, absl::StrFormat("dormouse state put s --id %s new", id), id);
    const WholeInstance after = Get(id);
    EXPECT_EQ(after.lost.has_value(), expected.lost.has_value());
    expected.state = std::string("new\0state", 9);
    expected.updated = after.updated;
    expected.events = after.events;
    expected.lost = after.lost;
    EXPECT_EQ(json::ToJson(after), json::ToJson(expected));
  }
  EXPECT_TRUE(Get(kOverdue).lost);
  EXPECT_EQ(Get(kOverdue).attempts, 1);
}

TEST_F(Changing, StatePutRefusesWhatIsLikelyAMistake) {
  Expect(2, "true | dormouse state put s order/7", "--allow-empty");
  Expect(1, "dormouse state put s order/7 absent", "cannot open absent");
  Expect(1, "echo x | dormouse state put s --id b0", "completed");
  Expect(1, "echo x | dormouse state put s --id c0", "not_ready");
  EXPECT_EQ(Get(kOverdue).state, "line one\nline two");
  Expect(0, "dormouse state get s order/7 | tr a-z A-Z | dormouse state put s order/7");
  EXPECT_EQ(Get(kOverdue).state, "LINE ONE\nLINE TWO");
  Expect(0, "true | dormouse state put s order/7 --allow-empty --json", R"("bytes":0)");
  EXPECT_EQ(Get(kOverdue).state, "");
}

}  // namespace
}  // namespace dormouse::test
