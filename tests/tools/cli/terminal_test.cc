// Text and tables for people, and values as people type them.

#include <string>

#include "tests/support/testing.h"
#include "tools/cli/arguments.h"
#include "tools/cli/words.h"
#include "tools/terminal/table.h"
#include "tools/terminal/text.h"

namespace dormouse::test {
namespace {

TEST(Terminal, EscapesAllThatATerminalWouldObeyOrHide) {
  using namespace std::string_literals;
  EXPECT_EQ(terminal::Escape("a\tb\r\n\0\x1b[2J\x7f"s), R"(a\tb\r\n\x00\x1b[2J\x7f)");
  EXPECT_EQ(terminal::Escape("\u009b\u202e\u2028\ufeff\U000e0041"),
            R"(\u009b\u202e\u2028\ufeff\U000e0041)");
  EXPECT_EQ(terminal::Escape("\x9b \xc0\x80 \xed\xa0\x80 \xe8\xab"),
            R"(\x9b \xc0\x80 \xed\xa0\x80 \xe8\xab)");
  EXPECT_EQ(terminal::Escape("é 請求 👩\u200d💻 C:\\x"), "é 請求 👩\u200d💻 C:\\x");
}

TEST(Terminal, AlignsByTheWidthOnTheScreen) {
  std::string text;
  terminal::Table table({{"NAME"}, {"N", true}, {"NOTE"}}, [&](std::string_view part) {
    text += part;
    return absl::OkStatus();
  });
  ASSERT_OK(table.Add({"請求書", "5", "wide"}));
  ASSERT_OK(table.Add({"e\u0301", "100", ""}));
  ASSERT_OK(table.Add({"a\nb", "", "x"}));
  ASSERT_OK(table.Add({std::string(81, '-'), "1"}));
  ASSERT_OK(table.Finish());
  EXPECT_EQ(text, "NAME      N  NOTE\n請求書    5  wide\ne\u0301       100\na\\nb         x\n" +
                      std::string(81, '-') + "    1\n");
}

TEST(Terminal, FiguresAreShort) {
  EXPECT_EQ(terminal::FormatCount(1, "timer"), "1 timer");
  EXPECT_EQ(terminal::FormatCount(1'234'567, "timer"), "1,234,567 timers");
  EXPECT_EQ(terminal::FormatBytes(1023), "1023 B");
  EXPECT_EQ(terminal::FormatBytes((1 << 20) - 1), "1.0 MiB");
  const absl::Time now = absl::UnixEpoch();
  EXPECT_EQ(cli::FromNow(now + absl::Seconds(7'505), now), "in 2h 5m");
  EXPECT_EQ(cli::FromNow(now - absl::Seconds(86'401), now), "1d ago");
  EXPECT_EQ(cli::FromNow(now - absl::Milliseconds(20), now), "20ms ago");
  EXPECT_EQ(cli::Shortened("abcd請求", 6), "abcd...");
}

TEST(Arguments, TimesAreAbsoluteOrHaveASign) {
  const absl::Time now = absl::FromUnixSeconds(1'000'000'000);
  const auto parse = [&](const char* text) { return cli::ParseTime("--due", text, now); };
  EXPECT_EQ(Must(parse("now")), now);
  EXPECT_EQ(Must(parse("-1d12h")), now - absl::Hours(36));
  EXPECT_EQ(Must(parse("now+90s")), now + absl::Seconds(90));
  EXPECT_EQ(Must(parse("2001-09-09 03:46:40+02:00")), now);
  for (const char* bad : {"", "2h", "+", "-5", "+d", "+1.5d", "+1d-2h", "+inf", "+9999999d",
                          "2030-01-01", "2030-01-01T00:00:00", "01/02/2030"}) {
    EXPECT_ERROR(parse(bad), Error::kInvalid, "--due") << bad;
  }
}

}  // namespace
}  // namespace dormouse::test
