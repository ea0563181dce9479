#include "tools/sql/import.h"

#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "tools/sql/builder.h"
#include "tools/sql/definitions.h"

namespace dormouse::sql {
namespace {

class SqliteStaging final : public Staging {
 public:
  SqliteStaging(sqlite3* database, Source& source)
      : source_(source), inserter_(database, /*numbered=*/true) {}

  void Begin(Table table, std::string file) override { source_.SetFile(table, std::move(file)); }

  absl::Status Add(Table table, uint64_t number, Row row) override {
    row_.assign(1, static_cast<int64_t>(number));
    row_.insert(row_.end(), row.begin(), row.end());
    row_.resize(1 + InfoOf(table).columns.size());
    inserter_.Add(table, row_);
    return inserter_.status();
  }

  void Refuse(Table table, uint64_t number, std::string cause) override {
    source_.RefuseAsUnread(table, number, std::move(cause));
  }

 private:
  Source& source_;
  Inserter inserter_;
  std::vector<Value> row_;
};

absl::Status About(std::string_view file, const absl::Status& status) {
  if (status.ok()) return status;
  return MakeError(ErrorOf(status).value_or(Error::kIoError),
                   absl::StrFormat("%s: %s", file, status.message()));
}

absl::StatusOr<Database> OpenExport(const std::string& file) {
  if (std::error_code error; !std::filesystem::exists(file, error) && !error) {
    return MakeError(Error::kNotFound, "there is no such file");
  }
  DM_ASSIGN_OR_RETURN(Database database, OpenReadOnly(file));
  // One transaction shows every table at one moment.
  const absl::Status status =
      Execute(database.get(),
              absl::StrFormat("PRAGMA trusted_schema = OFF; BEGIN; SELECT 1 FROM %s LIMIT 1",
                              InfoOf(Table::kOurInstances).name));
  if (ErrorOf(status) == Error::kInvalid) {
    return MakeError(
        Error::kInvalid,
        absl::StrFormat("it is not an export in the format sqlite (%s)", status.message()));
  }
  DM_RETURN_IF_ERROR(status);
  return database;
}

}  // namespace

absl::StatusOr<Imported> ImportTables(const std::function<absl::Status(Staging&)>& fill,
                                      const std::string& store, const ImportOptions& options) {
  DM_ASSIGN_OR_RETURN(const Database database, OpenForBuilding(""));
  Source source(database.get(), options);
  Builder builder(source, options);
  DM_RETURN_IF_ERROR(builder.Start(store, options.settings));

  DM_RETURN_IF_ERROR(Execute(database.get(), "BEGIN;" + CreateAllTables(Dialect::kStaging)));
  SqliteStaging staging(database.get(), source);
  DM_RETURN_IF_ERROR(fill(staging));
  DM_RETURN_IF_ERROR(Execute(database.get(), CreateAllIndexes(Dialect::kStaging) + "COMMIT"));

  const uint64_t max_blob_bytes =
      options.settings.max_state_bytes.value_or(*StoreSettings::Defaults().max_state_bytes);
  DM_RETURN_IF_ERROR(ReadOriginal(source, builder, max_blob_bytes));
  return builder.Finish();
}

absl::StatusOr<Imported> ImportExport(const std::string& file, const std::string& store,
                                      const ImportOptions& options) {
  const absl::StatusOr<Database> database = OpenExport(file);
  DM_RETURN_IF_ERROR(About(file, database.status()));
  Source source(database->get(), options);
  for (const TableInfo& table : kTables) {
    source.SetFile(table.table, absl::StrFormat("%s, table %s", file, table.name));
  }
  Builder builder(source, options);
  DM_RETURN_IF_ERROR(builder.Start(store, ReadOurSettings(source)));
  DM_RETURN_IF_ERROR(ReadOurs(source, builder));
  if (options.dry_run) {  // Otherwise the Loader finds these, with no extra sorting.
    source.RefuseDuplicates(Table::kOurKeys, "Name");
    for (const Table table :
         {Table::kOurMessages, Table::kOurEarlyMessages, Table::kOurDeadLetters}) {
      source.RefuseDuplicates(table, "Number");
    }
  }
  if (source.failed()) return About(file, source.Verdict());
  return builder.Finish();
}

}  // namespace dormouse::sql
