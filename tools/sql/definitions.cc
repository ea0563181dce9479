#include "tools/sql/definitions.h"

#include "absl/strings/str_format.h"

namespace dormouse::sql {
namespace {

struct TypeNames {
  const char* sqlite;
  const char* session;
  const char* postgres;
  const char* sql_server;
};

// In the order of Type. In SQLite, BLOB after a type's name stops any conversion of its values.
constexpr auto kTypeNames = std::to_array<TypeNames>({
    {"uniqueidentifier COLLATE NOCASE", "TEXT COLLATE NOCASE", "uuid", "uniqueidentifier"},
    {"bigint", "bigint", "bigint", "bigint"},
    {"tinyint", "tinyint", "smallint", "tinyint"},
    {"bit", "bit", "smallint", "bit"},
    {"datetime", "TEXT COLLATE instant", "timestamptz", "datetime"},
    {"nvarchar", "nvarchar", "varchar", "nvarchar"},
    {"varbinary", "varbinary", "bytea", "varbinary(max)"},
    {"sql_variant BLOB", "TEXT COLLATE variant", "text", "sql_variant"},
    {"datetimeoffset", "TEXT COLLATE instant", "timestamptz", "datetimeoffset(6)"},
    {"float BLOB", "float BLOB", "double precision", "float"},
});

std::string TypeOf(const TableInfo& table, const Column& column, Dialect dialect) {
  const TypeNames& names = kTypeNames[static_cast<size_t>(column.type)];
  std::string type = dialect == Dialect::kSqlServer  ? names.sql_server
                     : dialect == Dialect::kPostgres ? names.postgres
                     : dialect == Dialect::kSession  ? names.session
                                                     : names.sqlite;
  if (column.type != Type::kText) return type;
  if (column.length > 0) absl::StrAppendFormat(&type, "(%d)", column.length);
  if (dialect == Dialect::kSqlServer) return column.length > 0 ? type : type + "(max)";
  // As under SQL Server's usual collations.
  return table.ours() || dialect == Dialect::kPostgres ? type : type + " COLLATE NOCASE";
}

const char* EndOfStatement(Dialect dialect) {
  return dialect == Dialect::kSqlServer ? ";\nGO\n" : ";\n";
}

}  // namespace

std::string QualifiedName(std::string_view name, Dialect dialect) {
  return dialect == Dialect::kSqlServer ? absl::StrFormat("[%s].[%s]", kSchemaName, name)
                                        : std::string(name);
}

std::string ColumnList(const TableInfo& table) {
  std::string list;
  for (const Column& column : table.columns) list.append(list.empty() ? "" : ", ") += column.name;
  return list;
}

std::string CreateTable(const TableInfo& table, Dialect dialect) {
  std::string text = absl::StrFormat("CREATE TABLE %s (", QualifiedName(table.name, dialect));
  for (const Column& column : table.columns) {
    absl::StrAppendFormat(&text, "\n  %s %s", column.name, TypeOf(table, column, dialect));
    if (dialect == Dialect::kSqlServer) {
      if (column.Is(kIdentity)) text += " IDENTITY(1, 1)";
      if (!column.Is(kRequired)) text += " NULL";
    }
    if (dialect != Dialect::kStaging && column.Is(kRequired)) text += " NOT NULL";
    if (column.Is(kDefaultsTo0)) text += " DEFAULT 0";
    text += ',';
  }
  text.back() = '\n';
  return text + ")" + EndOfStatement(dialect);
}

std::string CreateIndexes(const TableInfo& table, Dialect dialect) {
  std::string text;
  for (const Column& column : table.columns) {
    if (!column.Is(kUnique) && !column.Is(kIndexed)) continue;
    const bool unique = column.Is(kUnique) && dialect != Dialect::kStaging;
    absl::StrAppendFormat(&text, "CREATE %sINDEX %s_%s ON %s (%s)%s", unique ? "UNIQUE " : "",
                          table.name, column.name, QualifiedName(table.name, dialect), column.name,
                          EndOfStatement(dialect));
  }
  return text;
}

std::string CreateViews(Dialect dialect) {
  const auto name = [dialect](Table table) { return QualifiedName(InfoOf(table).name, dialect); };
  std::string values;
  for (const Column& column : InfoOf(Table::kPromotions).columns.last(kPromotedValues)) {
    absl::StrAppendFormat(&values, ", p.%s", column.name);
  }
  // Only a live owner holds a lock, so CurrentMachine needs no clock.
  const std::array<std::string, kViews.size()> queries = {
      absl::StrFormat(
          R"(SELECT i.Id AS InstanceId, i.PendingTimer, i.CreationTime,
  i.LastUpdated AS LastUpdatedTime, i.ServiceDeploymentId, i.SuspensionExceptionName,
  i.SuspensionReason, i.BlockingBookmarks AS ActiveBookmarks, o.MachineName AS CurrentMachine,
  i.LastMachineRunOn AS LastMachine, i.ExecutionStatus, i.IsInitialized, i.IsSuspended,
  i.IsCompleted, i.DataEncodingOption AS EncodingOption,
  i.PrimitiveDataProperties AS ReadWritePrimitiveDataProperties,
  i.WriteOnlyPrimitiveDataProperties, i.ComplexDataProperties AS ReadWriteComplexDataProperties,
  i.WriteOnlyComplexDataProperties, d.Name AS IdentityName, d.Package AS IdentityPackage,
  d.Build, d.Major, d.Minor, d.Revision
FROM %s AS i
LEFT JOIN %s AS o ON o.SurrogateLockOwnerId = i.SurrogateLockOwnerId
LEFT JOIN %s AS d ON d.SurrogateIdentityId = i.SurrogateIdentityId)",
          name(Table::kInstances), name(Table::kLockOwners), name(Table::kIdentities)),
      absl::StrFormat(
          R"(SELECT Id AS ServiceDeploymentId, SiteName, RelativeServicePath,
  RelativeApplicationPath, ServiceName, ServiceNamespace
FROM %s)",
          name(Table::kDeployments)),
      absl::StrFormat(
          R"(SELECT i.Id AS InstanceId, i.DataEncodingOption AS EncodingOption, p.PromotionName%s
FROM %s AS i
JOIN %s AS p ON p.SurrogateInstanceId = i.SurrogateInstanceId)",
          values, name(Table::kInstances), name(Table::kPromotions))};
  std::string text;
  for (size_t view = 0; view < kViews.size(); ++view) {
    absl::StrAppendFormat(&text, "CREATE VIEW %s AS\n%s%s", QualifiedName(kViews[view], dialect),
                          queries[view], EndOfStatement(dialect));
  }
  return text;
}

std::string CreateAllTables(Dialect dialect) {
  std::string text;
  for (const TableInfo& table : kTables) text += CreateTable(table, dialect);
  return text;
}

std::string CreateAllIndexes(Dialect dialect) {
  std::string text;
  for (const TableInfo& table : kTables) text += CreateIndexes(table, dialect);
  return text;
}

}  // namespace dormouse::sql
