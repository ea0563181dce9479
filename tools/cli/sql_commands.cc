// The commands `sql`, `export` and `import`.

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/cli/arguments.h"
#include "tools/cli/command.h"
#include "tools/cli/stores.h"
#include "tools/sql/csv.h"
#include "tools/sql/export.h"
#include "tools/sql/import.h"
#include "tools/sql/saved/folder.h"
#include "tools/sql/session.h"
#include "tools/terminal/lines.h"
#include "tools/terminal/output.h"
#include "tools/terminal/progress_bar.h"
#include "tools/terminal/table.h"
#include "tools/terminal/text.h"

namespace dormouse::cli {
namespace {

constexpr const char* kSqlSection = "SQL";

class TableAnswers final : public sql::Answers {
 public:
  absl::Status Begin(std::vector<std::string> names) override {
    std::vector<terminal::Column> columns;
    columns.reserve(names.size());
    for (std::string& name : names) columns.push_back({.heading = std::move(name)});
    if (table_) DM_RETURN_IF_ERROR(terminal::Print("\n"));
    table_.emplace(std::move(columns));
    return absl::OkStatus();
  }

  absl::Status Add(sql::Row row) override {
    constexpr size_t kShownBytes = 24;
    std::vector<std::string> cells;
    for (const sql::Value& value : row) {
      const auto* blob = std::get_if<sql::Blob>(&value);
      cells.push_back(blob == nullptr || blob->bytes.size() <= kShownBytes
                          ? sql::ToText(value)
                          : absl::StrFormat("%s... (%s)",
                                            sql::ToText(sql::Blob{blob->bytes.substr(0, 8)}),
                                            terminal::FormatBytes(blob->bytes.size())));
    }
    return table_->Add(std::move(cells));
  }

  absl::Status End() override { return table_->Finish(); }

 private:
  std::optional<terminal::Table> table_;
};

std::nullopt_t JsonForm(sql::Null /*null*/) { return std::nullopt; }
Bytes JsonForm(sql::Blob blob) { return blob.bytes; }
json::Prose JsonForm(std::string_view text) { return {text}; }  // It is marked already.
template <class Value>
Value JsonForm(Value value) {
  return value;
}

class JsonAnswers final : public sql::Answers {
 public:
  // A reader of JSON would keep only one of two members with the same name.
  absl::Status Begin(std::vector<std::string> names) override {
    std::set<std::string> taken;
    for (std::string& name : names) {
      const std::string given = name;
      for (int count = 2; !taken.insert(name).second; ++count) {
        name = absl::StrFormat("%s:%d", given, count);
      }
    }
    names_ = std::move(names);
    return absl::OkStatus();
  }

  absl::Status Add(sql::Row row) override {
    std::string line;
    json::Writer writer(line);
    writer.OpenObject();
    for (size_t index = 0; index < row.size(); ++index) {
      const std::string& name = names_[index];
      std::visit([&](auto value) { writer.Member(name, JsonForm(value)); }, row[index]);
    }
    writer.CloseObject();
    return terminal::Print(line + '\n');
  }

  absl::Status End() override { return absl::OkStatus(); }

 private:
  std::vector<std::string> names_;
};

class CsvAnswers final : public sql::Answers {
 public:
  absl::Status Begin(std::vector<std::string> names) override { return Put(sql::CsvHeader(names)); }
  absl::Status Add(sql::Row row) override { return Put(sql::CsvLine(row)); }
  absl::Status End() override { return absl::OkStatus(); }

 private:
  static absl::Status Put(std::string_view line) {
    return terminal::OnTerminal() ? terminal::PrintLine(line.substr(0, line.size() - 2))
                                  : terminal::Print(line);
  }
};

// One moment of a store, open to queries.
struct Moment {
  std::unique_ptr<Reader> reader;
  std::unique_ptr<sql::Session> session;

  static absl::StatusOr<Moment> Of(const std::string& store) {
    Moment moment;
    DM_ASSIGN_OR_RETURN(moment.reader, OpenToRead(store));
    DM_ASSIGN_OR_RETURN(moment.session, sql::Session::Open(*moment.reader));
    return moment;
  }
};

absl::Status Query(const std::string& store, std::string_view statements, sql::Answers& answers) {
  DM_ASSIGN_OR_RETURN(const Moment moment, Moment::Of(store));
  return moment.session->Run(statements, answers);
}

// The lines up to a statement's semicolon, a line that says GO, or the end. None after the end.
absl::StatusOr<std::optional<std::string>> NextStatements(terminal::LineReader& input,
                                                          bool prompt) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  std::string text;
  while (true) {
    if (prompt) {
      DM_RETURN_IF_ERROR(terminal::WriteAll(STDERR_FILENO, text.empty() ? "sql> " : "...> "));
    }
    DM_ASSIGN_OR_RETURN(std::optional<std::string> line, input.Next());
    if (!line) return text.empty() ? std::nullopt : std::optional(text);
    if (text.empty() && line->starts_with(kByteOrderMark)) line->erase(0, kByteOrderMark.size());
    const absl::string_view bare = absl::StripAsciiWhitespace(*line);
    if (text.empty() && bare.empty()) continue;
    if (absl::EqualsIgnoreCase(bare, "GO") && sql::Session::IsComplete(text + ";")) return text;
    text.append(*line) += '\n';
    if (absl::StrContains(bare, ';') && sql::Session::IsComplete(text)) return text;
  }
}

// A script sees one moment, and stops at an error. A person sees the store as it is each time.
absl::Status QueryFromInput(const std::string& store, sql::Answers& answers) {
  const bool prompt = isatty(STDIN_FILENO) != 0;
  DM_ASSIGN_OR_RETURN(Moment moment, Moment::Of(store));
  if (prompt) {
    moment.session.reset();
    moment.reader.reset();
    terminal::Note("End a statement with a semicolon, and leave with Ctrl-D.");
  }
  terminal::LineReader input(STDIN_FILENO, /*max_bytes=*/64 << 20);
  while (true) {
    DM_ASSIGN_OR_RETURN(const std::optional<std::string> text, NextStatements(input, prompt));
    if (!text) return absl::OkStatus();
    absl::Status status =
        prompt ? Query(store, *text, answers) : moment.session->Run(*text, answers);
    if (!status.ok() && !prompt) return status;
    if (!status.ok()) terminal::Note(std::string(status.message()));
    DM_RETURN_IF_ERROR(terminal::Flush());
  }
}

void AddSql(Commands& commands) {
  Command& command = commands.Add(kSqlSection, "sql", "Query a store in SQL");
  const std::string& store = AddStoreArgument(command);
  auto& query = command.Keep<std::optional<std::string>>();
  auto& as_json = command.Keep<bool>();
  auto& as_csv = command.Keep<bool>();
  command.Optional("QUERY", query, "The statements, or else standard input or a prompt");
  command.Optional("--json", as_json, "Print each row as a line of JSON");
  command.Optional("--csv", as_csv, "Print CSV");
  command.details =
      "It has the tables and views of the SQL Workflow Instance Store, and its own, whose names\n"
      "start with Dormouse. The dialect is SQLite's, with TOP, GETUTCDATE, DATEADD and DATEDIFF.\n"
      "It only reads. docs/sql.md has the columns.";
  command.examples = {
      R"(sql orders.dm "SELECT Id, PendingTimer, ExecutionStatus FROM InstancesTable")",
      R"(sql orders.dm --csv "SELECT * FROM DormouseTimers WHERE Due < '2030-01-01'")",
      R"(sql orders.dm "SELECT name FROM sqlite_schema WHERE type != 'index'")"};
  command.run = [&]() -> absl::Status {
    if (as_json && as_csv) return MakeError(Error::kInvalid, "give --json or --csv, but not both");
    std::unique_ptr<sql::Answers> answers = std::make_unique<TableAnswers>();
    if (as_json) answers = std::make_unique<JsonAnswers>();
    if (as_csv) answers = std::make_unique<CsvAnswers>();
    return query ? Query(store, *query, *answers) : QueryFromInput(store, *answers);
  };
}

absl::Status PrintRowCounts(const Named<uint64_t>& rows) {
  terminal::Table table({{.heading = "TABLE"}, {.heading = "ROWS", .right = true}});
  for (const sql::TableInfo& info : sql::kTables) {
    const auto found = rows.find(info.name);
    if (found == rows.end()) continue;
    DM_RETURN_IF_ERROR(table.Add({found->first, terminal::FormatCount(found->second)}));
  }
  return table.Finish();
}

void AddExport(Commands& commands) {
  Command& command = commands.Add(kSqlSection, "export", "Write a store as SQL tables");
  const std::string& store = AddStoreArgument(command);
  auto& format_name = command.Keep<std::string>() = "sqlite";
  auto& out = command.Keep<std::string>();
  auto& as_json = command.Keep<bool>();
  command.Optional("--format FORMAT", format_name, "sqlite, postgres, sqlserver or csv");
  command.Required("--out PATH", out, "A new file, or for csv a new directory");
  command.Optional("--json", as_json, "Print the counts as JSON");
  command.details =
      "It writes one moment, whole or not at all. `postgres` is a script for psql, and\n"
      "`sqlserver` one for sqlcmd. `import` makes a store again from `sqlite`.";
  command.examples = {"export orders.dm --format sqlite --out orders.db",
                      "export orders.dm --format csv --out orders-tables"};
  command.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const auto format, ParseName<sql::Format>("--format", format_name));
    DM_ASSIGN_OR_RETURN(const auto reader, OpenToRead(store));
    terminal::ProgressBar bar("Exporting");
    DM_ASSIGN_OR_RETURN(const auto rows, sql::Export(*reader, format, out, bar.Callback()));
    bar.Erase();
    if (as_json) return terminal::PrintObject("instances", reader->info().instances, "rows", rows);
    DM_RETURN_IF_ERROR(PrintRowCounts(rows));
    return terminal::PrintLine(absl::StrFormat(
        "Exported %s to %s.", terminal::FormatCount(reader->info().instances, "instance"), out));
  };
}

struct ImportArguments {
  std::string from;
  bool dry_run = false;
  bool as_json = false;
  std::optional<std::string> max_state_bytes;
};

absl::StatusOr<sql::Imported> Import(const std::string& store, const ImportArguments& arguments) {
  constexpr uint64_t kMostListed = 20;
  DM_ASSIGN_OR_RETURN(Location location, Locate(store));
  std::error_code ignored;
  const bool from_folder = std::filesystem::is_directory(arguments.from, ignored);
  if (arguments.max_state_bytes) {
    if (!from_folder) {
      return MakeError(
          Error::kInvalid,
          "--max-state-bytes is for a folder of tables; an export has its own settings");
    }
    DM_RETURN_IF_ERROR(SetByName(location.options, "max_state_bytes", *arguments.max_state_bytes));
  }
  terminal::ProgressBar reading("Reading");
  terminal::ProgressBar importing("Importing");
  uint64_t refusals = 0;
  const auto list = [&](const sql::Refusal& refusal) {
    if (++refusals > kMostListed && !arguments.dry_run) return;
    reading.Erase();
    importing.Erase();
    if (!arguments.dry_run) return terminal::Note(refusal.ToString());
    (arguments.as_json ? terminal::PrintJson(refusal) : terminal::PrintLine(refusal.ToString()))
        .IgnoreError();  // The last flush repeats it.
  };
  const sql::ImportOptions options{.dry_run = arguments.dry_run,
                                   .on_refusal = list,
                                   .progress = importing.Callback(),
                                   .settings = location.options.settings};
  const auto fill = [&](sql::Staging& staging) {
    return sql::ReadSavedFolder(arguments.from, staging, reading.Callback());
  };
  absl::StatusOr<sql::Imported> imported =
      from_folder ? sql::ImportTables(fill, location.path, options)
                  : sql::ImportExport(arguments.from, location.path, options);
  if (refusals == 0 || ErrorOf(imported.status()) != Error::kInvalid) return imported;
  const bool all_listed = arguments.dry_run || refusals <= kMostListed;
  return MakeError(
      Error::kInvalid,
      absl::StrFormat("%s, and no store was made%s", terminal::FormatCount(refusals, "refusal"),
                      all_listed ? "" : ". --dry-run lists them all"));
}

void AddImport(Commands& commands) {
  Command& command = commands.Add(kSqlSection, "import", "Make a new store from SQL tables");
  const std::string& store = AddStoreArgument(command);
  auto& arguments = command.Keep<ImportArguments>();
  command.Required("--from PATH", arguments.from,
                   "An export in the format sqlite, or a folder of tables from SQL Server");
  command.Optional("--dry-run", arguments.dry_run, "List every refusal, and make nothing");
  command.Optional("--max-state-bytes SIZE", arguments.max_state_bytes,
                   "With a folder: the store's setting, and the most that a blob may inflate to");
  command.Optional("--json", arguments.as_json,
                   "Print the counts, or a dry run's refusals, as JSON");
  command.details =
      "STORE must be absent or empty. After any refusal, there is no store.\n"
      "docs/migration.md says how to save the tables from SQL Server.";
  command.examples = {"import orders.dm --from saved-tables --dry-run",
                      "import copy.dm --from orders.db"};
  command.run = [&]() -> absl::Status {
    DM_ASSIGN_OR_RETURN(const sql::Imported imported, Import(store, arguments));
    if (arguments.as_json) return terminal::PrintJson(imported);
    DM_RETURN_IF_ERROR(PrintRowCounts(imported.rows));
    std::string summary = absl::StrFormat("%s %s.", arguments.dry_run ? "Would import" : "Imported",
                                          terminal::FormatCount(imported.instances, "instance"));
    if (imported.recovered > 0) {
      summary += " Locked, and so recovered: " + terminal::FormatCount(imported.recovered) + ".";
    }
    if (imported.freed_keys > 0) {
      summary += " Keys of completed instances, and so freed: " +
                 terminal::FormatCount(imported.freed_keys) + ".";
    }
    return terminal::PrintLine(summary);
  };
}

}  // namespace

void AddSqlCommands(Commands& commands) {
  AddSql(commands);
  AddExport(commands);
  AddImport(commands);
}

}  // namespace dormouse::cli
