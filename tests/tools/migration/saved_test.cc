#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "tests/tools/migration/files.h"
#include "tools/sql/saved/binary_xml.h"
#include "tools/sql/saved/dates.h"
#include "tools/sql/saved/folder.h"

namespace dormouse::sql {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Values as bcp spells them, but for NULL and empty text.
using Cells = std::vector<std::optional<std::string>>;
using Tables = std::map<Table, std::vector<Cells>>;

constexpr std::nullopt_t kNo = std::nullopt;
constexpr size_t kReason = InfoOf(Table::kInstances).Find("SuspensionReason");
constexpr const char* kGuid = "0123ABCD-0000-4000-8000-00000000000F";
constexpr const char* kTime = "2031-07-09 08:30:15.997";

Cells Instance(int number, const std::optional<std::string>& reason,
               const std::optional<std::string>& bookmarks) {
  // clang-format off
  return {absl::StrFormat("0123ABCD-0000-4000-8000-%012X", number), std::to_string(number), kNo,
          kNo, "00FF10AB", kNo, kNo, kNo, "0", "0", "2", kTime, kTime, kNo, kGuid, "1",
          kNo, reason, bookmarks, "node 1", "Idle", "1", reason ? "1" : "0", "0", "0", "1"};
  // clang-format on
}

Tables Sample() {
  Cells promotion = {"1", "Parcel", "12.5", "", "two\r\nlines"};
  promotion.resize(columns::kPromotions.size());
  promotion[2 + kPromotedScalars] = "CAFE";
  return {
      {Table::kInstances,
       {Instance(1, "\"Maß\" \tvoll, 😀;\r\n\r\n\tat Ship()|", ""),
        Instance(2, kNo, "[a: wait,\tthen; go]\r\n[b: B]\r\n"), Instance(3, kNo, kNo)}},
      {Table::kKeys, {{kGuid, "1", "2", "0", kNo, "1"}}},
      {Table::kMetadataChanges, {{"3", "8", "0", "0B"}}},
      {Table::kDeployments, {{"1", kGuid, "Site", "/a/b.xamlx", "/a", "Parcels", "urn:p"}}},
      {Table::kPromotions, {promotion}},
      {Table::kIdentities, {{"1", kGuid, kGuid, kNo, kNo, kNo, kNo, kNo, kNo}}},
  };
}

struct Style {
  bool grid = false;  // As SSMS writes, and otherwise as bcp does.
  bool header = false;
  enum Quote : uint8_t { kNever, kIfNeeded, kAlways } quote = kNever;
  char separator = '\t';
  std::string row_end = "\r\n";
  std::string extension = ".dat";
  bool lower = false;
};
const Style kBcp;
const Style kSsms = {
    .grid = true, .header = true, .quote = Style::kIfNeeded, .separator = ',', .extension = ".csv"};

std::string Spell(const std::optional<std::string>& cell, Type type, const Style& style) {
  std::string text = cell.value_or(style.grid ? "NULL" : "");
  if (style.lower && type != Type::kText && type != Type::kVariant) absl::AsciiStrToLower(&text);
  if (cell && type == Type::kBlob && style.grid) text = "0x" + text;
  if (cell == "" && !style.grid) text = std::string(1, '\0');
  const bool needed = text.find_first_of(std::string("\"\r\n") + style.separator) != text.npos;
  if (style.quote == Style::kNever || (style.quote == Style::kIfNeeded && !needed)) return text;
  return '"' + absl::StrReplaceAll(text, {{"\"", "\"\""}}) + '"';
}

std::string Save(Table table, const std::vector<Cells>& rows, const Style& style) {
  const std::span<const Column> all = InfoOf(table).columns;
  std::string text;
  for (size_t i = 0, count = rows.empty() ? all.size() : rows[0].size(); style.header && i < count;
       ++i) {
    const std::string name(all[i].name);
    text += Spell(style.lower ? absl::AsciiStrToLower(name) : name, Type::kText, style);
    text += i + 1 < count ? std::string(1, style.separator) : style.row_end;
  }
  for (const Cells& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += Spell(row[i], i < all.size() ? all[i].type : Type::kText, style);
      text += i + 1 < row.size() ? std::string(1, style.separator) : style.row_end;
    }
  }
  return text;
}

std::string ToUtf16(const std::string& text, bool big_endian = false) {
  const std::u16string units =
      u'\uFEFF' + std::filesystem::path(std::u8string(text.begin(), text.end())).u16string();
  std::string bytes;
  for (const char16_t unit : units) {
    for (const int shift : {0, 8})
      bytes += static_cast<char>(unit >> (big_endian ? 8 - shift : shift));
  }
  return bytes;
}

struct Recorder : Staging {
  void Begin(Table table, std::string file) override {
    files[table] = std::move(file);
    tables[table];
  }
  absl::Status Add(Table table, uint64_t /*number*/, Row row) override {
    Cells& cells = tables[table].emplace_back();
    for (const Value& value : row) cells.push_back(Show(value));
    return absl::OkStatus();
  }
  void Refuse(Table table, uint64_t number, std::string cause) override {
    refusals.push_back(absl::StrFormat("%s %d: %s", files[table], number, cause));
  }

  static std::optional<std::string> Show(const Value& value) {
    if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
    if (const auto* text = std::get_if<std::string_view>(&value)) return std::string(*text);
    if (const auto* id = std::get_if<InstanceId>(&value))
      return absl::AsciiStrToUpper(id->ToString());
    if (const auto* blob = std::get_if<Blob>(&value)) {
      return absl::AsciiStrToUpper(absl::BytesToHexString(std::string(blob->bytes)));
    }
    if (const auto* time = std::get_if<absl::Time>(&value)) {
      return absl::FormatTime("%Y-%m-%d %H:%M:%E3S", *time, absl::UTCTimeZone());
    }
    return kNo;
  }

  std::map<Table, std::string> files;
  Tables tables;
  std::vector<std::string> refusals;
};

class Saved : public test::WithFiles {
 protected:
  using Edit = std::function<std::string(const std::string&)>;

  void Put(const Style& style, const Edit& edit = {}) {
    std::filesystem::remove_all(scratch_ / "in");
    for (const auto& [table, rows] : tables_) {
      const std::string name = std::string(InfoOf(table).name) + style.extension;
      const std::string text = Save(table, rows, style);
      Write("in/" + (style.lower ? absl::AsciiStrToLower(name) : name), edit ? edit(text) : text);
    }
  }
  Recorder Read() {
    Recorder recorder;
    EXPECT_OK(ReadSavedFolder(scratch_ / "in", recorder));
    return recorder;
  }
  void ExpectSame(const Style& style, const Edit& edit = {}) {
    Put(style, edit);
    const Recorder read = Read();
    EXPECT_THAT(read.refusals, IsEmpty());
    EXPECT_EQ(read.tables, tables_);
  }
  std::vector<std::string> Refusals(const Style& style, const Edit& edit = {}) {
    Put(style, edit);
    return Read().refusals;
  }
  std::vector<Cells>& instances() { return tables_[Table::kInstances]; }

  Tables tables_ = Sample();
};

TEST_F(Saved, EveryWayOfSavingGivesTheSameRows) {
  for (int bits = 0; bits < 8; ++bits) {
    for (const char separator : {'\t', ',', ';', '|'}) {
      SCOPED_TRACE(absl::StrFormat("%d %c", bits, separator));
      Style style = {.header = (bits & 1) != 0,
                     .separator = separator,
                     .row_end = (bits & 2) != 0 ? "\n" : "\r\n",
                     .lower = (bits & 4) != 0};
      ExpectSame(style);
      style.grid = true;
      style.extension = ".csv";
      for (const auto quote : {Style::kIfNeeded, Style::kAlways}) {
        style.quote = quote;
        ExpectSame(style);
      }
    }
  }
  ExpectSame({.extension = ".csv"});
  ExpectSame({.grid = true, .quote = Style::kIfNeeded, .extension = ".txt"});
  instances()[0][kReason] = "older versions, of SSMS\r\nquote \"nothing\"";
  ExpectSame({.grid = true, .separator = ',', .extension = ".csv"});
}

TEST_F(Saved, WhatSurroundsTheRowsMakesNoDifference) {
  const std::vector<Edit> edits = {
      [](auto& text) { return "\xEF\xBB\xBF" + text; },
      [](auto& text) { return ToUtf16(text); },
      [](auto& text) { return ToUtf16(text, true); },
      [](auto& text) { return ToUtf16(text).substr(2); },
      [](auto& text) { return absl::StrReplaceAll(text, {{"\r\n", "\n"}}); },
      [](auto& text) { return absl::StrReplaceAll(text, {{"\r\n", "\r"}}); },
      [](auto& text) { return text.substr(0, text.size() - 2); },
      [](auto& text) { return "sep=,\r\n2031 export,,,,,\r\n\r\n" + text + "\r\n,,,\r\n \t\r\n"; },
      [](auto& text) { return absl::StrReplaceAll(text, {{"\n0123ABCD", "\n\r\n0123ABCD"}}); },
  };
  for (const Edit& edit : edits) {
    SCOPED_TRACE(&edit - edits.data());
    ExpectSame(kBcp, edit);
    ExpectSame(kSsms, edit);
  }
}

TEST_F(Saved, ABareLineFeedInTextStays) {
  instances()[0][kReason] = "one\ntwo\rthree";
  ExpectSame({.row_end = "\n"});
  ExpectSame(kSsms);
}

TEST_F(Saved, ACountOfRowsIsChecked) {
  Put(kSsms);
  const std::string keys = Save(Table::kKeys, tables_[Table::kKeys], kSsms);
  Write("in/KeysTable.csv", keys + "\r\n(1 row affected)\r\n\r\nCompletion time: 2031-07-09\r\n");
  EXPECT_THAT(Read().refusals, IsEmpty());
  Write("in/KeysTable.csv", keys + "(2 rows affected)");
  EXPECT_THAT(Read().refusals, ElementsAre(HasSubstr("KeysTable.csv 0: line 3 says \"(2 rows")));
}

TEST_F(Saved, AHeaderGivesTheOrderOfTheColumns) {
  Put(kSsms);
  const auto changes = [&](const std::string& text) {
    Write("in/InstanceMetadataChangesTable.csv", text);
    return Read();
  };
  EXPECT_EQ(
      changes("Change, [Change Time],surrogate_instance_id,EncodingOption,\n0x0B,8.0,3,0,").tables,
      tables_);
  EXPECT_THAT(changes("SurrogateInstanceId,ChangeTime,Change\n3,8,0x0B").refusals,
              ElementsAre(HasSubstr("lacks the column EncodingOption")));
  EXPECT_THAT(changes("SurrogateInstanceId,ChangeTime,EncodingOption,Change,Note\n").refusals,
              ElementsAre(HasSubstr("has the column \"Note\", which the table lacks")));
}

TEST_F(Saved, AnyTextSurvivesOrIsRefused) {
  const std::vector<std::string> parts = {"\t", "\r\n", ",", "\"", "[", "]",
                                          "1",  "0",    "é", " ",  "x"};
  size_t accepted = 0;
  for (const uint64_t seed : test::Seeds(10)) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const auto text = [&] {
      std::string made;
      for (size_t n = random() % 30; n > 0; --n) made += parts[random() % parts.size()];
      return made;
    };
    instances().clear();
    for (int n = 1; n <= 30; ++n) {
      instances().push_back(Instance(n, random() % 2 == 0 ? kNo : std::optional(text()),
                                     random() % 2 == 0 ? "" : "[" + text() + "]\r\n"));
    }
    ExpectSame(kSsms);
    ExpectSame({.separator = '~'});
    Put(kBcp);
    Recorder read = Read();
    EXPECT_THAT(read.refusals, ::testing::Each(HasSubstr("ambiguous")));
    EXPECT_THAT(read.tables[Table::kInstances], ::testing::IsSubsetOf(instances()));
    EXPECT_EQ(read.tables[Table::kInstances].size() + read.refusals.size(), instances().size());
    accepted += read.tables[Table::kInstances].size();
  }
  EXPECT_GT(accepted, 0U);
}

TEST_F(Saved, ChunksMayEndAnywhere) {
  std::string reason;
  for (int i = 0; i < 30'000; ++i) reason += "😀\r\nx";  // An odd length in both encodings.
  instances()[0][kReason] = reason;
  instances()[1][4] = std::string(300'000, 'A');
  ExpectSame(kSsms);
  ExpectSame(kBcp, [](auto& text) { return ToUtf16(text); });
}

TEST_F(Saved, Schema40HasNoIdentities) {
  const std::vector<Cells> identities = tables_.extract(Table::kIdentities).mapped();
  for (const Style& style : {kBcp, kSsms}) {
    EXPECT_THAT(Refusals(style),
                ElementsAre(HasSubstr("DefinitionIdentityTable 0: the table is miss")));
  }
  for (Cells& row : instances()) row.pop_back();
  ExpectSame(kSsms);
  ExpectSame(kBcp);
  Write("in/DefinitionIdentityTable.dat", "");
  EXPECT_EQ(Read().tables, tables_);
  tables_[Table::kIdentities] = identities;
  EXPECT_THAT(Refusals({.separator = '~'}),
              ::testing::Contains(HasSubstr("25 columns, and should have 26")).Times(3));
}

TEST_F(Saved, AWrongColumnCountSpoilsOnlyItsRow) {
  for (size_t row = 0; row < 3; ++row) {
    for (const bool longer : {false, true}) {
      tables_ = Sample();
      if (longer) {
        instances()[row].push_back("1");
      } else {
        instances()[row].pop_back();
      }
      Style bare = kSsms;
      bare.header = false;
      const std::string where = absl::StrFormat(" %d: ", row + 1);
      for (const Style& style : {Style{.separator = '~'}, bare}) {
        EXPECT_THAT(Refusals(style),
                    ElementsAre(HasSubstr(absl::StrFormat("%sit has %d columns, and should have 26",
                                                          where, longer ? 27 : 25))));
      }
      EXPECT_THAT(Refusals(kBcp), ElementsAre(HasSubstr(where)));  // Its text has tabs.
    }
  }
  tables_ = Sample();
  tables_[Table::kPromotions][0][2] = "a\tb";
  EXPECT_THAT(Refusals(kBcp),
              ElementsAre(HasSubstr("67 columns, and should have 66. If some text")));
}

TEST_F(Saved, ABadValueIsRefusedByName) {
  const std::vector<std::tuple<size_t, std::string, std::string>> cases = {
      {0, "0123", "Id, \"0123\", is not a GUID"},
      {1, "1.2E+07", "is not a whole number"},
      {4, "00F", "is truncated: it has an odd number"},
      {4, "4004526F6F7498", "is truncated: its binary XML"},
      {4, "0G", "is not hex"},
      {8, "256", "is not from 0 to 255"},
      {11, "07/09/2031 08:30:15", "PendingTimer, \"07/09/2031 08:30:15\", is ambiguous"},
      {19, "Z\xFCrich", "is not valid UTF-8"},
      {21, "2", "IsInitialized, \"2\", is not 0 or 1"},
  };
  for (const auto& [column, text, message] : cases) {
    tables_ = Sample();
    std::swap(instances()[0], instances()[2]);
    instances()[0][column] = text;
    for (const Style& style : {kBcp, kSsms}) {
      EXPECT_THAT(Refusals(style), ElementsAre(AllOf(HasSubstr(" 1: "), HasSubstr(message))));
    }
  }
}

TEST_F(Saved, ADamagedFileIsRefused) {
  const auto replace = [](const std::string& from, const std::string& to) {
    return [=](const std::string& text) { return absl::StrReplaceAll(text, {{from, to}}); };
  };
  EXPECT_THAT(Refusals(kSsms, replace("Site", "\"Site")), ElementsAre(HasSubstr("never closed")));
  EXPECT_THAT(Refusals(kSsms, replace("Site", "\"S\"ite")), ElementsAre(HasSubstr("stray quote")));
  EXPECT_THAT(Refusals(kBcp, [&](auto& text) { return replace("\x3D\xD8", "xx")(ToUtf16(text)); }),
              ElementsAre(HasSubstr("SuspensionReason")));
  EXPECT_THAT(Refusals({.separator = '~'}, replace("~", "~ ")),
              ::testing::Contains(HasSubstr("InstancesTable.dat 0: its fields are padded")));
  Put(kBcp);
  Write("in/KeysTable.dat", "Msg 208, Level 16\r\n");
  EXPECT_THAT(Read().refusals, ElementsAre(HasSubstr("KeysTable.dat 0: it has neither a header")));
}

TEST_F(Saved, EachTableIsInOneFile) {
  Put(kBcp);
  for (const char* other : {"RunnableInstancesTable.dat", "._KeysTable.dat", "KeysTable.fmt"}) {
    Write(std::string("in/") + other, "x");
  }
  std::filesystem::rename(scratch_ / "in/KeysTable.dat", scratch_ / "in/A.Schema.KeysTable.TXT");
  EXPECT_EQ(Read().tables, tables_);
  Write("in/KeysTable.csv", "");
  EXPECT_THAT(Read().refusals, ElementsAre(HasSubstr("saved more than once")));
  tables_[Table::kKeys].clear();
  ExpectSame(kBcp);
  ExpectSame(kSsms);
  tables_.erase(Table::kKeys);
  EXPECT_THAT(Refusals(kBcp), ElementsAre(HasSubstr("KeysTable 0: the table is missing")));

  Recorder recorder;
  EXPECT_ERROR(ReadSavedFolder(scratch_ / "absent", recorder), Error::kNotFound);
  Write("in/DormouseInstances.csv", "");
  EXPECT_ERROR(ReadSavedFolder(scratch_ / "in", recorder), Error::kInvalid, "--format sqlite");
}

std::string Datetime(const char* text) {
  absl::Time time;
  const char* fault = saved::ParseDatetime(text, time);
  return fault != nullptr ? fault
                          : absl::FormatTime("%E4Y-%m-%d %H:%M:%E*S", time, absl::UTCTimeZone());
}

TEST(SavedDates, AreReadIfTheyCanMeanOneThing) {
  for (const char* text :
       {"2031-07-19 20:30:15.25", "2031-07-19T20:30:15.2500000Z", "2031/7/19 20:30:15,250",
        "20310719 20:30:15.25", "19.07.2031 20:30:15.25", "19/07/2031 20:30:15.25 UTC",
        "7/19/2031 8:30:15.25 PM", "Jul 19 2031  8:30:15:250PM", "19-JUL-2031 20:30:15.25",
        "July 19, 2031, 8:30:15.25 pm", "2031-07-20 02:00:15.25 +05:30"}) {
    EXPECT_EQ(Datetime(text), "2031-07-19 20:30:15.25") << text;
  }
  EXPECT_EQ(Datetime("01.02.2031"), "2031-02-01 00:00:00");
  EXPECT_EQ(Datetime("03/03/2031 12:05 AM"), "2031-03-03 00:05:00");
  EXPECT_EQ(Datetime("9999-12-31 23:59:59.997"), "9999-12-31 23:59:59.997");
  for (const char* text : {"01/02/2031 00:00", "1-2-2031", "19/07/31 20:30", "19-Jul-31"}) {
    EXPECT_THAT(Datetime(text), HasSubstr("ambiguous")) << text;
  }
  for (const char* text : {"30:15.2", "2031-02-29", "2031-13-01", "13/13/2031", "48048.85",
                           "2031-07", "2031-07-19 24:00", "2031-07-19 13:00 PM",
                           "2031-07-19 20:30 CET", "2031-07-1920:30", "2031-07-19 20:30:15:25"}) {
    EXPECT_THAT(Datetime(text), HasSubstr("is not a date")) << text;
  }
  EXPECT_THAT(Datetime("9999-12-31 23:00 -02:00"), HasSubstr("outside"));
}

TEST(SavedBlobs, BinaryXmlIsUnfinishedWhereverItIsCut) {
  // <Root xmlns:z="u" z:a="1"><p:b>"\1\1"</p:b><c>(bytes)</c></Root>
  const std::string whole = absl::HexStringToBytes(
      "4004526F6F7409017A01753F0161826D016299020101400163A00200010101"
      "0340016E018B0201010101"  // An array of two <n>.
      "01");
  EXPECT_FALSE(saved::IsUnfinishedBinaryXml(whole));
  for (size_t size = 2; size < whole.size(); ++size) {
    EXPECT_TRUE(saved::IsUnfinishedBinaryXml(whole.substr(0, size))) << size;
  }
  EXPECT_FALSE(saved::IsUnfinishedBinaryXml("@home is no XML"));
}

}  // namespace
}  // namespace dormouse::sql
