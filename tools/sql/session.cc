#include "tools/sql/session.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/sql/definitions.h"
#include "tools/sql/transact.h"
#include "tools/sql/virtual_tables.h"

namespace dormouse::sql {
namespace {

absl::Status OnlyReads() {
  return MakeError(Error::kInvalid, "that statement is not a query, and `sql` only reads");
}

// The tables whose rows do not come from one instance each are ordinary tables of a temporary
// database, and are filled when a statement first names them.
class SqliteSession final : public Session {
 public:
  explicit SqliteSession(const Reader& reader) : store_(reader) {}

  absl::Status Start() {
    DM_ASSIGN_OR_RETURN(database_, OpenForBuilding(""));
    sqlite3* const database = database_.get();
    sqlite3_db_config(database, SQLITE_DBCONFIG_MAINDBNAME, schema_name_.c_str());
    DM_RETURN_IF_ERROR(AddTransactFunctions(database, store_.reader.info().now));
    DM_RETURN_IF_ERROR(CreateVirtualTables(database, store_));
    std::string definitions;
    for (const TableInfo& table : kTables) {
      if (OriginOf(table.table) == Origin::kInstance) continue;
      definitions +=
          CreateTable(table, Dialect::kSession) + CreateIndexes(table, Dialect::kSession);
    }
    DM_RETURN_IF_ERROR(Execute(database, definitions + CreateViews(Dialect::kSession)));
    sqlite3_set_authorizer(database, Authorize, this);
    return absl::OkStatus();
  }

  absl::Status Run(std::string_view statements, Answers& answers) override {
    DM_ASSIGN_OR_RETURN(const std::string text, ToSqlite(statements));
    for (std::string_view rest = text; !rest.empty();) {
      named_.clear();
      denied_ = false;
      const absl::StatusOr<Statement> statement = PrepareNext(database_.get(), rest);
      if (!statement.ok()) return denied_ ? OnlyReads() : statement.status();
      if (*statement == nullptr) continue;
      if (sqlite3_stmt_readonly(statement->get()) == 0) return OnlyReads();
      // SQLite tells of no read where a table's only use is in USING or a NATURAL JOIN.
      const std::string lower = absl::AsciiStrToLower(sqlite3_sql(statement->get()));
      for (const TableInfo& table : kTables) {
        if (absl::StrContains(lower, absl::AsciiStrToLower(std::string(table.name))))
          named_.insert(OriginOf(table.table));
      }
      for (const Origin origin : std::exchange(named_, {})) DM_RETURN_IF_ERROR(Fill(origin));
      DM_RETURN_IF_ERROR(Answer(statement->get(), answers));
    }
    return absl::OkStatus();
  }

 private:
  // Denies what sqlite3_stmt_readonly lets pass.
  static int Authorize(void* context, int action, const char* first, const char* second,
                       const char* /*schema*/, const char* /*view*/) {
    auto& session = *static_cast<SqliteSession*>(context);
    const auto is = [](const char* name, std::string_view known) {
      return name != nullptr && absl::EqualsIgnoreCase(name, {known.data(), known.size()});
    };
    bool denied = false;
    switch (action) {
      case SQLITE_READ:
        for (const TableInfo& table : kTables) {
          if (is(first, table.name)) session.named_.insert(OriginOf(table.table));
        }
        break;
      case SQLITE_PRAGMA:
        denied = !is(first, "table_info") && !is(first, "table_list");
        break;
      case SQLITE_FUNCTION:
        denied = is(second, "load_extension") || is(second, "fts3_tokenizer");
        break;
      case SQLITE_TRANSACTION:
        denied = !session.filling_;
        break;
      case SQLITE_ATTACH:
      case SQLITE_DETACH:
      case SQLITE_SAVEPOINT:
        denied = true;
        break;
      default:
        break;
    }
    session.denied_ |= denied;
    return denied ? SQLITE_DENY : SQLITE_OK;
  }

  // A failure is kept, since it leaves the tables partly filled.
  absl::Status Fill(Origin origin) {
    const auto [filled, is_new] = filled_.try_emplace(origin);
    absl::Status& status = filled->second;
    if (!is_new) return status;
    filling_ = true;
    Inserter inserter(database_.get());
    status = Execute(database_.get(), "BEGIN");
    status.Update(Insert(origin, inserter));
    status.Update(inserter.status());
    status.Update(Execute(database_.get(), "COMMIT"));
    filling_ = false;
    return status;
  }

  absl::Status Insert(Origin origin, RowSink& sink) {
    if (origin == Origin::kInfo) store_.rows.OfInfo(sink);
    if (origin == Origin::kOtherEntry) {
      return store_.reader.ForEachButInstances([&](const Entry& entry) {
        store_.rows.OfOtherEntry(entry, sink);
        return sink.status();
      });
    }
    if (origin != Origin::kDeployments) return absl::OkStatus();
    std::set<int64_t> seen;
    return ForEachIn(AllPages(store_.reader, Reader::With::kRecord),
                     [&](const WholeInstance& record) -> absl::Status {
                       const std::optional<int64_t> id = DeploymentOf(record);
                       if (!id || !seen.insert(*id).second) return absl::OkStatus();
                       DM_ASSIGN_OR_RETURN(const auto instance, store_.reader.Get(record.id));
                       store_.rows.OfInstance(instance, Table::kDeployments, sink);
                       return sink.status();
                     });
  }

  absl::Status Answer(sqlite3_stmt* statement, Answers& answers) {
    std::vector<Value> row(sqlite3_column_count(statement));
    std::vector<std::string> names(row.size());
    for (int at = 0; at < std::ssize(row); ++at) names[at] = sqlite3_column_name(statement, at);
    DM_RETURN_IF_ERROR(answers.Begin(std::move(names)));
    store_.failure = absl::OkStatus();
    while (true) {
      const absl::StatusOr<bool> more = Step(statement);
      if (!more.ok()) return store_.failure.ok() ? more.status() : store_.failure;
      if (!*more) return answers.End();
      for (size_t at = 0; at < row.size(); ++at) row[at] = ValueOf(statement, at);
      DM_RETURN_IF_ERROR(answers.Add(row));
    }
  }

  const std::string schema_name_{kSchemaName};  // SQLite keeps a pointer to it.
  LiveStore store_;
  Database database_;
  std::map<Origin, absl::Status> filled_;
  bool filling_ = false;
  // Of the statement being prepared.
  std::set<Origin> named_;
  bool denied_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Session>> Session::Open(const Reader& reader) {
  auto session = std::make_unique<SqliteSession>(reader);
  DM_RETURN_IF_ERROR(session->Start());
  return session;
}

bool Session::IsComplete(const std::string& text) { return sqlite3_complete(text.c_str()) != 0; }

}  // namespace dormouse::sql
