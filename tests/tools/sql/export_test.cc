#include <sys/resource.h>

#include <cfloat>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>

#include "absl/strings/str_format.h"
#include "api/json/forms.h"
#include "tests/tools/sql/fixture.h"
#include "tools/sql/csv.h"
#include "tools/sql/export.h"
#include "tools/sql/import.h"
#include "tools/sql/original.h"

namespace dormouse::sql {
namespace {

using test::Must;
using ::testing::ElementsAre;

// Entries with every field set to something awkward.
class Awkward {
 public:
  explicit Awkward(uint64_t seed) : random_(seed) {}

  std::vector<Entry> Entries(size_t count) {
    std::vector<Entry> entries;
    while (entries.size() < count) {
      entries.emplace_back(AnInstance());
      if (Below(8) > 0) continue;
      EarlyMessage early{AMessage(), MaybeTime()};
      early.id.reset();
      early.key = "early " + Text();
      entries.emplace_back(early);
      entries.emplace_back(DeadLetter{AMessage(), Any<Undeliverable>(), Time()});
      const Message address = AMessage();
      entries.emplace_back(RememberedId{address.id, address.key, Unique(), Time()});
    }
    return entries;
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }
  template <class T>
  T OneOf(const std::vector<T>& values) {
    return values[Below(values.size())];
  }
  template <class Enum>
  Enum Any() {
    return static_cast<Enum>(Below(Names(Enum{}).size()));
  }

  std::string Text() {
    return OneOf<std::string>({"", "plain", "PLAIN", "007", "1e3", "it's \"so\"",
                               "a\r\nGO\r\n$(x)\\", "=1+1", std::string("a\0b", 3), "\xff\xfe",
                               "Zoë 🐭", "Order.Value1", std::string(json::kBinaryMark) + "AAAA",
                               std::string(500, 'x'), "A; Version=1.2; Package=P",
                               "sql:Change:0000000000000000001"});
  }
  std::string Name() { return Below(2) == 0 ? Text() + "." : "." + Text(); }
  std::string Unique() { return Text() + std::to_string(++serial_); }
  std::optional<std::string> MaybeName() {
    return Below(2) == 0 ? std::nullopt : std::optional(Name());
  }
  absl::Time Time() {
    return At(OneOf<std::string>({"0001-01-01T00:00:00Z", "1000-06-15T01:02:03.000004Z",
                                  "1969-12-31T23:59:59.999999Z", "2030-01-26T12:00:00.000001Z",
                                  "2263-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"}));
  }
  std::optional<absl::Time> MaybeTime() {
    return Below(2) == 0 ? std::nullopt : std::optional(Time());
  }
  Property AProperty() {
    return OneOf<Property>({true, false, INT64_MIN, INT64_MAX, int64_t{1}, 1.0, -0.0, 0.1, DBL_MAX,
                            DBL_TRUE_MIN, Text(), Time(), Bytes(Text())});
  }
  Message AMessage() {
    Message message{
        .number = ++serial_, .payload = Text(), .message_id = Text(), .arrived = Time()};
    if (Below(2) == 0) message.key = Name();
    if (!message.key) message.id = Numbered(Below(100));
    return message;
  }

  WholeInstance AnInstance() {
    WholeInstance instance;
    instance.id = {random_(), random_()};
    instance.type = Name();
    instance.version = Text();
    instance.status = Any<ExecutionStatus>();
    instance.initialized = Below(8) > 0;
    if (instance.initialized) instance.state = Text();
    instance.attempts = static_cast<uint32_t>(Below(4));
    if (instance.attempts > 1) instance.retry_at = Time();
    instance.affinity = MaybeName();
    instance.last_error = MaybeName();
    instance.lost = MaybeTime();
    instance.created = Time();
    instance.updated = Time();
    for (size_t left = Below(5); left > 0; --left) {
      instance.bookmarks.push_back(Text());
      instance.metadata[Name()] = Text();
      instance.properties[Below(3) == 0 ? Text() + ".Value2" : Name()] = AProperty();
      instance.events.push_back({At("2030-01-01T00:00:00.001Z"),
                                 EventKind::kWoken,
                                 Any<Cause>(),
                                 {Reason::kCancel, Reason::kTimer}});
    }
    if (IsCompleted(instance.status)) return instance;
    instance.suspension_reason = MaybeName();
    instance.suspended = instance.suspension_reason.has_value();
    instance.cancel_requested_at = MaybeTime();
    instance.cancel_requested = instance.cancel_requested_at.has_value();
    for (size_t left = Below(4); left > 0; --left) {
      instance.timers[Name()] = Time();
      const std::string key = Unique();
      (Below(2) == 0 ? instance.keys : instance.completed_keys).push_back(key);
      instance.key_values[key] = Text();
      // An inbox is not always in order of number.
      instance.messages.insert(instance.messages.begin(), AMessage());
    }
    return instance;
  }

  std::mt19937_64 random_;
  uint64_t serial_ = 0;
};

class Exporting : public SqlTest {
 protected:
  absl::StatusOr<Imported> ImportAfter(const std::string& edit, bool dry_run = false) {
    std::filesystem::remove(file_);
    EXPECT_OK(Export(*Open("store"), Format::kSqlite, file_));
    EXPECT_OK(AskFile(file_, edit));
    return ImportExport(file_, scratch_ / "copy", {.dry_run = dry_run});
  }

  const std::string file_ = scratch_ / "out.db";
};

TEST_F(Exporting, ThenImportingGivesTheSameDump) {
  for (const uint64_t seed : test::Seeds(3)) {
    SCOPED_TRACE(seed);
    Build(Awkward(seed).Entries(seed == 1 ? 1500 : 200),
          {.completion = CompletionAction::kKeep,
           .encoding = seed % 2 == 0 ? Encoding::kGzip : Encoding::kNone,
           .retention = absl::Hours(720) + absl::Microseconds(1),
           .indexed_properties = Lines{"plain.", "\xff\xfe."},
           .max_name_bytes = 7});
    ASSERT_OK(ImportAfter("SELECT 1"));
    EXPECT_EQ(DumpOf("copy"), DumpOf("store"));
    EXPECT_EQ(Must(Verify(scratch_ / "copy")).faults, Lines());
    for (const char* name : {"store", "copy"}) ASSERT_OK(Destroy(scratch_ / name));
  }
}

TEST_F(Exporting, KeepsAnEmptyStoreTheLastIdAndLargeStates) {
  std::vector<Entry> entries;
  for (const bool empty : {true, false}) {
    Build(entries);
    ASSERT_OK(ImportAfter("SELECT 1"));
    EXPECT_TRUE(DumpOf("copy") == DumpOf("store")) << empty;
    for (const char* name : {"store", "copy"}) ASSERT_OK(Destroy(scratch_ / name));
    for (uint64_t number = 0; number < 3; ++number) {
      WholeInstance order = Order(number);
      order.id = {UINT64_MAX, UINT64_MAX - number};
      order.state = std::string(4 << 20, static_cast<char>(number));
      entries.emplace_back(order);
    }
  }
}

TEST_F(Exporting, KeepsKeysThatShareAGuid) {
  WholeInstance order = Order(1);
  order.keys = {"k", HashedName("k").ToString()};
  Build({order});
  ASSERT_OK(ImportAfter("SELECT 1"));
  EXPECT_EQ(DumpOf("copy"), DumpOf("store"));
}

TEST_F(Exporting, ADamagedExportIsRefusedByTableAndRow) {
  std::vector<Entry> entries;
  for (const uint64_t number : {1, 2}) {
    WholeInstance order = Order(number);
    order.timers = {{"a", order.created}, {"b", order.created}};
    order.keys = {std::to_string(number)};
    order.properties = {{"p", true}};
    entries.emplace_back(order);
  }
  Build(entries);
  for (const auto& [edit, refusal] : std::vector<std::pair<std::string, std::string>>{
           {"UPDATE DormouseTimers SET Due = '2030-02-30' WHERE rowid = 3",
            "table DormouseTimers, row 3: Due is 2030-02-30, which is not a time"},
           {"UPDATE DormouseTimers SET Name = 'a'", "row 2: its instance already has the Name a"},
           {"UPDATE DormouseTimers SET InstanceId = 'x' WHERE rowid = 4", "row 4: InstanceId is x"},
           {"UPDATE DormouseInstances SET Status = 'closed'", "row 1: a completed instance"},
           {"UPDATE DormouseInstances SET Attempts = -1", "Attempts is -1"},
           {"UPDATE DormouseProperties SET TextValue = ''", "it has 2 values"},
           {"UPDATE DormouseSettings SET Value = 'x' WHERE Name = 'encoding'", "encoding is \"x\""},
           {"DELETE FROM InstancesTable WHERE rowid = 2", "0002 is not in InstancesTable"},
           {"DELETE FROM DormouseInstances WHERE rowid = 1", "0001 is not in DormouseInstances"},
           {"DROP TABLE DormouseEvents", "no such table: DormouseEvents"},
           {"DROP TABLE DormouseInstances", "is not an export"},
       }) {
    EXPECT_ERROR(ImportAfter(edit), Error::kInvalid, refusal);
    EXPECT_THAT(Files(), ElementsAre("out.db", "store"));
  }
  const std::string same_keys = "UPDATE DormouseKeys SET Name = 'k'";
  EXPECT_ERROR(ImportAfter(same_keys, /*dry_run=*/true), Error::kInvalid, "k is also in row 1");
  EXPECT_ERROR(ImportAfter(same_keys), Error::kKeyTaken);

  std::filesystem::resize_file(file_, std::filesystem::file_size(file_) / 2);
  EXPECT_ERROR(ImportExport(file_, scratch_ / "copy"), Error::kCorrupt, "out.db");
  std::ofstream(file_) << "SET client_encoding = 'UTF8';\n";
  EXPECT_ERROR(ImportExport(file_, scratch_ / "copy"), Error::kInvalid, "is not an export");
  EXPECT_ERROR(ImportExport(scratch_ / "none", scratch_ / "copy"), Error::kNotFound, "none");
  EXPECT_THAT(Files(), ElementsAre("out.db", "store"));
}

TEST_F(Exporting, IsPrivateAndReplacesNothing) {
  namespace fs = std::filesystem;
  const auto reader = Build({Order(1)});
  for (const Format format :
       {Format::kSqlite, Format::kPostgres, Format::kSqlServer, Format::kCsv}) {
    const std::string out = scratch_ / "out";
    const std::string inside = format == Format::kCsv ? out + "/Instances.csv" : out;
    const auto take_the_name = [&](uint64_t /*done*/, uint64_t /*total*/) {
      fs::create_directories(fs::path(inside).parent_path());
      std::ofstream(inside) << "mine";
    };
    EXPECT_ERROR(Export(*reader, format, out, take_the_name), Error::kAlreadyExists, out);
    EXPECT_ERROR(Export(*reader, format, out), Error::kAlreadyExists, out);
    EXPECT_EQ(fs::file_size(inside), 4);
    EXPECT_THAT(Files(), ElementsAre("out", "store"));

    fs::remove_all(out);
    EXPECT_EQ(Must(Export(*reader, format, out)).at("InstancesTable"), 1);
    for (const std::string& path : {out, inside}) {
      EXPECT_EQ(fs::status(path).permissions() & ~fs::perms::owner_all, fs::perms::none);
    }
    fs::remove_all(out);
    EXPECT_ERROR(Export(*reader, format, scratch_ / "none/out"), Error::kIoError, "none/out");
  }
}

TEST_F(Exporting, LeavesNothingIfItCannotWrite) {
  WholeInstance order = Order(1);
  order.state = std::string(1 << 20, 's');
  const auto reader = Build({order});
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit small{1 << 20, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  for (const Format format :
       {Format::kSqlite, Format::kPostgres, Format::kSqlServer, Format::kCsv}) {
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
    const auto exported = Export(*reader, format, file_);
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &before), 0);
    EXPECT_ERROR(exported, Error::kIoError);
    EXPECT_THAT(Files(), ElementsAre("store"));
  }
  std::signal(SIGXFSZ, handler);
}

TEST(TimeTexts, AgreeWithAbseil) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const absl::Time time =
        At("0001-01-01T00:00:00Z") + absl::Microseconds(random() % 315'537'897'600'000'000);
    const std::string text = absl::FormatTime("%E4Y-%m-%d %H:%M:%E6SZ", time, absl::UTCTimeZone());
    ASSERT_EQ(TimeText(time).view(), text);
    ASSERT_EQ(ParseTime(text), time);
  }
  for (const char* text :
       {"", "2030", "2030-0101", "2030-13-01", "2031-02-29", "0000-01-01", "2030-01-01 24:00",
        "2030-01-01 12", "2030-01-01 12:00 PM", "01/02/2030"}) {
    EXPECT_EQ(ParseTime(text), std::nullopt) << text;
  }
}

TEST(Identities, AreHashedAsTheOriginalDoes) {
  const auto any_revision = [](const char* text) {
    return Identity::Parse(text).AnyRevisionHash();
  };
  EXPECT_EQ(any_revision("A; Version=1.2.3.4; Package=P"),
            HashedName("A; Version=1.2.3; Package=P"));
  EXPECT_EQ(any_revision("A; Version=1.5"), HashedName("A; Version=5.5"));
  EXPECT_EQ(any_revision("A"), HashedName("A"));
  for (const char* odd :
       {"A; Version=1", "A; Version=01.2", "A; Version=1.x", "A; Version=1.2.3.4.5"}) {
    EXPECT_EQ(Identity::Parse(odd).name, odd);
  }
}

TEST(Csv, TellsEveryValueApartAndRunsNone) {
  using namespace std::string_view_literals;  // NOLINT(google-build-using-namespace)
  EXPECT_EQ(CsvLine(std::vector<Value>{Null(), ""sv, "NULL"sv, Blob{""}, "0x"sv, int64_t{-1}, 1.0,
                                       "-1"sv, " =A1"sv, "'x"sv, "a\"\n,"sv, "\0"sv}),
            ",\"\",\"NULL\",0x,\"0x\",-1,1.0,\"'-1\",\"' "
            "=A1\",\"''x\",\"a\"\"\n,\",\"\uFFFDbase64:AA==\"\r\n");
  EXPECT_EQ(CsvHeader({"Id", "-a", "count(*)"}), "Id,\"'-a\",\"count(*)\"\r\n");
}

}  // namespace
}  // namespace dormouse::sql
