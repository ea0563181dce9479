#include "tests/tools/sql/fixture.h"

#include <algorithm>
#include <filesystem>

#include "api/json/forms.h"
#include "tools/cli/dump.h"
#include "tools/sql/sqlite.h"

namespace dormouse::sql {
namespace {

class Collector final : public Answers {
 public:
  absl::Status Begin(std::vector<std::string> /*columns*/) override { return absl::OkStatus(); }
  absl::Status End() override { return absl::OkStatus(); }
  absl::Status Add(Row row) override {
    std::string& line = lines.emplace_back();
    for (const Value& value : row) line += ToText(value) + "|";
    line.pop_back();
    return absl::OkStatus();
  }

  Lines lines;
};

}  // namespace

absl::Time At(const std::string& rfc3339) { return json::FromRfc3339(rfc3339).value(); }

InstanceId Numbered(uint64_t number) { return {0xa1b2c3d400004000, 0x8000000000000000 + number}; }

WholeInstance Order(uint64_t number) {
  WholeInstance order;
  order.id = Numbered(number);
  order.type = "order";
  order.initialized = true;
  order.state = "state " + std::to_string(number);
  order.created = order.updated = At("2029-12-31T00:00:00Z");
  return order;
}

absl::StatusOr<Lines> Ask(Session& session, const std::string& statements) {
  Collector collector;
  DM_RETURN_IF_ERROR(session.Run(statements, collector));
  return collector.lines;
}

absl::StatusOr<Lines> AskFile(const std::string& file, const std::string& statement) {
  DM_ASSIGN_OR_RETURN(const Database database, OpenForBuilding(file));
  DM_ASSIGN_OR_RETURN(const Statement prepared, Prepare(database.get(), statement));
  Collector collector;
  std::vector<Value> row(sqlite3_column_count(prepared.get()));
  while (true) {
    DM_ASSIGN_OR_RETURN(const bool more, Step(prepared.get()));
    if (!more) return collector.lines;
    for (size_t at = 0; at < row.size(); ++at) row[at] = ValueOf(prepared.get(), at);
    DM_RETURN_IF_ERROR(collector.Add(row));
  }
}

std::unique_ptr<Reader> SqlTest::Build(const std::vector<Entry>& entries,
                                       const StoreSettings& settings) {
  const auto loader = test::Must(Loader::Create(scratch_ / "store", settings));
  for (const Entry& entry : entries) EXPECT_OK(loader->Add(entry));
  EXPECT_OK(loader->Finish());
  return Open("store");
}

std::string SqlTest::DumpOf(const std::string& name) {
  std::string dump;
  EXPECT_OK(cli::Dump(*Open(name), [&](std::string_view line) {
    dump += line;
    return absl::OkStatus();
  }));
  return dump;
}

Lines SqlTest::Files() const {
  Lines names;
  for (const auto& file : std::filesystem::directory_iterator(scratch_.path())) {
    names.push_back(file.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace dormouse::sql
