#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <random>
#include <string>

#include "api/json/reader.h"
#include "api/json/writer.h"
#include "dormouse/changes.h"
#include "dormouse/options.h"
#include "dormouse/query.h"
#include "tests/support/testing.h"

namespace dormouse::json {
namespace {

using test::Must;
using ::testing::HasSubstr;
using ::testing::Not;

absl::Time At(int year, int month, int day) {
  return absl::FromCivil(absl::CivilDay(year, month, day), absl::UTCTimeZone());
}

// Types that the library has never heard of.
enum class Colour : uint8_t { kRed, kGreen };
constexpr auto Names(Colour /*tag*/) { return std::array{"red", "green"}; }

struct Part {
  Colour colour = Colour::kRed;
  uint8_t count = 0;

  static void Fields(auto& self, auto&& visit) {
    visit("colour", self.colour);
    visit("count", self.count);
  }
};

struct Kit {
  Part main{};
  std::vector<Part> spares{};
  Named<std::optional<Part>> extras{};
  double weight = 0;
  absl::Duration wait{};

  static void Fields(auto& self, auto&& visit) {
    visit("main", self.main);
    visit("spares", self.spares);
    visit("extras", self.extras);
    visit("weight", self.weight);
    visit("wait", self.wait);
  }
};

template <class T>
void ExpectForm(const T& value, const std::string& text) {
  EXPECT_EQ(ToJson(value), text);
  EXPECT_EQ(Must(FromJson<T>(text)), value) << text;
}

TEST(Json, NewTypesNeedOnlyTheirFieldsAndNames) {
  const std::string text =
      R"({"main":{"colour":"green","count":2},"spares":[{"colour":"red","count":255}],)"
      R"("extras":{"a":null,"b":{"colour":"red","count":0}},"weight":0.5,"wait":"1m30s"})";
  const Kit kit = Must(FromJson<Kit>(text));
  EXPECT_EQ(kit.main.colour, Colour::kGreen);
  EXPECT_EQ(kit.spares.at(0).count, 255);
  EXPECT_EQ(kit.extras.at("a"), std::nullopt);
  EXPECT_EQ(kit.wait, absl::Seconds(90));
  EXPECT_EQ(ToJson(kit), text);
}

TEST(Json, AFieldLeftOutKeepsItsDefault) {
  const auto options = Must(FromJson<OwnerOptions>(R"({"lock_grace":"10s"})"));
  EXPECT_EQ(options.locks.lock_grace, absl::Seconds(10));
  EXPECT_EQ(options.locks.lock_renewal_period, LockSettings().lock_renewal_period);
}

TEST(Json, ADurationMayBeGivenInMilliseconds) {
  EXPECT_EQ(Must(FromJson<Changes>(R"({"send":[{"ttl_ms":0}]})")).send.at(0).ttl,
            absl::ZeroDuration());
  EXPECT_EQ(Must(FromJson<Filter>(R"({"locked_for_ms":1500})")).locked_for, absl::Seconds(1.5));
  EXPECT_EQ(Must(FromJson<Filter>("{}")).locked_for, std::nullopt);
  EXPECT_EQ(Must(FromJson<Kit>(R"({"wait_ms":18446744073709551615})")).wait,
            absl::InfiniteDuration());
  EXPECT_ERROR(FromJson<Kit>(R"({"wait_ms":-1})"), Error::kInvalid, "wait_ms is -1");
  EXPECT_ERROR(FromJson<Kit>(R"({"wait_ms":1,"wait":"1ms"})"), Error::kInvalid, "given with wait");
  EXPECT_ERROR(FromJson<Kit>(R"({"weight_ms":1})"), Error::kInvalid, "not a known field");
}

TEST(Json, AGrantSurvivesARoundTrip) {
  Grant grant;
  grant.id = InstanceId::Random();
  grant.status = ExecutionStatus::kExecuting;
  grant.state = std::string("\0\xff", 2);
  grant.timers = {{"t", At(2030, 1, 1)}};
  grant.locked_by = "web-1";
  grant.fence = Fence{7};
  grant.reasons = {Reason::kRecovered, Reason::kTimer};
  const Grant copy = Must(FromJson<Grant>(ToJson(grant)));
  EXPECT_EQ(copy.id, grant.id);
  EXPECT_EQ(copy.state, grant.state);
  EXPECT_EQ(copy.timers, grant.timers);
  EXPECT_EQ(copy.reasons, grant.reasons);
  EXPECT_EQ(ToJson(copy), ToJson(grant));
}

TEST(Json, EachKindHasItsForm) {
  ExpectForm(Bytes("hello"), R"("aGVsbG8=")");
  ExpectForm(Bytes(), R"("")");
  ExpectForm(InstanceId{0xab, 1}, R"("00000000-0000-00ab-0000-000000000001")");
  ExpectForm(Fence{~uint64_t{0}}, R"("18446744073709551615")");
  ExpectForm(~uint64_t{0}, "18446744073709551615");
  ExpectForm(absl::Seconds(10), R"("10s")");
  ExpectForm(absl::InfiniteDuration(), R"("inf")");
  ExpectForm(At(1, 1, 1), R"("0001-01-01T00:00:00Z")");
  ExpectForm(At(10000, 1, 1) - absl::Microseconds(1), R"("9999-12-31T23:59:59.999999Z")");
  ExpectForm(std::string("Müller \"☃\""), R"("Müller \"☃\"")");
}

TEST(Json, WhatHasNoFormIsNull) {
  EXPECT_EQ(ToJson(absl::InfiniteFuture()), "null");
  EXPECT_EQ(ToJson(At(10000, 1, 1)), "null");
  EXPECT_EQ(ToJson(std::nan("")), "null");
  EXPECT_EQ(ToJson(std::bit_cast<Colour>(uint8_t{9})), "null");
}

TEST(Json, TimesNeedAnOffsetAndAFourDigitYear) {
  for (const char* text :
       {"2030-01-01T14:00:00+14:00", "2029-12-31t23:00:00.000-01:00", "2030-01-01 00:00:00z"}) {
    EXPECT_EQ(FromRfc3339(text), At(2030, 1, 1)) << text;
  }
  for (const char* text :
       {"2030-01-01T00:00:00", "2030-01-01T00:00:00.5", "2030-01-01", "30-1-1T0:0:0Z",
        "2030-02-30T00:00:00Z", "infinite-future", "          infinite-future", "",
        "0000-12-31T23:59:59Z", "0001-01-01T00:00:00+01:00", "10000-01-01T00:00:00Z"}) {
    EXPECT_EQ(FromRfc3339(text), std::nullopt) << text;
  }
}

TEST(Json, PropertiesKeepTheirTypes) {
  ExpectForm(Property(true), "true");
  ExpectForm(Property(int64_t{1}), "1");
  ExpectForm(Property(std::numeric_limits<int64_t>::min()), "-9223372036854775808");
  ExpectForm(Property(1.0), "1.0");
  ExpectForm(Property(1e19), "1e+19");
  ExpectForm(Property(std::string("2030-01-01T00:00:00Z")), R"("2030-01-01T00:00:00Z")");
  ExpectForm(Property(At(2030, 1, 1)), R"({"time":"2030-01-01T00:00:00Z"})");
  ExpectForm(Property(Bytes("a")), R"({"bytes":"YQ=="})");
}

TEST(Json, AnIntegerThatDoesNotFitIsRefused) {
  for (const char* text : {"9223372036854775808", "-9223372036854775809", "18446744073709551616"}) {
    EXPECT_ERROR(FromJson<Property>(text), Error::kInvalid, "must be an integer from");
  }
  EXPECT_ERROR(FromJson<uint64_t>("-1"), Error::kInvalid);
  EXPECT_EQ(Must(FromJson<uint64_t>("3.00e4")), 30'000);
  EXPECT_ERROR(FromJson<uint64_t>("9007199254740993.0"), Error::kInvalid);
  EXPECT_ERROR(FromJson<uint64_t>(R"("1")"), Error::kInvalid);
  EXPECT_ERROR(FromJson<uint64_t>("1.5"), Error::kInvalid);
  EXPECT_ERROR(FromJson<Property>("1e999"), Error::kInvalid);
}

TEST(Json, AStringThatIsNotUtf8ReadsBack) {
  ExpectForm(std::string("\xff"), "\"\uFFFDbase64:/w==\"");
  ExpectForm(Named<bool>{{"\xff", true}}, "{\"\uFFFDbase64:/w==\":true}");
  ExpectForm(std::string("base64:/w=="), R"("base64:/w==")");
  const std::string lookalike = "\uFFFDbase64:/w==";
  EXPECT_EQ(Must(FromJson<std::string>(ToJson(lookalike))), lookalike);
  EXPECT_ERROR(FromJson<std::string>(R"("\ufffdbase64:?")"), Error::kInvalid, "no base64");
  EXPECT_EQ(ToJson(Prose{"key \xff"}), R"("key \\xff")");
}

TEST(Json, ControlCharactersAreEscaped) {
  ExpectForm(std::string("\x1b[2J\n\x7f\u009b\u00a0"), "\"\\u001b[2J\\n\\u007f\\u009b\u00a0\"");
  const absl::Status refusal = FromJson<Changes>(R"({"\u001b":1})").status();
  EXPECT_THAT(std::string(refusal.message()), Not(HasSubstr("\x1b")));
}

TEST(Json, RandomValuesReadBack) {
  constexpr std::array kPieces{"a",      "\"",         "\\",           "\x01",
                               "\x7f",   "\xc2",       "\x9b",         "\xff",
                               "\u00e9", "\U0001F42D", "\xed\xa0\x80", "\uFFFDbase64:"};
  for (const uint64_t seed : test::Seeds(500)) {
    std::mt19937_64 random(seed);
    const auto text = [&] {
      std::string made;
      for (auto n = random() % 5; n > 0; --n) {
        made += random() % 4 == 0 ? std::string(300, 'x') : kPieces[random() % kPieces.size()];
      }
      return made;
    };
    std::string bytes(random() % (seed % 50 == 0 ? 40'000 : 8), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const auto real = std::bit_cast<double>(random());
    const Named<Property> properties{
        {text(), text()},
        {"bytes", Bytes(bytes)},
        {"integer", static_cast<int64_t>(random())},
        {"real", std::isfinite(real) ? real : 0.0},
        {"time", At(1, 1, 1) + absl::Microseconds(random() % 315'000'000'000'000'000)}};
    const std::string json = ToJson(properties);
    ASSERT_EQ(Must(FromJson<Named<Property>>(json)), properties) << "seed " << seed;
    ASSERT_EQ(json.find_first_of("\x01\x7f"), std::string::npos) << "seed " << seed;
    ASSERT_THAT(json, Not(HasSubstr("\u009b"))) << "seed " << seed;
  }
}

TEST(Json, ARefusalNamesThePath) {
  const auto kit = [](const char* text, const char* message) {
    EXPECT_ERROR(FromJson<Kit>(text), Error::kInvalid, message);
  };
  kit(R"({"mian":{}})", "mian is not a known field");
  kit(R"({"spares":[{},{"size":1}]})", "spares[1].size is not a known field");
  kit(R"({"spares":[{"count":256}]})", "spares[0].count is 256, but must be an integer from 0 to");
  kit(R"({"extras":{"a b":{"colour":1}}})", R"(extras."a b".colour is 1, but must be one of red,)");
  kit(R"({"main":null})", "main is null, but must be an object");
  kit(R"({"wait":10})", "wait is 10, but must be a duration");
  kit(R"({"weight":"1"})", R"(weight is "1", but must be a number)");
  kit("[]", "the JSON is an array, but must be an object");

  const auto changes = [](const char* text, const char* message) {
    EXPECT_ERROR(FromJson<Changes>(text), Error::kInvalid, message);
  };
  changes(R"({"unlock":"true"})", "unlock is");
  changes(R"({"add_keys":"k"})", "must be an array");
  changes(R"({"add_keys":[1]})", "add_keys[0] is 1, but must be a string");
  changes(R"({"properties":{"p":[]}})", "properties.p is an array");
  changes(R"({"properties":{"p":{"time":"soon"}}})", "properties.p.time is");
}

TEST(Json, Base64IsStrict) {
  for (const char* text : {R"("hello world!")", R"("YQ")", R"("YQ..")", R"("YQ==YQ==")",
                           R"("YW\nJj\n\n\n")", R"("====")", R"("-_-_")", "1234"}) {
    EXPECT_ERROR(FromJson<Bytes>(text), Error::kInvalid, "must be base64") << text;
  }
}

TEST(Json, ARepeatedNameIsRefused) {
  EXPECT_ERROR(FromJson<Changes>(R"({"unlock":true,"unlock":false})"), Error::kInvalid,
               "unlock is given twice");
  EXPECT_ERROR(FromJson<Changes>(R"({"metadata":{"m":null,"m":""}})"), Error::kInvalid,
               "metadata.m is given twice");
  EXPECT_ERROR(FromJson<Named<bool>>(R"({"a":true,"\ufffdbase64:YQ==":true})"), Error::kInvalid,
               "given twice");
  EXPECT_ERROR(FromJson<Property>(R"({"bytes":"","bytes":""})"), Error::kInvalid);
}

TEST(Json, BadSyntaxGivesItsPlaceAndAShortMessage) {
  for (const char* text : {"", "{", "{} {}", "{'a':1}", R"({"a":1,})", "\"\xff\""}) {
    EXPECT_ERROR(Parse(text), Error::kInvalid, "bad JSON at byte") << text;
  }
  EXPECT_ERROR(Parse(std::string("{}\0{}", 5)), Error::kInvalid, "byte 3: a NUL");
  const std::string long_text = '"' + std::string(100'000, '?');
  EXPECT_ERROR(Parse(long_text + "\"?"), Error::kInvalid, "byte 100003");
  EXPECT_ERROR(Parse(long_text + '\\'), Error::kInvalid, "bad JSON");
  EXPECT_LT(Parse(long_text).status().message().size(), 300);
  EXPECT_LT(FromJson<Bytes>(long_text + '"').status().message().size(), 300);
}

TEST(Json, DepthAndSizeAreBounded) {
  const auto nested = [](size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_OK(Parse(nested(kMaxDepth)));
  EXPECT_ERROR(Parse(nested(kMaxDepth + 1)), Error::kInvalid, "levels deep");
  EXPECT_ERROR(Parse(nested(1'000'000)), Error::kInvalid, "levels deep");
  std::string wide = "[";
  EXPECT_ERROR(Parse("[0,0]", /*max_values=*/2), Error::kTooLarge, "more than 2 values");
  for (size_t i = 0; i < kMaxValues; ++i) wide += "0,";
  EXPECT_ERROR(Parse(wide + "0]"), Error::kTooLarge, "values");
}

}  // namespace
}  // namespace dormouse::json
