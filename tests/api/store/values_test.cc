// The public types that need no store.

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "dormouse/bytes.h"
#include "dormouse/clock.h"
#include "dormouse/errors.h"
#include "dormouse/id.h"
#include "dormouse/options.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

TEST(Bytes, CopiesShareOneBufferThatOutlivesTheOriginal) {
  const std::string text("a\0b", 3);
  Bytes original = text;
  const Bytes copy = original;
  EXPECT_EQ(copy.data(), original.data());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.data()) % 8, 0U);
  original = "other";
  EXPECT_EQ(copy.view(), text);
}

TEST(Bytes, ComparesByContent) {
  EXPECT_TRUE(Bytes("abc") == Bytes("abc"));
  EXPECT_FALSE(Bytes("abc") == Bytes("abd"));
  EXPECT_TRUE(Bytes("") == Bytes());
  EXPECT_TRUE(Bytes("").empty());
  EXPECT_NE(Bytes().data(), nullptr);
}

TEST(Bytes, BuildsInPlace) {
  const char* filled = nullptr;
  const Bytes bytes = Bytes::Build(4, [&](std::span<char> buffer) {
    std::ranges::fill(buffer, 'x');
    filled = buffer.data();
  });
  EXPECT_EQ(bytes.view(), "xxxx");
  EXPECT_EQ(bytes.data(), filled);
}

TEST(InstanceId, ReadsEitherCaseAndBracesAndPrintsLowerCase) {
  const InstanceId id{0x0123'4567'89ab'cdef, 0xfedc'ba98'7654'3210};
  EXPECT_EQ(id.ToString(), "01234567-89ab-cdef-fedc-ba9876543210");
  EXPECT_EQ(Must(InstanceId::Parse(id.ToString())), id);
  EXPECT_EQ(Must(InstanceId::Parse("{01234567-89AB-CDEF-FEDC-BA9876543210}")), id);
  EXPECT_TRUE(Must(InstanceId::Parse("00000000-0000-0000-0000-000000000000")).nil());
}

TEST(InstanceId, RefusesOtherText) {
  for (const char* text :
       {"", "{", "{}", "0123456789abcdeffedcba9876543210", "01234567-89ab-cdef-fedc-ba987654321",
        "01234567-89ab-cdef-fedc-ba98765432100", "01234567-89ab-cdef-fedc-ba987654321g",
        "0123456-789ab-cdef-fedc-ba9876543210", "-1234567-89ab-cdef-fedc-ba9876543210",
        "0x234567-89ab-cdef-fedc-ba9876543210", "{01234567-89ab-cdef-fedc-ba9876543210"}) {
    EXPECT_ERROR(InstanceId::Parse(text), Error::kInvalid, "not a UUID") << text;
  }
}

TEST(InstanceId, RandomOnesAreDistinctVersion4AndSortAsTheirText) {
  std::set<InstanceId> ids;
  for (int i = 0; i < 200; ++i) ids.insert(InstanceId::Random());
  EXPECT_EQ(ids.size(), 200U);
  std::string previous;
  for (const InstanceId id : ids) {
    EXPECT_THAT(id.ToString(), ::testing::MatchesRegex(".{14}4.{4}[89ab].{16}"));
    EXPECT_LT(std::exchange(previous, id.ToString()), id.ToString());
  }
}

TEST(Errors, EachCarriesItsNameAndMessage) {
  for (const char* name : Names(Error{})) {
    const Error error = FromName<Error>(name).value_or(Error::kInvalid);
    const absl::Status status = MakeError(error, "why");
    EXPECT_EQ(NameOf(error), name);
    EXPECT_EQ(ErrorOf(status), error);
    EXPECT_EQ(status.message(), "why");
  }
  EXPECT_TRUE(absl::IsDataLoss(MakeError(Error::kCorrupt, "")));
}

TEST(Errors, OtherStatusesHaveNoName) {
  EXPECT_EQ(ErrorOf(absl::OkStatus()), std::nullopt);
  EXPECT_EQ(ErrorOf(absl::NotFoundError("not_found")), std::nullopt);
}

TEST(SetByName, ReadsNamesSizesAndDurations) {
  Options options;
  EXPECT_OK(SetByName(options, "Completion", " KEEP "));
  EXPECT_OK(SetByName(options, "max_timers", "4096"));
  EXPECT_OK(SetByName(options, "memory_budget", "64MiB"));
  EXPECT_OK(SetByName(options, "busy_timeout", "1h30m"));
  EXPECT_EQ(options.settings.completion, CompletionAction::kKeep);
  EXPECT_EQ(options.settings.max_timers, 4096U);
  EXPECT_EQ(options.settings.encoding, std::nullopt);
  EXPECT_EQ(options.memory_budget, 64U << 20);
  EXPECT_EQ(options.busy_timeout, absl::Minutes(90));

  LockSettings locks;
  EXPECT_OK(SetByName(locks, "locked_action", "aggressive"));
  EXPECT_EQ(locks.locked_action, LockedAction::kAggressive);
}

TEST(SetByName, NamesWhatIsWrongAndChangesNothing) {
  Options options;
  EXPECT_ERROR(SetByName(options, "colour", "red"), Error::kInvalid, "colour");
  EXPECT_ERROR(SetByName(options, "encoding", "zip"), Error::kInvalid, "none, gzip");
  for (const char* text :
       {"", "-1", "1.5", "12 parsecs", "18446744073709551616", "17179869184GiB"}) {
    EXPECT_ERROR(SetByName(options, "max_keys", text), Error::kInvalid, "max_keys") << text;
  }
  for (const char* text : {"", "10", "-1s", "soon"}) {
    EXPECT_ERROR(SetByName(options, "busy_timeout", text), Error::kInvalid, "busy_timeout") << text;
  }
  EXPECT_TRUE(ToText(options.settings).empty());
  EXPECT_EQ(options.busy_timeout, Options().busy_timeout);
}

TEST(SetByName, ReadsWhatToTextWrites) {
  const Named<std::string> texts = ToText(StoreSettings::Defaults());
  Options options;
  for (const auto& [name, text] : texts) EXPECT_OK(SetByName(options, name, text));
  EXPECT_EQ(options.settings.completion, CompletionAction::kDelete);
  EXPECT_EQ(options.settings.max_state_bytes, 64U << 20);
  EXPECT_EQ(ToText(options.settings), texts);
}

TEST(ManualClock, AdvanceMovesBothClocksAndSetOnlyTheWall) {
  ManualClock clock(absl::UnixEpoch());
  clock.Advance(absl::Seconds(5));
  clock.Advance(absl::Seconds(-1));
  EXPECT_EQ(clock.Now().wall, absl::FromUnixSeconds(5));
  clock.Set(absl::FromUnixSeconds(-100));
  EXPECT_EQ(clock.Now().wall, absl::FromUnixSeconds(-100));
  EXPECT_EQ(clock.Now().monotonic, absl::Seconds(5));
}

TEST(ManualClock, TellsAWatcherForAsLongAsItLives) {
  ManualClock clock(absl::UnixEpoch());
  int jumps = 0;
  auto watcher = std::make_shared<std::function<void()>>([&] { ++jumps; });
  clock.Watch(watcher);
  clock.Advance(absl::Seconds(1));
  clock.Set(absl::UnixEpoch());
  watcher.reset();
  clock.Advance(absl::Seconds(1));
  EXPECT_EQ(jumps, 2);
}

}  // namespace
}  // namespace dormouse::test
