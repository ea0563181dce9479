// The statements that create the tables of schema.h and the original's views.

#ifndef DORMOUSE_TOOLS_SQL_DEFINITIONS_H_
#define DORMOUSE_TOOLS_SQL_DEFINITIONS_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "tools/sql/schema.h"

namespace dormouse::sql {

enum class Dialect : uint8_t {
  kSqlite,
  kSession,  // SQLite with the collations of transact.h.
  kStaging,  // SQLite with no constraints.
  kPostgres,
  kSqlServer,
};

inline constexpr std::array<std::string_view, 3> kViews = {"Instances", "ServiceDeployments",
                                                           "InstancePromotedProperties"};

// That of a table or a view, with the schema if the dialect has it.
std::string QualifiedName(std::string_view name, Dialect dialect);
// "Id, SurrogateInstanceId, ..."
std::string ColumnList(const TableInfo& table);

// Each statement ends with a semicolon and a line break, and for SQL Server with GO.
std::string CreateTable(const TableInfo& table, Dialect dialect);
std::string CreateIndexes(const TableInfo& table, Dialect dialect);
std::string CreateViews(Dialect dialect);

std::string CreateAllTables(Dialect dialect);
std::string CreateAllIndexes(Dialect dialect);

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_DEFINITIONS_H_
