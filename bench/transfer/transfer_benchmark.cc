// Export and import, against SQLite inserting the same rows into the same tables and indexes.

#include <cstdlib>
#include <deque>
#include <filesystem>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/sql/definitions.h"
#include "tools/sql/export.h"
#include "tools/sql/import.h"
#include "tools/sql/pending_path.h"
#include "tools/sql/saved/folder.h"
#include "tools/sql/sqlite.h"
#include "tools/terminal/table.h"
#include "tools/workload/inputs.h"
#include "tools/workload/system.h"
#include "tools/workload/text.h"

ABSL_FLAG(std::string, directory, ".", "Where to make the files, which are removed afterwards");
ABSL_FLAG(uint64_t, instances, 1'000'000, "How many there are");
ABSL_FLAG(uint64_t, state_bytes, 1024, "The size of each state, which is incompressible");

namespace dormouse::bench {
namespace {

using sql::Table;
using workload::Stopwatch;

struct Cost {
  Stopwatch::duration time{};
  uint64_t peak_bytes = 0;
};

// It may add to `untimed`.
using Job = std::function<absl::Status(Stopwatch::duration& untimed)>;

// In a process of its own, for the sake of the peak.
absl::StatusOr<Cost> Measure(const Job& job) {
  DM_ASSIGN_OR_RETURN(const auto shared, workload::MapSharedMemory(sizeof(Cost)));
  Cost& cost = *static_cast<Cost*>(shared.get());
  DM_ASSIGN_OR_RETURN(const auto child, workload::Child::Start([&]() -> absl::Status {
                        Stopwatch::duration untimed{};
                        const auto start = Stopwatch::now();
                        DM_RETURN_IF_ERROR(job(untimed));
                        cost.time = Stopwatch::now() - start - untimed;
                        DM_ASSIGN_OR_RETURN(cost.peak_bytes, workload::PeakResidentBytes());
                        return absl::OkStatus();
                      }));
  DM_RETURN_IF_ERROR(child->Wait());
  return cost;
}

// Each is as its first save would leave it, with a timer, a key, a bookmark and a property.
absl::Status MakeStore(const std::string& path) {
  DM_ASSIGN_OR_RETURN(const auto loader, Loader::Create(path));
  auto states = workload::States::Random(absl::GetFlag(FLAGS_state_bytes));
  for (uint64_t number = 0; number < absl::GetFlag(FLAGS_instances); ++number) {
    WholeInstance instance;
    instance.id = workload::IdOf(number);
    instance.type = "order";
    instance.initialized = true;
    instance.state = states.Make(number, 0);
    instance.created = instance.updated = absl::FromUnixSeconds(1'800'000'000 + number);
    instance.timers = {{"remind", instance.created + absl::Hours(720)}};
    instance.keys = {"order/" + std::to_string(number)};
    instance.bookmarks = {"payment"};
    instance.properties = {{"amount", static_cast<int64_t>(number % 1000)}};
    for (const EventKind kind : {EventKind::kCreated, EventKind::kSaved, EventKind::kUnloaded}) {
      instance.events.push_back({.time = instance.created, .kind = kind});
    }
    DM_RETURN_IF_ERROR(loader->Add(instance));
  }
  return loader->Finish();
}

absl::StatusOr<sql::Statement> SelectAll(sqlite3* database, Table table) {
  return sql::Prepare(database, absl::StrFormat("SELECT * FROM %s", InfoOf(table).name));
}

// Only the inserts are timed: they take values that are ready in memory, ids and times as text.
absl::Status CopyRows(sqlite3* from, Table table, sql::Inserter& to, Stopwatch::duration& untimed) {
  constexpr size_t kRowsAtATime = 4096;
  const size_t width = InfoOf(table).columns.size();
  DM_ASSIGN_OR_RETURN(const sql::Statement select, SelectAll(from, table));
  std::vector<sql::Value> cells;
  std::deque<std::string> held;
  for (bool more = true; more;) {
    const auto start = Stopwatch::now();
    cells.clear();
    held.clear();
    while (more && cells.size() < kRowsAtATime * width) {
      DM_ASSIGN_OR_RETURN(more, sql::Step(select.get()));
      for (size_t column = 0; more && column < width; ++column) {
        sql::Value& cell = cells.emplace_back(sql::ValueOf(select.get(), column));
        if (auto* text = std::get_if<std::string_view>(&cell)) *text = held.emplace_back(*text);
        if (auto* blob = std::get_if<sql::Blob>(&cell))
          blob->bytes = held.emplace_back(blob->bytes);
      }
    }
    untimed += Stopwatch::now() - start;
    for (size_t at = 0; at < cells.size(); at += width) to.Add(table, {&cells[at], width});
  }
  return to.status();
}

// With prepared statements, one transaction, no journal, indexes made last, and one sync.
absl::Status InsertSameRows(const std::string& exported, std::span<const Table> tables,
                            const std::string& path, Stopwatch::duration& untimed) {
  DM_ASSIGN_OR_RETURN(const sql::Database from, sql::OpenReadOnly(exported));
  DM_ASSIGN_OR_RETURN(const auto file,
                      sql::PendingPath::Create(path, sql::PendingPath::Kind::kFile));
  DM_ASSIGN_OR_RETURN(const sql::Database to, sql::OpenForBuilding(file->temporary()));
  DM_RETURN_IF_ERROR(sql::Execute(to.get(), "BEGIN;" + CreateAllTables(sql::Dialect::kSqlite)));
  sql::Inserter inserter(to.get());
  for (const Table table : tables)
    DM_RETURN_IF_ERROR(CopyRows(from.get(), table, inserter, untimed));
  DM_RETURN_IF_ERROR(sql::Execute(to.get(), CreateAllIndexes(sql::Dialect::kSqlite) + "COMMIT"));
  return file->Publish();
}

// As `bcp -c` would.
absl::Status SaveTable(sqlite3* from, Table table, const std::string& folder) {
  constexpr size_t kToMilliseconds = 23;
  sql::OutputFile file(absl::StrFormat("%s/%s.dat", folder, InfoOf(table).name));
  DM_ASSIGN_OR_RETURN(const sql::Statement select, SelectAll(from, table));
  while (true) {
    DM_ASSIGN_OR_RETURN(const bool more, sql::Step(select.get()));
    if (!more) return file.Close();
    std::string line;
    for (size_t index = 0; const sql::Column& column : InfoOf(table).columns) {
      if (index > 0) line += '\t';
      const sql::Value value = sql::ValueOf(select.get(), index++);
      if (std::holds_alternative<sql::Null>(value)) continue;
      line.append(sql::ToText(value), column.type == sql::Type::kBlob ? 2 : 0,
                  column.type == sql::Type::kDatetime ? kToMilliseconds : std::string::npos);
    }
    DM_RETURN_IF_ERROR(file.Write(line + "\r\n"));
  }
}

absl::Status SaveTables(const std::string& exported, const std::string& folder) {
  DM_ASSIGN_OR_RETURN(const sql::Database from, sql::OpenReadOnly(exported));
  DM_ASSIGN_OR_RETURN(const auto saved,
                      sql::PendingPath::Create(folder, sql::PendingPath::Kind::kDirectory));
  for (const Table table : sql::kSavedTables) {
    DM_RETURN_IF_ERROR(SaveTable(from.get(), table, saved->temporary()));
  }
  return saved->Publish();
}

absl::Status CheckCount(const absl::StatusOr<sql::Imported>& imported) {
  if (!imported.ok() || imported->instances == absl::GetFlag(FLAGS_instances)) {
    return imported.status();
  }
  return MakeError(Error::kCorrupt, "the import has the wrong number of instances");
}

absl::Status Run(const std::string& directory) {
  const std::string store = directory + "/store";
  const std::string exported = directory + "/export.db";
  const std::string saved = directory + "/saved";
  const std::string output = directory + "/output";
  std::vector<Table> all_tables;
  all_tables.reserve(sql::kTables.size());
  for (const sql::TableInfo& info : sql::kTables) all_tables.push_back(info.table);

  terminal::Table table({{""}, {"seconds", true}, {"x SQLite", true}, {"peak memory", true}});
  const auto measure = [&](const Job& job) {
    absl::StatusOr<Cost> cost = Measure(job);
    std::error_code ignored;
    std::filesystem::remove_all(output, ignored);
    return cost;
  };
  const auto report = [&](const char* name, Cost cost, Cost sqlite) {
    const std::chrono::duration<double> time = cost.time;
    return table.Add({name, absl::StrFormat("%.2f", time.count()),
                      absl::StrFormat("%.2f", time / sqlite.time),
                      workload::FormatMebibytes(cost.peak_bytes)});
  };

  DM_RETURN_IF_ERROR(measure([&](auto& /*untimed*/) { return MakeStore(store); }).status());
  DM_ASSIGN_OR_RETURN(const Cost exporting, measure([&](auto& /*untimed*/) -> absl::Status {
                        DM_ASSIGN_OR_RETURN(const auto reader, Reader::Open(store));
                        return Export(*reader, sql::Format::kSqlite, exported).status();
                      }));
  DM_ASSIGN_OR_RETURN(const Cost all_rows, measure([&](auto& untimed) {
                        return InsertSameRows(exported, all_tables, output, untimed);
                      }));
  DM_ASSIGN_OR_RETURN(const Cost importing, measure([&](auto& /*untimed*/) {
                        return CheckCount(sql::ImportExport(exported, output));
                      }));
  DM_RETURN_IF_ERROR(report("SQLite, the rows of all tables", all_rows, all_rows));
  DM_RETURN_IF_ERROR(report("export --format sqlite", exporting, all_rows));
  DM_RETURN_IF_ERROR(report("import of that export", importing, all_rows));

  DM_RETURN_IF_ERROR(
      measure([&](auto& /*untimed*/) { return SaveTables(exported, saved); }).status());
  DM_ASSIGN_OR_RETURN(const Cost saved_rows, measure([&](auto& untimed) {
                        return InsertSameRows(exported, sql::kSavedTables, output, untimed);
                      }));
  DM_ASSIGN_OR_RETURN(
      const Cost moving, measure([&](auto& /*untimed*/) {
        return CheckCount(sql::ImportTables(
            [&](sql::Staging& staging) { return ReadSavedFolder(saved, staging); }, output));
      }));
  DM_RETURN_IF_ERROR(report("SQLite, the rows of the original's six", saved_rows, saved_rows));
  DM_RETURN_IF_ERROR(report("import of those from bcp -c", moving, saved_rows));

  DM_RETURN_IF_ERROR(terminal::PrintLine(absl::StrFormat(
      "%s instances with states of %d bytes, on %s. Each job ends synced to the disk.",
      workload::FormatCount(absl::GetFlag(FLAGS_instances)), absl::GetFlag(FLAGS_state_bytes),
      workload::FileSystemOf(directory))));
  DM_RETURN_IF_ERROR(table.Finish());
  return terminal::Flush();
}

}  // namespace
}  // namespace dormouse::bench

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("measures export and import against SQLite's own inserts");
  const auto directory =
      absl::ParseCommandLine(argc, argv).size() == 1
          ? dormouse::workload::MakeUniqueDirectory(absl::GetFlag(FLAGS_directory))
          : absl::InvalidArgumentError("give only flags; try --help");
  const absl::Status status =
      directory.ok() ? dormouse::bench::Run(*directory) : directory.status();
  if (std::error_code ignored; directory.ok()) std::filesystem::remove_all(*directory, ignored);
  if (!status.ok()) std::cerr << "transfer_benchmark: " << status.message() << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
