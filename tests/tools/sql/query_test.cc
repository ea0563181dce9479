#include <fstream>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "dormouse/store.h"
#include "tests/tools/sql/fixture.h"
#include "tools/sql/definitions.h"
#include "tools/sql/export.h"

namespace dormouse::sql {
namespace {

using test::Must;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

// Counts what is read of a real store.
class WatchedReader final : public Reader {
 public:
  explicit WatchedReader(std::unique_ptr<Reader> real) : real_(std::move(real)) {}

  const StoreInfo& info() const override { return real_->info(); }
  absl::StatusOr<WholeInstance> Get(InstanceId id) const override {
    ++records;
    ++blobs;
    return real_->Get(id);
  }
  absl::StatusOr<Listing> List(const Filter& filter, const Paging& paging) const override {
    DM_ASSIGN_OR_RETURN(Listing listing, real_->List(filter, paging));
    records += listing.instances.size();
    return listing;
  }
  absl::StatusOr<std::vector<WholeInstance>> Scan(InstanceId from, size_t limit,
                                                  With with) const override {
    DM_RETURN_IF_ERROR(fault);
    DM_ASSIGN_OR_RETURN(auto page, real_->Scan(from, limit, with));
    records += page.size();
    blobs += with == With::kBlobs ? page.size() : 0;
    return page;
  }
  absl::StatusOr<uint64_t> Count(const Filter& filter) const override {
    return real_->Count(filter);
  }
  absl::StatusOr<DeadLetterListing> DeadLetters(const Paging& paging) const override {
    return real_->DeadLetters(paging);
  }
  absl::StatusOr<Explanation> Explain(InstanceId id) const override { return real_->Explain(id); }
  absl::Status ForEach(const Visitor& visit) const override { return real_->ForEach(visit); }
  absl::Status ForEachButInstances(const Visitor& visit) const override {
    return real_->ForEachButInstances(visit);
  }

  mutable size_t records = 0;
  mutable size_t blobs = 0;
  absl::Status fault;

 private:
  const std::unique_ptr<Reader> real_;
};

// Order N has the keys "order/N" and Numbered(N), and timers N minutes and N days past midnight.
class Query : public SqlTest {
 protected:
  static constexpr size_t kOrders = 300;

  Query() {
    std::vector<Entry> entries;
    for (uint64_t number = 1; number <= kOrders; ++number) {
      WholeInstance order = Order(number);
      const absl::Time midnight = At("2030-01-01T00:00:00Z");
      order.timers = {{"remind", midnight + absl::Minutes(number)},
                      {"expire", midnight + (absl::Hours(24) * number)}};
      order.keys = {"order/" + std::to_string(number), order.id.ToString()};
      order.properties = {{"Order.Value1", std::to_string(number)},
                          {"Order.Value2", std::string("007")}};
      order.bookmarks = {"pay"};
      order.version = number == 1 ? "Order; Version=1.2.3.4" : "";
      order.suspended = number == 2;
      entries.emplace_back(order);
    }
    DeadLetter dead{{.number = 1, .key = "gone", .arrived = At("2029-01-01T00:00:00Z")}};
    dead.died = dead.arrived;
    entries.emplace_back(dead);
    reader_ = std::make_unique<WatchedReader>(Build(entries));
  }

  // In a new session.
  absl::StatusOr<Lines> Try(const std::string& statements) {
    reader_->records = reader_->blobs = 0;
    return Ask(*Must(Session::Open(*reader_)), statements);
  }
  Lines Rows(const std::string& statements) { return Must(Try(statements)); }
  std::string One(const std::string& statement) {
    const Lines rows = Rows(statement);
    return rows.size() == 1 ? rows[0] : std::to_string(rows.size()) + " rows";
  }

  const std::string seventh_ = Numbered(7).ToString();
  std::unique_ptr<WatchedReader> reader_;
};

TEST_F(Query, TheOriginalsNamesResolve) {
  for (const char* from :
       {"InstancesTable", "instancestable WITH (NOLOCK)", "Instances i (nolock)",
        "[System.Activities.DurableInstancing].[Instances]",
        "[Persistence].[System.Activities.DurableInstancing].[InstancesTable]"}) {
    EXPECT_EQ(One(absl::StrFormat("SELECT TOP 1 PendingTimer, IsInitialized, ExecutionStatus, "
                                  "IsSuspended FROM %s ORDER BY PendingTimer DESC -- latest",
                                  from)),
              "2030-01-01 05:00:00.000000Z|1|Idle|0");
  }
  EXPECT_EQ(One("SELECT count(*) FROM Instances WHERE ExecutionStatus = N'idle'"), "300");
  EXPECT_EQ(
      One("SELECT IdentityName, Major, Minor, Build, Revision, ActiveBookmarks FROM Instances "
          "WHERE IdentityName IS NOT NULL"),
      "Order|1|2|3|4|[pay: ]\r\n");
  EXPECT_EQ(One("SELECT count(*) FROM DormouseDeadLetters"), "1");
  EXPECT_ERROR(Try("SELECT \"Nonesuch\" FROM Instances"), Error::kInvalid, "Nonesuch");
}

TEST_F(Query, HashesAreTheOriginals) {
  EXPECT_EQ(One("SELECT DefinitionIdentityHash FROM DefinitionIdentityTable WHERE Name = 'Order'"),
            "ab29f39e-f4e6-326a-fbdb-2598968287b9");
  EXPECT_EQ(One("SELECT DISTINCT WorkflowHostType FROM InstancesTable"),
            HashedName("order").ToString());
}

TEST_F(Query, LookupsReadOnlyWhatTheyFind) {
  const std::string upper = absl::AsciiStrToUpper(seventh_);
  for (const std::string& query : {
           "SELECT Id FROM InstancesTable WHERE Id = '" + upper + "'",
           "SELECT InstanceId FROM Instances WHERE InstanceId IN ('nonsense', '" + upper + "')",
           "SELECT InstanceId FROM InstancePromotedProperties WHERE InstanceId = '" + upper + "'",
           "SELECT i.Id FROM InstancesTable i JOIN KeysTable k ON k.SurrogateInstanceId = "
           "i.SurrogateInstanceId WHERE k.Id = '" +
               upper + "'",
           std::string("SELECT InstanceId FROM DormouseKeys WHERE Name = 'order/7'"),
           std::string("SELECT Id FROM InstancesTable WHERE PendingTimer > '2030-01-01 00:06' AND "
                       "PendingTimer <= '2030-01-01T01:07:00+01:00'"),
       }) {
    EXPECT_EQ(One(query), seventh_) << query;
    EXPECT_LE(reader_->records, 4) << query;
    EXPECT_EQ(reader_->blobs, 0) << query;
  }
  EXPECT_EQ(One("SELECT count(*) FROM DormouseTimers WHERE Due < '20300101 00:03'"), "2");
  EXPECT_LE(reader_->records, 6);
}

// A plus sign hides the column from the planner.
TEST_F(Query, LookupsFindWhatAScanFinds) {
  const std::string hashed = HashedName("order/9").ToString();
  const std::string surrogate = One("SELECT min(SurrogateInstanceId) FROM InstancesTable");
  for (const std::string& condition : Lines{
           "InstancesTable WHERE @PendingTimer = '2030-01-01 00:07:00.000'",
           "InstancesTable WHERE @PendingTimer >= '2030-01-01 04:58'",
           "InstancesTable WHERE @PendingTimer < 'soon'",
           "InstancesTable WHERE @PendingTimer < '2030-01-01T00:03' COLLATE BINARY",
           "InstancesTable WHERE @PendingTimer < '2030-01-01 00:09' OR @Id = '" + seventh_ + "'",
           "InstancesTable WHERE @Id = '" + seventh_ + " ' COLLATE RTRIM",
           "DormouseTimers WHERE @Due > '2030-10-01'",
           "DormouseTimers WHERE @Due = '2030-01-08'",
           "DormouseKeys WHERE @Name = 'ORDER/7' COLLATE NOCASE",
           "DormouseKeys WHERE @Name = 'order/7' OR @InstanceId = '" + seventh_ + "'",
           "KeysTable WHERE @Id = '" + hashed + "'",
           "KeysTable WHERE @SurrogateInstanceId = " + surrogate,
       }) {
    const auto with = [&](char mark) {
      std::string query = "SELECT * FROM " + condition + " ORDER BY 1, 2";
      std::ranges::replace(query, '@', mark);
      return Rows(query);
    };
    EXPECT_THAT(with(' '), ::testing::AllOf(::testing::Not(IsEmpty()), with('+'))) << condition;
  }
  EXPECT_THAT(Rows("SELECT * FROM DormouseKeys WHERE Name IN ('', NULL, 5, x'00')"), IsEmpty());
  EXPECT_THAT(Rows("SELECT * FROM InstancesTable WHERE PendingTimer < (SELECT NULL)"), IsEmpty());
}

TEST_F(Query, JoinsAreRightAndLinear) {
  for (const char* join : {
           "InstancesTable i JOIN KeysTable k ON k.SurrogateInstanceId = i.SurrogateInstanceId",
           "KeysTable k LEFT JOIN InstancesTable i USING (SurrogateInstanceId)",
           "DormouseKeys d JOIN KeysTable k ON k.Id = d.KeyId "
           "JOIN InstancesTable i ON i.SurrogateInstanceId = k.SurrogateInstanceId",
           "Instances v LEFT JOIN InstancePromotedProperties p ON p.InstanceId = v.InstanceId "
           "JOIN InstancesTable i ON i.Id = p.InstanceId JOIN KeysTable k USING "
           "(SurrogateInstanceId)",
       }) {
    EXPECT_EQ(One(absl::StrFormat("SELECT count(*), sum(k.Id = i.Id) FROM %s", join)), "600|300");
    EXPECT_LE(reader_->records, 10 * kOrders) << join;
  }
}

TEST_F(Query, BlobsAreReadOnlyIfTheyAreUsed) {
  EXPECT_EQ(Rows("SELECT InstanceId, ActiveBookmarks, LastMachine FROM Instances").size(), kOrders);
  EXPECT_EQ(reader_->blobs, 0);
  EXPECT_EQ(One("SELECT CAST(ReadWriteComplexDataProperties AS varchar(max)) FROM Instances WHERE "
                "InstanceId = CAST('" +
                seventh_ + "' AS uniqueidentifier)"),
            "state 7");
  EXPECT_EQ(reader_->blobs, 1);
}

TEST_F(Query, PromotedTextComparesAsItsNumberAndStaysText) {
  EXPECT_THAT(Rows("SELECT Value1, Value2 FROM InstancePromotedProperties "
                   "WHERE Value1 > 98 AND Value1 <= '100.0' ORDER BY Value1"),
              ElementsAre("99|007", "100|007"));
  EXPECT_THAT(Rows("SELECT 1 FROM InstancePromotedProperties WHERE Value2 = 7"), IsEmpty());
}

TEST_F(Query, ALiteralIsConvertedToWhatItIsComparedWith) {
  for (const std::string& condition : Lines{
           "DATEADD(hour, 1, PendingTimer) = '2030-01-01T01:07:00'",
           "N'20300101 01:07' = DATEADD(hour, 1, PendingTimer)",
           "CAST(PendingTimer AS datetime2(3)) BETWEEN '2030-01-01T00:07' AND '2030-01-01T00:07'",
           "InstanceId = '{" + absl::AsciiStrToUpper(seventh_) + "}' AND IsSuspended <> 'True'",
       }) {
    EXPECT_EQ(One("SELECT InstanceId FROM Instances WHERE " + condition), seventh_) << condition;
  }
  EXPECT_EQ(One("SELECT max(PendingTimer) > '20300101' FROM Instances"), "1");
  EXPECT_EQ(One("SELECT count(*) FROM Instances i WHERE 'true' = i.[IsSuspended]"), "1");
  for (const char* sum : {"CURRENT_TIMESTAMP - 1", "PendingTimer - CreationTime"}) {
    EXPECT_ERROR(Try(absl::StrFormat("SELECT %s FROM Instances", sum)), Error::kInvalid,
                 "DATEDIFF");
  }
}

TEST_F(Query, ATableThatOnlyUsingReadsHasItsRows) {
  EXPECT_EQ(One("SELECT count(i.Id) FROM InstancesTable i JOIN DefinitionIdentityTable "
                "USING (SurrogateIdentityId)"),
            "300");
}

TEST_F(Query, HasTheUsualTransactSql) {
  EXPECT_EQ(
      One("SELECT count(*) FROM Instances WHERE PendingTimer < DATEADD(hh, -11, GETUTCDATE())"),
      "59");
  EXPECT_EQ(One("SELECT DATEADD(month, 1, '2032-01-31 08:00'), DATEADD(ms, -1, '0001-01-02')"),
            "2032-02-29 08:00:00.000000Z|0001-01-01 23:59:59.999000Z");
  EXPECT_EQ(
      One("SELECT DATEDIFF(day, '2029-12-31 23:59', '2030-01-01'), DATEDIFF(yy, '2030-01-01', "
          "'2029-12-31'), DATEDIFF(week, '2030-01-05', '2030-01-06'), DATEDIFF(s, NULL, NULL)"),
      "1|-1|1|NULL");
  EXPECT_EQ(
      One("SELECT ISNULL(NULL, N'it''s TOP 1 (NOLOCK);'), LEN(N'Zoë  '), DATALENGTH(x'0102')"),
      "it's TOP 1 (NOLOCK);|3|2");
  EXPECT_THAT(Rows("SELECT count(*) FROM (SELECT TOP (3) Id FROM InstancesTable); SELECT 5"),
              ElementsAre("3", "5"));
  EXPECT_ERROR(Try("SELECT GETUTCDATE() - 1"), Error::kInvalid, "DATEADD");
  EXPECT_ERROR(Try("SELECT CAST(min(PendingTimer) AS date) FROM Instances"), Error::kInvalid,
               "date(");
  EXPECT_ERROR(Try("SELECT 1 UNION SELECT TOP 1 2"), Error::kInvalid, "subquery");
  EXPECT_ERROR(Try("SELECT DATEADD(day, 1, '1/2/2030')"), Error::kInvalid, "1/2/2030");
  EXPECT_ERROR(Try("SELECT DATEADD(year, 9e18, '2030-01-01')"), Error::kInvalid, "9999");
  EXPECT_ERROR(Try(std::string("SELECT 1\0", 9)), Error::kInvalid, "NUL");
}

TEST_F(Query, WritesNowhere) {
  const auto session = Must(Session::Open(*reader_));
  const std::string file = scratch_ / "other.db";
  for (const std::string& statement :
       Lines{"DELETE FROM DormouseSettings", "DROP VIEW Instances", "CREATE TEMP TABLE t (a)",
             "ATTACH '" + file + "' AS other", "VACUUM INTO '" + file + "'", "BEGIN",
             "PRAGMA temp_store_directory = '" + scratch_.path() + "'",
             "SELECT load_extension('" + file + "')"}) {
    EXPECT_ERROR(Ask(*session, statement), Error::kInvalid, "only reads") << statement;
  }
  EXPECT_ERROR(Ask(*session, "DELETE FROM InstancesTable"), Error::kInvalid, "may not be modified");
  EXPECT_THAT(Files(), ElementsAre("store"));
  EXPECT_THAT(Must(Ask(*session, "SELECT count(*) FROM pragma_table_info('Instances')")),
              ElementsAre("25"));
}

TEST_F(Query, AFailureOfTheStoreKeepsItsName) {
  reader_->fault = MakeError(Error::kCorrupt, "000007.sst is damaged");
  EXPECT_ERROR(Try("SELECT count(*) FROM Instances"), Error::kCorrupt, "000007.sst");
  EXPECT_ERROR(Export(*reader_, Format::kCsv, scratch_ / "out"), Error::kCorrupt, "000007.sst");
  EXPECT_THAT(Files(), ElementsAre("store"));
}

TEST_F(Query, ShowsWhatAnExportHolds) {
  ASSERT_OK(Export(*reader_, Format::kSqlite, scratch_ / "out.db"));
  Lines queries;
  for (const std::string_view view : kViews) queries.push_back(absl::StrFormat("* FROM %s", view));
  for (const TableInfo& table : kTables) {
    std::string columns = "0";
    for (const Column& column : table.columns) {
      const bool differs = column.name == "SurrogateInstanceId" || column.name == "SurrogateKeyId";
      if (!differs) columns.append(", ") += column.name;
    }
    queries.push_back(absl::StrFormat("%s FROM %s", columns, table.name));
  }
  for (const std::string& query : queries) {
    Lines exported = Must(AskFile(scratch_ / "out.db", "SELECT " + query));
    Lines live = Rows("SELECT " + query);
    std::ranges::sort(exported);
    std::ranges::sort(live);
    EXPECT_EQ(live, exported) << query;
  }
}

TEST_F(Query, ShowsWhoHoldsALockAndWhatNobodyServes) {
  Store store = Must(Store::Open(scratch_ / "store"));
  Owner owner =
      Must(store.Register({.machine = "web-1", .types = {"invoice"}, .versions = {"O*4"}}));
  Loaded loaded = Must(owner.Load(Numbered(7)));
  ASSERT_OK(loaded.lock.Save({}));
  reader_ = std::make_unique<WatchedReader>(Open("store"));
  EXPECT_EQ(
      One("SELECT InstanceId, CurrentMachine FROM Instances WHERE CurrentMachine IS NOT NULL"),
      seventh_ + "|web-1");
  EXPECT_EQ(One("SELECT Name FROM IdentityOwnerTable JOIN DefinitionIdentityTable USING "
                "(SurrogateIdentityId)"),
            "Order");
  // All but the locked one and the suspended one are overdue, and of a type that has no host.
  EXPECT_EQ(
      One("SELECT count(*) FROM RunnableInstancesTable r WHERE RunnableTime < GETUTCDATE() AND "
          "NOT EXISTS (SELECT 1 FROM LockOwnersTable o WHERE LockExpiration > GETUTCDATE() "
          "AND o.WorkflowHostType = r.WorkflowHostType)"),
      "298");
}

TEST_F(Query, TheManualsQueriesRunAndItNamesAllOurColumns) {
  std::ifstream file(DORMOUSE_SQL_MANUAL);
  const std::string manual(std::istreambuf_iterator<char>(file), {});
  const Lines blocks = absl::StrSplit(manual, "```sql\n");
  ASSERT_GT(blocks.size(), 1);
  for (const std::string& block : std::span(blocks).subspan(1)) {
    EXPECT_OK(Try(block.substr(0, block.find("```"))));
  }
  for (const TableInfo& table : kTables) {
    EXPECT_THAT(manual, ::testing::HasSubstr(absl::StrFormat("`%s`", table.name)));
    for (const Column& column : table.ours() ? table.columns : std::span<const Column>()) {
      EXPECT_THAT(manual, ::testing::HasSubstr(absl::StrFormat("`%s`", column.name)));
    }
  }
}

}  // namespace
}  // namespace dormouse::sql
