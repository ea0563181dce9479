// The targets that hold the tables themselves: an SQLite database, and a directory of CSV.

#include <deque>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/sql/csv.h"
#include "tools/sql/definitions.h"
#include "tools/sql/pending_path.h"
#include "tools/sql/session.h"
#include "tools/sql/sqlite.h"
#include "tools/sql/target.h"

namespace dormouse::sql {
namespace {

class SqliteFile final : public Target {
 public:
  explicit SqliteFile(Database database) : database_(std::move(database)) {}

  RowSink& rows() override { return inserter_; }
  absl::Status Finish() override {
    return Execute(database_.get(),
                   CreateAllIndexes(Dialect::kSqlite) + CreateViews(Dialect::kSqlite) + "COMMIT");
  }

 private:
  Database database_;
  Inserter inserter_{database_.get()};
};

class CsvAnswers final : public Answers {
 public:
  explicit CsvAnswers(std::string path) : file_(std::move(path)) {}

  absl::Status Begin(std::vector<std::string> columns) override {
    return file_.Write(CsvHeader(columns));
  }
  absl::Status Add(Row row) override { return file_.Write(CsvLine(row)); }
  absl::Status End() override { return file_.Close(); }

 private:
  OutputFile file_;
};

class CsvDirectory final : public Target, private RowSink {
 public:
  CsvDirectory(std::string directory, const Reader& reader)
      : directory_(std::move(directory)), reader_(reader) {
    for (const TableInfo& table : kTables) {
      std::vector<std::string> names;
      for (const Column& column : table.columns) names.emplace_back(column.name);
      Note(files_.emplace_back(PathOf(table.name)).Begin(std::move(names)));
    }
  }

  RowSink& rows() override { return *this; }

  absl::Status Finish() override {
    for (CsvAnswers& file : files_) DM_RETURN_IF_ERROR(file.End());
    DM_ASSIGN_OR_RETURN(const auto session, Session::Open(reader_));
    for (const std::string_view view : kViews) {
      CsvAnswers file(PathOf(view));
      DM_RETURN_IF_ERROR(session->Run(absl::StrFormat("SELECT * FROM %s", view), file));
    }
    return absl::OkStatus();
  }

 private:
  std::string PathOf(std::string_view name) const {
    return absl::StrFormat("%s/%s.csv", directory_, name);
  }
  void Add(Table table, Row row) override { Note(files_[static_cast<size_t>(table)].Add(row)); }

  const std::string directory_;
  const Reader& reader_;
  std::deque<CsvAnswers> files_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Target>> SqliteTarget(const std::string& file) {
  DM_ASSIGN_OR_RETURN(Database database, OpenForBuilding(file));
  DM_RETURN_IF_ERROR(Execute(database.get(), "BEGIN;" + CreateAllTables(Dialect::kSqlite)));
  return std::make_unique<SqliteFile>(std::move(database));
}

std::unique_ptr<Target> CsvTarget(const std::string& directory, const Reader& reader) {
  return std::make_unique<CsvDirectory>(directory, reader);
}

}  // namespace dormouse::sql
