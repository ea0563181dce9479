// Tables in SQLite as an import reads them: what is wrong is refused, and the reading goes on.

#ifndef DORMOUSE_TOOLS_SQL_SOURCE_H_
#define DORMOUSE_TOOLS_SQL_SOURCE_H_

#include <array>
#include <concepts>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "dormouse/names.h"
#include "tools/sql/import.h"
#include "tools/sql/sqlite.h"

namespace dormouse::sql {

// A row's number is its rowid.
class Source {
 public:
  Source(sqlite3* database, const ImportOptions& options)
      : database_(database), options_(options) {}

  // A table that has no file is absent, and has no rows.
  void SetFile(Table table, std::string file) { StateOf(table).file = std::move(file); }
  bool Has(Table table) { return !StateOf(table).file.empty(); }

  void Refuse(Table table, uint64_t row, std::string cause);
  // The same, for a row that others may refer to. They are then not blamed for its absence.
  void RefuseAsUnread(Table table, uint64_t row, std::string cause);
  // Refuses each row whose value in `column` an earlier row has.
  void RefuseDuplicates(Table table, std::string_view column);
  uint64_t Count(Table table);

  uint64_t refusals() const { return refusals_; }
  // Whether SQLite has failed, which ends the reading.
  bool failed() const { return !failure_.ok(); }
  // OK if nothing has failed or been refused.
  absl::Status Verdict() const;
  // Of the tables that have been read.
  Named<uint64_t> RowCounts() const;

 private:
  friend class UntypedCursor;

  struct TableState {
    std::string file;
    bool unread = false;  // Some rows are.
    bool unreadable = false;
    std::optional<uint64_t> rows;
  };

  TableState& StateOf(Table table) { return tables_[static_cast<size_t>(table)]; }
  // Null if the table is absent, or is refused for lacking what `query` needs.
  Statement Query(Table table, const std::string& query);
  bool Next(const Statement& statement);

  sqlite3* const database_;
  const ImportOptions& options_;
  std::array<TableState, kTables.size()> tables_;
  uint64_t refusals_ = 0;
  Refusal first_;
  absl::Status failure_;
};

// What the rows of several tables are matched by: a surrogate or an id.
using Link = std::variant<int64_t, InstanceId>;

class UntypedCursor {
 public:
  // In the order of the column `link`, if that is not empty, and then of the rows.
  UntypedCursor(Source& source, Table table, std::string_view link);

  // Passes over a row whose link is refused.
  bool Next();
  const Link& link() const { return link_; }

  // For a table whose rows belong to those of `owners`. Moves to the next row that has `link`, if
  // there is one, and refuses the rows before it as orphans. REQUIRES: `link` never falls.
  bool NextOf(const Link& link, Table owners);
  void RefuseRestAsOrphans(Table owners);

  void Refuse(std::string cause) const;
  void Refuse(size_t column, std::string_view fault) const;
  // That `column` refers to a row that `table` lacks.
  void RefuseReference(size_t column, Table table) const;

 protected:
  // Each leaves `out` as it is after a refusal, which for all but std::optional includes NULL.
  void Read(size_t column, int64_t& out) const;
  void Read(size_t column, bool& out) const;
  void Read(size_t column, double& out) const;
  void Read(size_t column, std::string& out) const;
  void Read(size_t column, Blob& out) const;
  void Read(size_t column, Bytes& out) const;
  void Read(size_t column, InstanceId& out) const;
  void Read(size_t column, absl::Time& out) const;
  void Read(size_t column, Value& out) const { out = At(column); }

  template <std::unsigned_integral Number>
  void Read(size_t column, Number& out) const {
    int64_t number = 0;
    Read(column, number);
    if (std::in_range<Number>(number)) {
      out = static_cast<Number>(number);
    } else {
      RefuseValue(column, "in range");
    }
  }

  template <NamedEnum Enum>
  void Read(size_t column, Enum& out) const {
    const Value value = At(column);
    const auto* name = std::get_if<std::string_view>(&value);
    if (const auto named = name != nullptr ? FromName<Enum>(*name) : std::nullopt) {
      out = *named;
    } else {
      RefuseValue(column, "a known name");
    }
  }

  template <class T>
  void Read(size_t column, std::optional<T>& out) const {
    if (!std::holds_alternative<Null>(At(column))) Read(column, out.emplace());
  }

 private:
  Value At(size_t column) const { return ValueOf(statement_.get(), column); }
  void RefuseValue(size_t column, std::string_view expected) const;
  template <class Stored>
  bool ReadAs(size_t column, std::string_view expected, Stored& out) const;
  bool ReadLink();

  Source& source_;
  const TableInfo& table_;
  const size_t link_column_;
  Statement statement_;
  Link link_;
  std::string link_text_;
  bool held_ = false;  // The row has been reached, but NextOf has not yet given it.
};

template <Table kTable>
class Cursor : public UntypedCursor {
 public:
  // A column, by a name that the compiler checks or by its position.
  struct Place {
    consteval Place(const char* name) : index(InfoOf(kTable).Find(name)) {
      if (index == InfoOf(kTable).columns.size()) std::abort();
    }
    Place(size_t position) : index(position) {}

    size_t index;
  };

  explicit Cursor(Source& source, std::string_view link = "")
      : UntypedCursor(source, kTable, link) {}

  void Read(Place column, auto& out) const { UntypedCursor::Read(column.index, out); }

  template <class T>
  T Get(Place column) const {
    T out{};
    Read(column, out);
    return out;
  }
};

}  // namespace dormouse::sql

#endif  // DORMOUSE_TOOLS_SQL_SOURCE_H_
