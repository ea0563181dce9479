// The targets that are scripts, for psql and for sqlcmd.

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/time/civil_time.h"
#include "tools/sql/definitions.h"
#include "tools/sql/pending_path.h"
#include "tools/sql/target.h"

namespace dormouse::sql {
namespace {

// Rows come for all tables in turn, so it gathers each table's into statements of bounded size.
class Script : public Target, private RowSink {
 public:
  RowSink& rows() override { return *this; }

  absl::Status Finish() override {
    for (const TableInfo& table : kTables) Flush(table);
    Write(CreateAllIndexes(dialect_) + CreateViews(dialect_) + ending_);
    return file_.Close();
  }

 protected:
  Script(const std::string& file, Dialect dialect, const std::string& beginning, std::string ending)
      : file_(file), dialect_(dialect), ending_(std::move(ending)) {
    Write(beginning + CreateAllTables(dialect));
  }

  void Write(std::string_view text) { Note(file_.Write(text)); }

  virtual void AppendRow(const TableInfo& table, Row row, std::string& rows) const = 0;
  virtual void WriteStatement(const TableInfo& table, std::string_view rows) = 0;

 private:
  static constexpr size_t kMostRows = 1000;  // SQL Server's limit.
  static constexpr size_t kEnoughBytes = 256 << 10;

  struct Gathered {
    std::string rows;
    size_t count = 0;
  };

  void Add(Table table, Row row) override {
    Gathered& gathered = gathered_[static_cast<size_t>(table)];
    AppendRow(InfoOf(table), row, gathered.rows);
    if (++gathered.count == kMostRows || gathered.rows.size() >= kEnoughBytes) Flush(InfoOf(table));
  }

  void Flush(const TableInfo& table) {
    const Gathered gathered = std::exchange(gathered_[static_cast<size_t>(table.table)], {});
    if (gathered.count > 0) WriteStatement(table, gathered.rows);
  }

  OutputFile file_;
  const Dialect dialect_;
  const std::string ending_;
  std::array<Gathered, kTables.size()> gathered_;
};

class PostgresScript final : public Script {
 public:
  // If psql went on after a COPY that failed, it would take the rows for commands.
  explicit PostgresScript(const std::string& file)
      : Script(file, Dialect::kPostgres,
               "\\set ON_ERROR_STOP on\nSET client_encoding = 'UTF8';\nBEGIN;\n", "COMMIT;\n") {}

 private:
  static void AppendText(std::string_view text, std::string& out) {
    if (text.find('\0') != std::string_view::npos) {
      out += Marked(text);
      return;
    }
    for (const char c : text) {
      const size_t special = std::string_view("\\\t\n\r").find(c);
      if (special != std::string_view::npos) {
        out += {'\\', "\\tnr"[special]};
      } else if (absl::ascii_iscntrl(c)) {
        absl::StrAppendFormat(&out, "\\%03o", c);
      } else {
        out += c;
      }
    }
  }

  void AppendRow(const TableInfo& table, Row row, std::string& rows) const override {
    for (size_t index = 0; index < row.size(); ++index) {
      const Value& value = row[index];
      if (std::holds_alternative<Null>(value)) {
        rows += "\\N";
      } else if (const auto* text = std::get_if<std::string_view>(&value)) {
        const size_t start = rows.size();
        AppendText(*text, rows);
        // The mark lengthens text that has already been cut to fit.
        const size_t length = table.columns[index].length;
        if (length > 0 && text->find('\0') != std::string_view::npos) {
          rows.resize(start + CutToUnits(std::string_view(rows).substr(start), length).size());
        }
      } else if (const auto* blob = std::get_if<Blob>(&value)) {
        AppendHex(blob->bytes, rows += "\\\\x");
      } else {
        rows += ToText(value);
      }
      rows += '\t';
    }
    rows.back() = '\n';
  }

  void WriteStatement(const TableInfo& table, std::string_view rows) override {
    Write(absl::StrFormat("COPY %s FROM STDIN;\n", table.name));
    Write(rows);
    Write("\\.\n");
  }
};

// The first time that SQL Server's datetime can hold and that is no earlier, or else its last.
absl::Time ToDatetime(absl::Time time) {
  const auto start_of = [](int year) {
    return absl::FromCivil(absl::CivilYear(year), absl::UTCTimeZone());
  };
  time = std::clamp(time, start_of(1753), start_of(10000) - absl::Milliseconds(3));
  int64_t milliseconds = absl::ToUnixMillis(time + absl::Microseconds(999));
  // It counts 300ths of a second, which are written with a last digit of 0, 3 or 7.
  constexpr std::array kToNext = {0, 2, 1, 0, 3, 2, 1, 0, 2, 1};
  milliseconds += kToNext[((milliseconds % 10) + 10) % 10];
  return absl::FromUnixMillis(milliseconds);
}

class SqlServerScript final : public Script {
 public:
  explicit SqlServerScript(const std::string& file)
      : Script(file, Dialect::kSqlServer,
               absl::StrFormat("SET NOCOUNT ON;\nSET XACT_ABORT ON;\nBEGIN TRANSACTION;\nGO\n"
                               "CREATE SCHEMA [%s];\nGO\n",
                               kSchemaName),
               "COMMIT TRANSACTION;\nGO\n") {}

 private:
  // sqlcmd acts on $(x) and on lines such as GO even inside quotes, and guesses the code page. So
  // the script is ASCII, and any doubtful text is in hex.
  static void AppendText(const Column& column, std::string_view text, std::string& out) {
    if (std::ranges::all_of(
            text, [](char c) { return absl::ascii_isprint(c) && c != '$' && c != '\\'; })) {
      out += "N'";
      for (const char c : text) out.append(c == '\'' ? 2 : 1, c);
      out += '\'';
      return;
    }
    AppendHex(ToUtf16Le(text), out += "CAST(0x");
    out += column.type == Type::kVariant ? " AS nvarchar(4000))" : " AS nvarchar(max))";
  }

  static void AppendTime(const Column& column, absl::Time time, std::string& out) {
    const bool datetime = column.type == Type::kDatetime;
    std::string text(TimeText(datetime ? ToDatetime(time) : time).view());
    text[text.find(' ')] = 'T';  // Else the order of day and month would follow the language.
    if (datetime) text.resize(text.find('.') + 4);
    out += column.type == Type::kVariant ? absl::StrFormat("CAST('%s' AS datetime2(6))", text)
                                         : absl::StrFormat("'%s'", text);
  }

  static void AppendLiteral(const Column& column, const Value& value, std::string& out) {
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      AppendText(column, *text, out);
    } else if (const auto* time = std::get_if<absl::Time>(&value)) {
      AppendTime(column, *time, out);
    } else if (const auto* real = std::get_if<double>(&value)) {
      absl::StrAppendFormat(&out, "%.16e", *real);  // Without an exponent it would be a decimal.
    } else if (const auto* id = std::get_if<InstanceId>(&value)) {
      out += '\'' + id->ToString() + '\'';
    } else {
      out += ToText(value);
    }
  }

  void AppendRow(const TableInfo& table, Row row, std::string& rows) const override {
    rows += rows.empty() ? "(" : ",\n(";
    for (size_t index = 0; index < row.size(); ++index) {
      const Column& column = table.columns[index];
      // Else a column's values in one statement would be converted to a common type.
      const bool cast = column.type == Type::kVariant && !std::holds_alternative<Null>(row[index]);
      if (index > 0) rows += ", ";
      if (cast) rows += "CAST(";
      AppendLiteral(column, row[index], rows);
      if (cast) rows += " AS sql_variant)";
    }
    rows += ')';
  }

  void WriteStatement(const TableInfo& table, std::string_view rows) override {
    const std::string name = QualifiedName(table.name, Dialect::kSqlServer);
    const bool identity = std::ranges::any_of(
        table.columns, [](const Column& column) { return column.Is(kIdentity); });
    if (identity) Write(absl::StrFormat("SET IDENTITY_INSERT %s ON;\n", name));
    Write(absl::StrFormat("INSERT INTO %s (%s) VALUES\n", name, ColumnList(table)));
    Write(rows);
    Write(identity ? absl::StrFormat(";\nSET IDENTITY_INSERT %s OFF;\nGO\n", name) : ";\nGO\n");
  }
};

}  // namespace

std::unique_ptr<Target> PostgresTarget(const std::string& file) {
  return std::make_unique<PostgresScript>(file);
}

std::unique_ptr<Target> SqlServerTarget(const std::string& file) {
  return std::make_unique<SqlServerScript>(file);
}

}  // namespace dormouse::sql
