#include <sqlite3.h>

#include "absl/strings/str_format.h"
#include "bench/peer.h"

namespace dormouse::bench {
namespace {

// A statement that is prepared once and run many times.
class Statement {
 public:
  absl::Status Prepare(sqlite3* db, const char* sql) {
    sqlite3_stmt* statement = nullptr;
    const int code =
        sqlite3_prepare_v3(db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr);
    statement_.reset(statement);
    return code == SQLITE_OK ? absl::OkStatus() : Failure(db);
  }

  // Runs it as far as its first row, which is valid until Reset. Blobs are bound without a copy.
  absl::Status Query(const auto&... parameters) { return Step(SQLITE_ROW, parameters...); }
  // Runs one that returns no rows.
  absl::Status Run(const auto&... parameters) { return Step(SQLITE_DONE, parameters...); }
  void Reset() { sqlite3_reset(statement_.get()); }

  int64_t Integer(int column) { return sqlite3_column_int64(statement_.get(), column); }
  std::string_view Blob(int column) {
    const void* data = sqlite3_column_blob(statement_.get(), column);
    return {static_cast<const char*>(data),
            static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
  }

  static absl::Status Failure(sqlite3* db) {
    return MakeError(Error::kIoError, absl::StrFormat("SQLite: %s", sqlite3_errmsg(db)));
  }

 private:
  absl::Status Step(int expected, const auto&... parameters) {
    Reset();
    [[maybe_unused]] int index = 0;
    const bool bound = ((Bind(++index, parameters) == SQLITE_OK) && ...);
    if (bound && sqlite3_step(statement_.get()) == expected) return absl::OkStatus();
    return Failure(sqlite3_db_handle(statement_.get()));
  }

  int Bind(int index, int64_t value) { return sqlite3_bind_int64(statement_.get(), index, value); }
  int Bind(int index, std::string_view bytes) {
    return sqlite3_bind_blob64(statement_.get(), index, bytes.data(), bytes.size(), SQLITE_STATIC);
  }
  int Bind(int index, const IdKey& key) {
    return Bind(index, std::string_view(reinterpret_cast<const char*>(key.data()), sizeof(key)));
  }

  struct Finalize {
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

std::string Settings(const workload::Shape& shape) {
  // A commit logs whole pages, so they are small, unless a row would then overflow its page.
  const int page_bytes = shape.state_bytes < 4000 ? 4096 : 16384;
  // A long log lets a checkpoint write each page once for many changes. Longer gains nothing.
  constexpr int kLogBytes = 256 << 20;
  // There is no mmap_size: the cache holds every page, and the map was slower.
  return absl::StrFormat(R"sql(
    PRAGMA page_size = %d;
    PRAGMA locking_mode = EXCLUSIVE;  -- No file locks or shared memory for each transaction.
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;        -- With NORMAL, a power cut can undo a commit.
    PRAGMA wal_autocheckpoint = %d;
    PRAGMA cache_size = -%d;
    PRAGMA secure_delete = OFF;       -- Debian's default zeroes whatever is freed.
    PRAGMA temp_store = MEMORY;       -- For statement journals.
  )sql",
                         page_bytes, kLogBytes / page_bytes, MemoryBudget() >> 10);
}

// One row for each instance, so that a cycle dirties one page of the table; a separate table of
// states was slower. The lock is a flag beside the last fence, so the row keeps its size and SQLite
// overwrites it in place.
constexpr const char* kSchema = R"sql(
  CREATE TABLE IF NOT EXISTS instances (
    id BLOB, fence INTEGER, locked INTEGER, timer INTEGER, state BLOB);
  CREATE UNIQUE INDEX IF NOT EXISTS ids ON instances (id);
  CREATE INDEX IF NOT EXISTS timers ON instances (timer);
)sql";

constexpr const char* kCheckpoint = "PRAGMA wal_checkpoint(RESTART)";

class SqliteDriver final : public Peer {
 public:
  absl::Status Open(const std::string& directory, const workload::Shape& shape) override {
    // One thread needs no mutex, neither the connection's nor the one on memory statistics. The
    // second is refused, harmlessly, once the library has started.
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    constexpr int kFlags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    if (sqlite3_open_v2((directory + "/db").c_str(), &db_, kFlags, nullptr) != SQLITE_OK) {
      return Statement::Failure(db_);
    }
    // The log's file is kept, because syncing an overwrite is cheaper than syncing an append.
    int keep = 1;
    sqlite3_file_control(db_, "main", SQLITE_FCNTL_PERSIST_WAL, &keep);
    DM_RETURN_IF_ERROR(Execute(Settings(shape)));
    DM_RETURN_IF_ERROR(Execute(kSchema));
    // A kept log is read again on opening. This spares the timed span from copying it twice.
    DM_RETURN_IF_ERROR(Execute(kCheckpoint));
    for (const auto& [statement, text] : {
             std::pair{&sql_.begin, "BEGIN"},
             {&sql_.commit, "COMMIT"},
             {&sql_.insert, "INSERT INTO instances VALUES (?1, ?2, 0, ?3, ?4)"},
             {&sql_.find,
              "SELECT rowid, locked * fence, timer, state FROM instances WHERE id = ?1"},
             {&sql_.lock, "UPDATE instances SET locked = 1, fence = ?2 WHERE rowid = ?1"},
             {&sql_.save,
              "UPDATE instances SET locked = 0, timer = ?3, state = ?4 "
              "WHERE rowid = ?1 AND locked AND fence = ?2"},
         }) {
      DM_RETURN_IF_ERROR(statement->Prepare(db_, text));
    }
    return sql_.begin.Run();
  }

  absl::Status Insert(InstanceId id, std::string_view state, absl::Time timer) override {
    CountSave();
    return sql_.insert.Run(KeyOf(id), held_fence(), absl::ToUnixMicros(timer), state);
  }

  absl::StatusOr<std::string_view> Load(InstanceId id) override {
    DM_RETURN_IF_ERROR(sql_.find.Query(KeyOf(id)));
    row_ = sql_.find.Integer(0);
    DM_ASSIGN_OR_RETURN(const uint64_t fence, Grant(id, sql_.find.Integer(1)));
    const std::string_view state = sql_.find.Blob(3);
    DM_RETURN_IF_ERROR(sql_.lock.Run(row_, fence));
    return state;
  }

  absl::Status Save(std::string_view state, absl::Time timer) override {
    sql_.find.Reset();
    DM_RETURN_IF_ERROR(sql_.save.Run(row_, held_fence(), absl::ToUnixMicros(timer), state));
    if (sqlite3_changes(db_) != 1) return MakeError(Error::kLockLost, "SQLite: another fence");
    CountSave();
    return absl::OkStatus();
  }

  absl::StatusOr<workload::Stored> Read(InstanceId id) override {
    DM_RETURN_IF_ERROR(sql_.find.Query(KeyOf(id)));
    workload::Stored stored{std::string(sql_.find.Blob(3)),
                            absl::FromUnixMicros(sql_.find.Integer(2)), sql_.find.Integer(1) != 0};
    sql_.find.Reset();
    return stored;
  }

 private:
  struct Statements {
    Statement begin, commit, insert, find, lock, save;
  };

  absl::Status Execute(const std::string& sql) {
    const int code = sqlite3_exec(db_, sql.c_str(), nullptr, nullptr, nullptr);
    return code == SQLITE_OK ? absl::OkStatus() : Statement::Failure(db_);
  }

  // One transaction holds all the cycles in flight.
  absl::Status Sync() override {
    DM_RETURN_IF_ERROR(sql_.commit.Run());
    return sql_.begin.Run();
  }

  absl::Status CloseStore() override {
    if (db_ == nullptr) return absl::OkStatus();
    sql_ = {};
    absl::Status status = Execute("ROLLBACK");
    status.Update(Execute(kCheckpoint));
    sqlite3_close(std::exchange(db_, nullptr));
    return status;
  }

  sqlite3* db_ = nullptr;
  Statements sql_;
  int64_t row_ = 0;  // Of the instance that is held.
};

}  // namespace

std::unique_ptr<workload::Driver> NewSqliteDriver() { return std::make_unique<SqliteDriver>(); }

}  // namespace dormouse::bench
