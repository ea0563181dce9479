// Stores and queries for the tests of tools/sql.

#ifndef DORMOUSE_TESTS_TOOLS_SQL_FIXTURE_H_
#define DORMOUSE_TESTS_TOOLS_SQL_FIXTURE_H_

#include <memory>
#include <string>
#include <vector>

#include "dormouse/admin.h"
#include "tests/support/testing.h"
#include "tools/sql/session.h"

namespace dormouse::sql {

using Lines = std::vector<std::string>;

absl::Time At(const std::string& rfc3339);
// a1b2c3d4-0000-4000-8000-00000000000N, which differ only at the end.
InstanceId Numbered(uint64_t number);
// An idle order whose state is "state N".
WholeInstance Order(uint64_t number);

// Each row as its values' text, with | between them.
absl::StatusOr<Lines> Ask(Session& session, const std::string& statements);
absl::StatusOr<Lines> AskFile(const std::string& file, const std::string& statement);

class SqlTest : public ::testing::Test {
 protected:
  std::unique_ptr<Reader> Open(const std::string& name) {
    return test::Must(Reader::Open(scratch_ / name, clock_));
  }
  // Makes the store "store".
  std::unique_ptr<Reader> Build(const std::vector<Entry>& entries,
                                const StoreSettings& settings = {});
  std::string DumpOf(const std::string& name);
  // The names in the scratch directory, sorted.
  Lines Files() const;

  test::ScratchDirectory scratch_;
  ManualClock clock_{At("2030-01-01T12:00:00Z")};
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TESTS_TOOLS_SQL_FIXTURE_H_
