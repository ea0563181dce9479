#include "tools/sql/sqlite.h"

#include <climits>
#include <system_error>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/sql/definitions.h"

namespace dormouse::sql {
namespace {

absl::StatusOr<Database> OpenDatabase(const std::string& path, int flags) {
  // Some names, such as file:x and :memory:, would mean something else to SQLite.
  const std::string name = path.empty() || path.starts_with('/') ? path : "./" + path;
  sqlite3* opened = nullptr;
  const int code = sqlite3_open_v2(name.c_str(), &opened, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database(opened);
  if (code != SQLITE_OK) return LastError(opened);
  // Else a misspelt "Column" would be a string.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  return database;
}

// SQLite takes a null pointer for NULL.
const char* DataOf(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

int BindText(sqlite3_stmt* statement, int index, std::string_view text) {
  return sqlite3_bind_text64(statement, index, DataOf(text), text.size(), SQLITE_STATIC,
                             SQLITE_UTF8);
}

}  // namespace

absl::StatusOr<Database> OpenReadOnly(const std::string& path) {
  return OpenDatabase(path, SQLITE_OPEN_READONLY);
}

absl::StatusOr<Database> OpenForBuilding(const std::string& path) {
  DM_ASSIGN_OR_RETURN(Database database, OpenDatabase(path, SQLITE_OPEN_READWRITE));
  DM_RETURN_IF_ERROR(Execute(database.get(),
                             "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF;"
                             "PRAGMA synchronous = OFF; PRAGMA cache_size = -16384"));
  return database;
}

absl::Status LastError(sqlite3* database) {
  const std::string message = sqlite3_errmsg(database);
  switch (sqlite3_errcode(database)) {
    case SQLITE_FULL:
      return MakeError(Error::kNoSpace, message);
    case SQLITE_TOOBIG:
    case SQLITE_NOMEM:
      return MakeError(Error::kTooLarge, message);
    case SQLITE_CORRUPT:
      return MakeError(Error::kCorrupt, message);
    case SQLITE_BUSY:
      return MakeError(Error::kInUse, message);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
      return MakeError(
          Error::kIoError,
          message + ": " + std::generic_category().message(sqlite3_system_errno(database)));
    default:
      return MakeError(Error::kInvalid, message);
  }
}

absl::Status Execute(sqlite3* database, const std::string& statements) {
  return sqlite3_exec(database, statements.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK
             ? absl::OkStatus()
             : LastError(database);
}

absl::StatusOr<Statement> PrepareNext(sqlite3* database, std::string_view& text) {
  if (text.size() > INT_MAX) return MakeError(Error::kTooLarge, "the statement is too long");
  sqlite3_stmt* statement = nullptr;
  const char* rest = nullptr;
  if (sqlite3_prepare_v2(database, text.data(), static_cast<int>(text.size()), &statement, &rest) !=
      SQLITE_OK) {
    return LastError(database);
  }
  text.remove_prefix(rest - text.data());
  return Statement(statement);
}

absl::StatusOr<Statement> Prepare(sqlite3* database, std::string_view text) {
  return PrepareNext(database, text);
}

absl::StatusOr<bool> Step(sqlite3_stmt* statement) {
  const int code = sqlite3_step(statement);
  if (code != SQLITE_ROW && code != SQLITE_DONE) return LastError(sqlite3_db_handle(statement));
  return code == SQLITE_ROW;
}

Value ValueOf(sqlite3_value* value) {
  const auto bytes = [value](const void* data) {
    return std::string_view(static_cast<const char*>(data), sqlite3_value_bytes(value));
  };
  switch (sqlite3_value_type(value)) {
    case SQLITE_INTEGER:
      return int64_t{sqlite3_value_int64(value)};
    case SQLITE_FLOAT:
      return sqlite3_value_double(value);
    case SQLITE_TEXT:
      return bytes(sqlite3_value_text(value));
    case SQLITE_BLOB:
      return Blob{bytes(sqlite3_value_blob(value))};
    default:
      return Null();
  }
}

void SetResult(sqlite3_context* context, const Value& value) {
  const auto set_text = [context](std::string_view text) {
    sqlite3_result_text64(context, DataOf(text), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
  };
  if (std::holds_alternative<Null>(value)) {
    sqlite3_result_null(context);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    sqlite3_result_int64(context, *integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    sqlite3_result_double(context, *real);
  } else if (const auto* blob = std::get_if<Blob>(&value)) {
    sqlite3_result_blob64(context, DataOf(blob->bytes), blob->bytes.size(), SQLITE_TRANSIENT);
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    set_text(*text);
  } else {
    set_text(ToText(value));
  }
}

absl::Status Inserter::Start(Table table, Insert& insert) {
  const TableInfo& info = InfoOf(table);
  insert.slots.resize(info.columns.size() + (numbered_ ? 1 : 0));
  std::string marks = "?";
  for (size_t count = 1; count < insert.slots.size(); ++count) marks += ", ?";
  DM_ASSIGN_OR_RETURN(
      insert.statement,
      Prepare(database_, absl::StrFormat("INSERT INTO %s (%s%s) VALUES (%s)", info.name,
                                         numbered_ ? "rowid, " : "", ColumnList(info), marks)));
  return absl::OkStatus();
}

void Inserter::Add(Table table, Row row) {
  Insert& insert = inserts_[static_cast<size_t>(table)];
  if (status().ok() && !insert.statement) Note(Start(table, insert));
  if (!status().ok()) return;
  sqlite3_stmt* const statement = insert.statement.get();
  int index = 0;
  for (const Value& value : row) {
    Slot& slot = insert.slots[index++];
    int code = SQLITE_OK;
    if (std::holds_alternative<Null>(value)) {
      code = sqlite3_bind_null(statement, index);
    } else if (const auto* integer = std::get_if<int64_t>(&value)) {
      code = sqlite3_bind_int64(statement, index, *integer);
    } else if (const auto* text = std::get_if<std::string_view>(&value)) {
      code = BindText(statement, index, *text);
    } else if (const auto* id = std::get_if<InstanceId>(&value)) {
      if (slot.id != *id) {
        slot.id = *id;
        slot.id_text = id->ToString();
      }
      code = BindText(statement, index, slot.id_text);
    } else if (const auto* time = std::get_if<absl::Time>(&value)) {
      slot.time_text = TimeText(*time);
      code = BindText(statement, index, slot.time_text.view());
    } else if (const auto* blob = std::get_if<Blob>(&value)) {
      code = sqlite3_bind_blob64(statement, index, DataOf(blob->bytes), blob->bytes.size(),
                                 SQLITE_STATIC);
    } else {
      code = sqlite3_bind_double(statement, index, std::get<double>(value));
    }
    if (code != SQLITE_OK) return Note(LastError(database_));
  }
  if (sqlite3_step(statement) != SQLITE_DONE) Note(LastError(database_));
  sqlite3_reset(statement);
}

}  // namespace dormouse::sql
