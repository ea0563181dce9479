// What the original's rows mean, whatever files they came from.

#define ZLIB_CONST
#include <zlib.h>

#include <deque>
#include <map>

#include "dormouse/store.h"
#include "tests/tools/sql/fixture.h"
#include "tools/sql/export.h"
#include "tools/sql/import.h"

namespace dormouse::sql {
namespace {

using test::Must;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Importing : public SqlTest {
 protected:
  using Cells = std::map<std::string_view, Value>;

  static Value Int(int64_t number) { return number; }
  static Value Text(std::string_view text) { return text; }

  // `cut` bytes are missing from its end.
  Value Gzip(const std::string& bytes, size_t cut = 0) {
    z_stream stream{};
    EXPECT_EQ(deflateInit2(&stream, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY), Z_OK);
    std::string& gzip = blobs_.emplace_back(deflateBound(&stream, bytes.size()) + 8, '\0');
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    stream.next_out = reinterpret_cast<Bytef*>(gzip.data());
    stream.avail_out = static_cast<uInt>(gzip.size());
    EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
    gzip.resize(stream.total_out - cut);
    deflateEnd(&stream);
    return Blob{gzip};
  }

  // The other columns are NULL.
  void Add(Table table, const Cells& cells) {
    const TableInfo& info = InfoOf(table);
    std::vector<Value>& row = tables_[table].emplace_back(info.columns.size());
    for (const auto& [name, value] : cells) row.at(info.Find(name)) = value;
  }
  void AddInstance(int64_t number, Cells cells = {}) {
    cells.insert({{"Id", Numbered(number)},
                  {"SurrogateInstanceId", number},
                  {"CreationTime", At("2029-01-01T00:00:00Z")},
                  {"WorkflowHostType", HashedName("order")},
                  {"IsInitialized", Int(1)},
                  {"SurrogateIdentityId", Int(1)}});
    Add(Table::kInstances, cells);
  }

  Importing() { Add(Table::kIdentities, {{"SurrogateIdentityId", Int(1)}}); }

  absl::StatusOr<Imported> Import(ImportOptions options = {}) {
    refusals_.clear();
    options.on_refusal = [&](const Refusal& refusal) { refusals_.push_back(refusal.ToString()); };
    const auto fill = [&](Staging& staging) {
      for (const auto& [table, rows] : tables_) {
        staging.Begin(table, std::string(InfoOf(table).name) + ".csv");
        for (uint64_t number = 0; const std::vector<Value>& row : rows) {
          if (row.empty()) {
            staging.Refuse(table, ++number, "unreadable");
          } else {
            DM_RETURN_IF_ERROR(staging.Add(table, ++number, row));
          }
        }
      }
      return absl::OkStatus();
    };
    return ImportTables(fill, scratch_ / "store", options);
  }

  Lines Exported(const std::string& query) {
    if (Files().size() == 1) {
      EXPECT_OK(Export(*Open("store"), Format::kSqlite, scratch_ / "out.db"));
    }
    return Must(AskFile(scratch_ / "out.db", query));
  }

  std::map<Table, std::vector<std::vector<Value>>> tables_;
  std::deque<std::string> blobs_;
  Lines refusals_;
};

TEST_F(Importing, ThenExportingGivesEveryBlobDecoded) {
  const std::string large(100'000, 'x');
  AddInstance(9, {{"DataEncodingOption", Int(1)},
                  {"PrimitiveDataProperties", Gzip("1")},
                  {"ComplexDataProperties", Gzip(large)},
                  {"WriteOnlyPrimitiveDataProperties", Gzip("3")},
                  {"WriteOnlyComplexDataProperties", Gzip("")},
                  {"MetadataProperties", Blob{"5"}}});
  AddInstance(2, {{"MetadataEncodingOption", Int(1)}, {"MetadataProperties", Gzip("6")}});
  Add(Table::kKeys, {{"Id", Numbered(20)},
                     {"SurrogateInstanceId", Int(9)},
                     {"EncodingOption", Int(1)},
                     {"Properties", Gzip("k")},
                     {"IsAssociated", Int(0)}});
  for (const auto& [time, change] : {std::pair(100, Gzip("b")), std::pair(99, Value(Blob{"a"}))}) {
    Add(Table::kMetadataChanges, {{"SurrogateInstanceId", Int(9)},
                                  {"ChangeTime", Int(time)},
                                  {"EncodingOption", Int(time - 99)},
                                  {"Change", change}});
  }
  Add(Table::kPromotions, {{"SurrogateInstanceId", Int(9)},
                           {"PromotionName", Text("A.Value1")},
                           {"Value1", Text("007")},
                           {"Value32", Text("Zoë")},
                           {"Value64", Gzip("p")}});
  Add(Table::kPromotions, {{"SurrogateInstanceId", Int(9)}, {"PromotionName", Text("Nulls")}});

  EXPECT_THAT(Must(Import()).rows,
              ElementsAre(std::pair("DefinitionIdentityTable", 1),
                          std::pair("InstanceMetadataChangesTable", 2),
                          std::pair("InstancePromotedPropertiesTable", 2),
                          std::pair("InstancesTable", 2), std::pair("KeysTable", 1)));
  EXPECT_THAT(
      Exported("SELECT DataEncodingOption + MetadataEncodingOption, PrimitiveDataProperties, "
               "WriteOnlyPrimitiveDataProperties, WriteOnlyComplexDataProperties, "
               "MetadataProperties FROM InstancesTable"),
      ElementsAre("0|NULL|NULL|NULL|0x36", "0|0x31|0x33|0x|0x35"));
  EXPECT_TRUE(Exported("SELECT CAST(ComplexDataProperties AS TEXT) FROM InstancesTable") ==
              Lines({"", large}));
  EXPECT_THAT(Exported("SELECT * FROM KeysTable"),
              ElementsAre(Numbered(20).ToString() + "|1|2|0|0x6b|0"));
  EXPECT_THAT(Exported("SELECT * FROM InstanceMetadataChangesTable"),
              ElementsAre("2|99|0|0x61", "2|100|0|0x62"));
  EXPECT_THAT(Exported("SELECT PromotionName, Value1, Value2, Value32, Value64 FROM "
                       "InstancePromotedProperties"),
              ElementsAre("A.Value1|007|NULL|Zoë|0x70", "Nulls|NULL|NULL|NULL|NULL"));
}

TEST_F(Importing, BringsOverWhatTheViewsShow) {
  Add(Table::kIdentities, {{"SurrogateIdentityId", Int(5)},
                           {"Name", Text("Order")},
                           {"Package", Text("Sales")},
                           {"Major", Int(1)},
                           {"Minor", Int(2)},
                           {"Build", Int(3)}});
  Add(Table::kDeployments, {{"Id", Int(4)},
                            {"ServiceDeploymentHash", Numbered(44)},
                            {"SiteName", Text("Site")},
                            {"RelativeServicePath", Text("/a/b.xamlx")},
                            {"RelativeApplicationPath", Text("/a")},
                            {"ServiceName", Text("B")},
                            {"ServiceNamespace", Text("")}});
  const std::string bookmarks = "[Pay|{urn:a}I: Receive: money]\r\n[1: ]\r\n";
  AddInstance(1, {{"SurrogateIdentityId", Int(5)},
                  {"ServiceDeploymentId", Int(4)},
                  {"PendingTimer", At("9999-12-31T23:59:59.997Z")},
                  {"IsSuspended", Int(1)},
                  {"SuspensionReason", Text("why")},
                  {"SuspensionExceptionName", Text("Boom")},
                  {"BlockingBookmarks", Text(bookmarks)},
                  {"LastMachineRunOn", Text("WEB-1")}});
  AddInstance(2, {{"ServiceDeploymentId", Int(4)}});
  ASSERT_OK(Import());

  const auto reader = Open("store");
  const WholeInstance first = Must(reader->Get(Numbered(1)));
  EXPECT_EQ(first.version, "Order; Version=1.2.3; Package=Sales");
  EXPECT_THAT(first.bookmarks, ElementsAre("Pay|{urn:a}I", "1"));
  const std::string query =
      "SELECT PendingTimer, SuspensionExceptionName, SuspensionReason, ActiveBookmarks, "
      "LastMachine, "
      "IdentityPackage, Build, Revision, d.* FROM Instances JOIN ServiceDeployments d USING "
      "(ServiceDeploymentId) WHERE IsSuspended";
  const Lines expected = {"9999-12-31 23:59:59.997000Z|Boom|why|" + bookmarks +
                          "|WEB-1|Sales|3|NULL|4|Site|/a/b.xamlx|/a|B|"};
  EXPECT_EQ(Exported(query), expected);
  EXPECT_EQ(Must(Ask(*Must(Session::Open(*reader)), query)), expected);

  // What a host changes afterwards outweighs what was imported.
  Store store = Must(Store::Open(scratch_ / "store"));
  Owner owner = Must(store.Register({.machine = "new"}));
  ASSERT_OK(Must(owner.Load(Numbered(1), {.accept_suspended = true}))
                .lock.Save({.bookmarks = Lines{"b"}, .resume = true, .unlock = true}));
  EXPECT_THAT(Must(Ask(*Must(Session::Open(*Open("store"))),
                       "SELECT TOP 1 SuspensionExceptionName, ActiveBookmarks FROM Instances")),
              ElementsAre("NULL|[b: ]\r\n"));
}

TEST_F(Importing, TheFlagsDecideTheStatusAndLocksAreRecovered) {
  AddInstance(1, {{"ExecutionStatus", Text("Idle")}, {"SurrogateLockOwnerId", Int(7)}});
  AddInstance(2, {{"ExecutionStatus", Text("Paused")}, {"WorkflowHostType", Null()}});
  AddInstance(3, {{"ExecutionStatus", Text("FAULTED")},
                  {"IsCompleted", Int(1)},
                  {"IsSuspended", Int(1)},
                  {"PendingTimer", At("2030-01-01T00:00:00Z")}});
  AddInstance(4, {{"ExecutionStatus", Text("Executing")}, {"IsCompleted", Int(1)}});
  AddInstance(5, {{"IsInitialized", Int(0)}});
  Add(Table::kKeys,
      {{"Id", Numbered(30)}, {"SurrogateInstanceId", Int(3)}, {"Properties", Blob{"v"}}});
  const Imported imported = Must(Import());
  EXPECT_EQ(imported.recovered, 1);
  EXPECT_EQ(imported.freed_keys, 1);
  EXPECT_THAT(Exported("SELECT ExecutionStatus, WorkflowHostType IS NULL FROM InstancesTable"),
              ElementsAre("Idle|0", "Idle|1", "Faulted|0", "Closed|0", "NULL|0"));
  EXPECT_THAT(Exported("SELECT TextValue FROM DormouseProperties"),
              ElementsAre("Paused", "Executing"));
  EXPECT_THAT(Exported("SELECT Name, Value FROM DormouseMetadata"),
              ElementsAre("sql:FreedKey:" + Numbered(30).ToString() + "|0x76"));

  Store store = Must(Store::Open(scratch_ / "store"));
  Owner owner = Must(store.Register({.machine = "new", .types = {"order"}}));
  const std::vector<Loaded> claimed = Must(owner.Claim({.max = 10}));
  ASSERT_EQ(claimed.size(), 1);
  EXPECT_EQ(claimed[0].id, Numbered(1));
  EXPECT_THAT(claimed[0].reasons, ElementsAre(Reason::kRecovered));
}

TEST_F(Importing, TakesSchema40) {
  AddInstance(1);
  tables_.erase(Table::kIdentities);
  EXPECT_ERROR(Import(), Error::kInvalid,
               "SurrogateIdentityId 1 is not in DefinitionIdentityTable");
  tables_[Table::kInstances][0].pop_back();
  ASSERT_OK(Import());
  EXPECT_EQ(Must(Open("store")->Get(Numbered(1))).version, "");
  EXPECT_ERROR(Import({.dry_run = true}), Error::kAlreadyExists);
  EXPECT_ERROR(Import(), Error::kAlreadyExists);
}

TEST_F(Importing, ListsEveryRefusalAndMakesNothing) {
  const auto with_state = [&](int64_t number, Value state) {
    AddInstance(number, {{"DataEncodingOption", Int(1)}, {"ComplexDataProperties", state}});
  };
  with_state(1, Gzip(std::string(1000, 'x')));
  with_state(2, Gzip(std::string(1001, 'x')));
  with_state(3, Gzip("state", /*cut=*/1));
  with_state(4, Blob{"not gzip"});
  AddInstance(5, {{"Id", Numbered(1)}, {"DataEncodingOption", Int(2)}});
  AddInstance(6, {{"CreationTime", Null()}, {"ServiceDeploymentId", Int(8)}});
  AddInstance(7, {{"Id", InstanceId()}});
  AddInstance(8, {{"SurrogateInstanceId", Int(7)}});
  for (const int64_t instance : {1, 99}) {
    Add(Table::kKeys, {{"Id", Numbered(10)}, {"SurrogateInstanceId", instance}});
    Add(Table::kPromotions, {{"SurrogateInstanceId", Int(1)}, {"PromotionName", Text("P")}});
  }
  Add(Table::kMetadataChanges, {{"SurrogateInstanceId", Int(1)}, {"ChangeTime", Int(1)}});
  for (const bool dry_run : {true, false}) {
    EXPECT_ERROR(Import({.dry_run = dry_run, .settings = {.max_state_bytes = 1000}}),
                 Error::kInvalid, "(and 12 more)");
    const auto instance = [](const std::string& text) {
      return HasSubstr("InstancesTable.csv, row " + text);
    };
    EXPECT_THAT(
        refusals_,
        ::testing::UnorderedElementsAreArray({
            instance("2: ComplexDataProperties inflates to more than max_state_bytes, 1000"),
            instance("3: ComplexDataProperties is truncated"),
            instance("4: ComplexDataProperties is not a sound gzip stream"),
            instance("5: Id " + Numbered(1).ToString() + " is also in row 1"),
            instance("5: DataEncodingOption is 2"),
            instance("6: CreationTime is NULL"),
            instance("6: ServiceDeploymentId 8 is not in ServiceDeploymentsTable"),
            instance("7: the nil UUID"),
            instance("8: SurrogateInstanceId 7 is also in row 7"),
            HasSubstr("KeysTable.csv, row 2: Id " + Numbered(10).ToString() + " is also in row 1"),
            HasSubstr("KeysTable.csv, row 2: SurrogateInstanceId 99 is not in InstancesTable"),
            HasSubstr("PropertiesTable.csv, row 2: its instance already has the promotion P"),
            HasSubstr("ChangesTable.csv, row 1: Change is NULL"),
        }));
    EXPECT_EQ(Files(), Lines());
  }
}

TEST_F(Importing, DoesNotBlameTheKeysOfARowThatCouldNotBeRead) {
  tables_[Table::kInstances].emplace_back();
  Add(Table::kKeys, {{"Id", Numbered(10)}, {"SurrogateInstanceId", Int(1)}});
  EXPECT_ERROR(Import(), Error::kInvalid);
  EXPECT_THAT(refusals_, ElementsAre("InstancesTable.csv, row 1: unreadable"));
}

}  // namespace
}  // namespace dormouse::sql
