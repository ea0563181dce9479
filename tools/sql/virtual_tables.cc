#include "tools/sql/virtual_tables.h"

#include <algorithm>
#include <array>
#include <deque>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/sql/definitions.h"

namespace dormouse::sql {
namespace {

// How a cursor finds its instances, best first. It may find too many, as SQLite checks each row.
enum class Lookup : uint8_t { kId, kSurrogate, kKey, kKeyGuid, kDue, kAll };
constexpr std::array kLookupNames = {"id", "surrogate", "key", "key's GUID", "due time", "all"};

// SQLite carries a plan as one number: a Lookup, and these.
constexpr int kLookupMask = 7;
constexpr int kHasFrom = 8;
constexpr int kHasUntil = 16;
constexpr int kReadsBlobs = 32;

struct VirtualTable : sqlite3_vtab {
  LiveStore& store;
  const TableInfo& info;
};

Lookup LookupBy(const TableInfo& table, std::string_view column) {
  if (column == "InstanceId") return Lookup::kId;
  if (column == "Id") return table.table == Table::kKeys ? Lookup::kKeyGuid : Lookup::kId;
  if (column == "SurrogateInstanceId") return Lookup::kSurrogate;
  if (column == "KeyId") return Lookup::kKeyGuid;
  if (column == "Name" && table.table == Table::kOurKeys) return Lookup::kKey;
  if (column == "PendingTimer" || column == "Due") return Lookup::kDue;
  return Lookup::kAll;
}

// A query can name another collation, under which a lookup would miss rows.
bool Suits(Lookup lookup, const char* collation) {
  if (lookup == Lookup::kDue) return absl::EqualsIgnoreCase(collation, "instant");
  return absl::EqualsIgnoreCase(collation, "BINARY") ||
         (lookup != Lookup::kKey && absl::EqualsIgnoreCase(collation, "NOCASE"));
}

bool ReadsBlobs(const TableInfo& table, uint64_t columns_used) {
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const bool used = (columns_used >> std::min<size_t>(index, 63) & 1) != 0;
    if (used && table.columns[index].Is(kFromBlobs)) return true;
  }
  return table.Is(kFromBlobs);
}

int BestIndex(sqlite3_vtab* base, sqlite3_index_info* plan) {
  const auto& table = *static_cast<VirtualTable*>(base);
  Lookup best = Lookup::kAll;
  int equal = -1;
  int from = -1;
  int until = -1;
  for (int at = 0; at < plan->nConstraint; ++at) {
    const auto& constraint = plan->aConstraint[at];
    if (constraint.usable == 0 || constraint.iColumn < 0) continue;
    const std::string_view column = table.info.columns[constraint.iColumn].name;
    const Lookup lookup = LookupBy(table.info, column);
    if (lookup == Lookup::kAll || !Suits(lookup, sqlite3_vtab_collation(plan, at))) continue;
    const int op = constraint.op;
    const bool equals = op == SQLITE_INDEX_CONSTRAINT_EQ;
    if (lookup != Lookup::kDue) {
      if (equals && lookup < best) std::tie(best, equal) = std::pair(lookup, at);
    } else if (op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE || equals) {
      until = at;
    } else if (op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE) {
      // The index has an instance's earliest timer, which may be well before its others.
      if (column != "Due") from = at;
    }
  }
  // Even a tiny store is planned as a large one, so that a lookup always wins.
  double rows = 1e6;
  int arguments = 0;
  const auto pass = [&](int at) { plan->aConstraintUsage[at].argvIndex = ++arguments; };
  if (best != Lookup::kAll) {
    pass(equal);
    rows = best == Lookup::kKeyGuid ? 4 : 1;
  } else if (from >= 0 || until >= 0) {
    best = Lookup::kDue;
    for (const auto& [at, flag] : {std::pair(from, kHasFrom), std::pair(until, kHasUntil)}) {
      if (at < 0) continue;
      pass(at);
      plan->idxNum |= flag;
      rows /= 10;
    }
  }
  const bool blobs = ReadsBlobs(table.info, plan->colUsed);
  plan->idxNum |= static_cast<int>(best) | (blobs ? kReadsBlobs : 0);
  plan->idxStr =
      sqlite3_mprintf("%s%s", kLookupNames[static_cast<size_t>(best)], blobs ? ", with blobs" : "");
  plan->needToFreeIdxStr = 1;
  plan->estimatedRows = static_cast<sqlite3_int64>(rows);
  plan->estimatedCost = 10 * rows;
  return SQLITE_OK;
}

// Holds a page of instances, and the rows of one of them.
class VirtualCursor final : public sqlite3_vtab_cursor, private RowSink {
 public:
  explicit VirtualCursor(const VirtualTable& table)
      : sqlite3_vtab_cursor(), store_(table.store), table_(table.info) {}

  int Start(int plan, sqlite3_value** arguments) {
    absl::StatusOr<Pages> pages = PagesFor(plan, arguments);
    if (!pages.ok()) return Fail(pages.status());
    pages_ = *std::move(pages);
    page_.clear();
    cells_.clear();
    next_instance_ = 0;
    return Next();
  }

  int Next() {
    for (++row_; ended(); row_ = 0) {
      cells_.clear();
      texts_.clear();
      if (next_instance_ == page_.size()) {
        auto page = pages_();
        if (!page.ok()) return Fail(page.status());
        page_ = *std::move(page);
        next_instance_ = 0;
        if (page_.empty()) break;
      }
      store_.rows.OfInstance(page_[next_instance_++], table_.table, *this);
    }
    return SQLITE_OK;
  }

  bool ended() const { return row_ * table_.columns.size() >= cells_.size(); }

  const Value& Get(size_t column) {
    if (column == surrogate_column_) store_.finder.Shown(id());
    return cells_[(row_ * table_.columns.size()) + column];
  }

  // The same however the row was found, since SQLite tells by it that the arms of an OR overlap.
  int64_t RowId() const { return SurrogateOf({static_cast<uint64_t>(SurrogateOf(id())), row_}); }

 private:
  InstanceId id() const { return page_[next_instance_ - 1].id; }

  void Add(Table /*table*/, Row row) override {
    for (const Value& value : row) {
      const auto* text = std::get_if<std::string_view>(&value);
      cells_.push_back(text != nullptr ? std::string_view(texts_.emplace_back(*text)) : value);
    }
  }

  int Fail(absl::Status status) {
    store_.failure = std::move(status);
    return SQLITE_ERROR;
  }

  absl::StatusOr<Pages> PagesFor(int plan, sqlite3_value** arguments) {
    const auto with = (plan & kReadsBlobs) != 0 ? Reader::With::kBlobs : Reader::With::kRecord;
    const auto take_text = [&arguments] {
      sqlite3_value* const value = *arguments++;
      const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(value));
      return std::string_view(text, sqlite3_value_bytes(value));
    };
    Finder& finder = store_.finder;
    std::vector<InstanceId> ids;
    switch (static_cast<Lookup>(plan & kLookupMask)) {
      case Lookup::kId:
        if (const auto id = ParseGuid(take_text())) ids = {*id};
        break;
      case Lookup::kSurrogate:
        if (sqlite3_value_type(*arguments) != SQLITE_NULL) {
          DM_ASSIGN_OR_RETURN(ids, finder.BySurrogate(sqlite3_value_int64(*arguments)));
        }
        break;
      case Lookup::kKey:
        if (auto key = Unmarked(take_text()); key && !key->empty()) {
          return finder.Matching({.key = std::move(key)}, with);
        }
        break;
      case Lookup::kKeyGuid:
        if (const auto guid = ParseGuid(take_text())) {
          DM_ASSIGN_OR_RETURN(ids, finder.ByKeyGuid(*guid));
        }
        break;
      case Lookup::kDue: {
        TimeRange due;
        if ((plan & kHasFrom) != 0) due.from = ParseTime(take_text());
        if ((plan & kHasUntil) != 0) due.until = ParseTime(take_text());
        if (due.until) *due.until += absl::Microseconds(1);
        return finder.Matching({.due = due}, with);
      }
      case Lookup::kAll:
        return AllPages(store_.reader, with);
    }
    return finder.WithIds(std::move(ids), with);
  }

  LiveStore& store_;
  const TableInfo& table_;
  const size_t surrogate_column_ = table_.Find("SurrogateInstanceId");
  Pages pages_;
  std::vector<WholeInstance> page_;
  size_t next_instance_ = 0;
  std::vector<Value> cells_;
  std::deque<std::string> texts_;
  size_t row_ = 0;
};

VirtualCursor& CursorOf(sqlite3_vtab_cursor* base) { return *static_cast<VirtualCursor*>(base); }

int Connect(sqlite3* database, void* store, int /*count*/, const char* const* arguments,
            sqlite3_vtab** table, char** /*error*/) {
  const auto* info = std::ranges::find(kTables, std::string_view(arguments[2]), &TableInfo::name);
  if (info == kTables.end()) return SQLITE_ERROR;  // A query has named the module itself.
  const int code = sqlite3_declare_vtab(database, CreateTable(*info, Dialect::kSession).c_str());
  if (code == SQLITE_OK) *table = new VirtualTable{{}, *static_cast<LiveStore*>(store), *info};
  return code;
}

constexpr sqlite3_module kModule = [] {
  sqlite3_module module{};
  module.xCreate = module.xConnect = Connect;
  module.xBestIndex = BestIndex;
  module.xDisconnect = module.xDestroy = [](sqlite3_vtab* table) {
    delete static_cast<VirtualTable*>(table);
    return SQLITE_OK;
  };
  module.xOpen = [](sqlite3_vtab* table, sqlite3_vtab_cursor** cursor) {
    *cursor = new VirtualCursor(*static_cast<VirtualTable*>(table));
    return SQLITE_OK;
  };
  module.xClose = [](sqlite3_vtab_cursor* cursor) {
    delete &CursorOf(cursor);
    return SQLITE_OK;
  };
  module.xFilter = [](sqlite3_vtab_cursor* cursor, int plan, const char* /*name*/, int /*count*/,
                      sqlite3_value** arguments) {
    return CursorOf(cursor).Start(plan, arguments);
  };
  module.xNext = [](sqlite3_vtab_cursor* cursor) { return CursorOf(cursor).Next(); };
  module.xEof = [](sqlite3_vtab_cursor* cursor) { return int{CursorOf(cursor).ended()}; };
  module.xColumn = [](sqlite3_vtab_cursor* cursor, sqlite3_context* context, int column) {
    SetResult(context, CursorOf(cursor).Get(column));
    return SQLITE_OK;
  };
  module.xRowid = [](sqlite3_vtab_cursor* cursor, sqlite3_int64* id) {
    *id = CursorOf(cursor).RowId();
    return SQLITE_OK;
  };
  return module;
}();

}  // namespace

absl::Status CreateVirtualTables(sqlite3* database, LiveStore& store) {
  if (sqlite3_create_module(database, "dormouse", &kModule, &store) != SQLITE_OK) {
    return LastError(database);
  }
  for (const TableInfo& table : kTables) {
    if (OriginOf(table.table) != Origin::kInstance) continue;
    DM_RETURN_IF_ERROR(
        Execute(database, absl::StrFormat("CREATE VIRTUAL TABLE %s USING dormouse", table.name)));
  }
  return absl::OkStatus();
}

}  // namespace dormouse::sql
