#include "tools/sql/export.h"

#include <functional>
#include <future>
#include <memory>

#include "dormouse/status_macros.h"
#include "tools/sql/finder.h"
#include "tools/sql/pending_path.h"
#include "tools/sql/rows.h"
#include "tools/sql/target.h"

namespace dormouse::sql {
namespace {

class Counter final : public RowSink {
 public:
  explicit Counter(RowSink& next) : next_(next) {}

  void Add(Table table, Row row) override {
    ++counts_[static_cast<size_t>(table)];
    next_.Add(table, row);
  }
  uint64_t count(Table table) const { return counts_[static_cast<size_t>(table)]; }

 private:
  RowSink& next_;
  std::array<uint64_t, kTables.size()> counts_{};
};

absl::StatusOr<std::unique_ptr<Target>> TargetFor(Format format, const std::string& path,
                                                  const Reader& reader) {
  if (format == Format::kPostgres) return PostgresTarget(path);
  if (format == Format::kSqlServer) return SqlServerTarget(path);
  if (format == Format::kCsv) return CsvTarget(path, reader);
  return SqliteTarget(path);
}

absl::StatusOr<Named<uint64_t>> WriteTo(Target& target, const Reader& reader,
                                        const Progress& progress) {
  const absl::Status& written = target.rows().status();
  Counter counter(target.rows());
  Rows rows(reader.info(), Rows::Surrogates::kCounted);
  rows.OfInfo(counter);

  // Another thread reads each page while this one writes the one before.
  const Pages pages = AllPages(reader, Reader::With::kBlobs);
  const auto read_ahead = [&] { return std::async(std::cref(pages)); };
  for (auto next = read_ahead();;) {
    DM_ASSIGN_OR_RETURN(const std::vector<WholeInstance> page, next.get());
    if (page.empty()) break;
    next = read_ahead();
    for (const WholeInstance& instance : page) rows.OfInstance(instance, counter);
    DM_RETURN_IF_ERROR(written);
    if (progress) progress(counter.count(Table::kInstances), reader.info().instances);
  }
  DM_RETURN_IF_ERROR(reader.ForEachButInstances([&](const Entry& entry) {
    rows.OfOtherEntry(entry, counter);
    return written;
  }));
  DM_RETURN_IF_ERROR(written);
  DM_RETURN_IF_ERROR(target.Finish());

  Named<uint64_t> counts;
  for (const TableInfo& table : kTables) counts.emplace(table.name, counter.count(table.table));
  return counts;
}

}  // namespace

absl::StatusOr<Named<uint64_t>> Export(const Reader& reader, Format format, const std::string& path,
                                       const Progress& progress) {
  using Kind = PendingPath::Kind;
  DM_ASSIGN_OR_RETURN(
      const auto output,
      PendingPath::Create(path, format == Format::kCsv ? Kind::kDirectory : Kind::kFile));
  DM_ASSIGN_OR_RETURN(auto target, TargetFor(format, output->temporary(), reader));
  DM_ASSIGN_OR_RETURN(Named<uint64_t> counts, WriteTo(*target, reader, progress));
  target.reset();
  DM_RETURN_IF_ERROR(output->Publish());
  return counts;
}

}  // namespace dormouse::sql
