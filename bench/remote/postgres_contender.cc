// PostgreSQL, by prepared statements with binary values in libpq's pipeline mode. All the
// statements of one call are one transaction, and so share one commit.

#include <endian.h>
#include <libpq-fe.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/str_format.h"
#include "bench/remote/contender.h"
#include "dormouse/errors.h"

namespace dormouse::bench {
namespace {

// Half of each page is left free, so that a lock's new row version stays in its page and touches
// no index. States are stored in line, with no attempt to compress them.
constexpr const char* kSchema = R"sql(
  SET client_min_messages = warning;
  CREATE TABLE IF NOT EXISTS instances (
    id uuid PRIMARY KEY, fence bigint NOT NULL, locked boolean NOT NULL, timer bigint NOT NULL,
    state bytea NOT NULL) WITH (fillfactor = 50, toast_tuple_target = 8160);
  ALTER TABLE instances ALTER state SET STORAGE EXTERNAL;
  CREATE INDEX IF NOT EXISTS timers ON instances (timer);
  PREPARE make (uuid, bigint, bytea) AS INSERT INTO instances VALUES ($1, 0, false, $2, $3);
  PREPARE load (uuid) AS UPDATE instances SET fence = fence + 1, locked = true
    WHERE id = $1 AND NOT locked RETURNING fence, state;
  PREPARE save (uuid, bigint, bytea, bigint) AS UPDATE instances
    SET locked = false, timer = $2, state = $3 WHERE id = $1 AND locked AND fence = $4;
)sql";

class PostgresLane final : public Lane {
 public:
  absl::Status Connect(const Site& site) {
    connection_.reset(PQconnectdb(
        absl::StrFormat("hostaddr=127.0.0.1 port=%d user=bench password=%s dbname=postgres "
                        "sslmode=disable gssencmode=disable",
                        site.port, site.secret)
            .c_str()));
    const Result made(PQexec(connection_.get(), kSchema), PQclear);
    return Check(PQresultStatus(made.get()) == PGRES_COMMAND_OK &&
                 PQenterPipelineMode(connection_.get()) == 1);
  }

  absl::Status Insert(Ids ids, MakeState make, absl::Time timer) override {
    const std::string due = Binary(timer);
    for (size_t i = 0; i < ids.size(); ++i)
      DM_RETURN_IF_ERROR(Send("make", {BytesOf(ids[i]), due, make(i)}));
    return Receive(ids.size(), [](size_t /*place*/, PGresult* /*row*/) {});
  }

  absl::Status Load(Ids ids, TakeState take) override {
    for (const InstanceId& id : ids) DM_RETURN_IF_ERROR(Send("load", {BytesOf(id)}));
    fences_.resize(ids.size());
    return Receive(ids.size(), [&](size_t place, PGresult* row) {
      fences_[place].assign(PQgetvalue(row, 0, 0), sizeof(int64_t));
      take(place, {PQgetvalue(row, 0, 1), static_cast<size_t>(PQgetlength(row, 0, 1))});
    });
  }

  absl::Status Save(Ids ids, MakeState make, absl::Time timer) override {
    const std::string due = Binary(timer);
    for (size_t i = 0; i < ids.size(); ++i)
      DM_RETURN_IF_ERROR(Send("save", {BytesOf(ids[i]), due, make(i), fences_[i]}));
    return Receive(ids.size(), [](size_t /*place*/, PGresult* /*row*/) {});
  }

 private:
  using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

  static std::string Binary(absl::Time time) {
    const uint64_t bits = htobe64(absl::ToUnixMicros(time));
    return {reinterpret_cast<const char*>(&bits), sizeof bits};
  }

  absl::Status Check(bool ok) const {
    if (ok) return absl::OkStatus();
    return MakeError(Error::kIoError, absl::StrFormat("a statement failed or found no row: %s",
                                                      PQerrorMessage(connection_.get())));
  }

  absl::Status Send(const char* statement, std::initializer_list<std::string_view> parameters) {
    constexpr std::array<int, 4> kBinary{1, 1, 1, 1};
    std::array<const char*, 4> values{};
    std::array<int, 4> sizes{};
    int count = 0;
    for (const std::string_view parameter : parameters) {
      values[count] = parameter.data();
      sizes[count++] = static_cast<int>(parameter.size());
    }
    return Check(PQsendQueryPrepared(connection_.get(), statement, count, values.data(),
                                     sizes.data(), kBinary.data(), /*resultFormat=*/1) == 1);
  }

  // Commits. Each statement must have changed one row.
  absl::Status Receive(size_t count, absl::FunctionRef<void(size_t, PGresult*)> take) {
    DM_RETURN_IF_ERROR(Check(PQpipelineSync(connection_.get()) == 1));
    for (size_t i = 0; i < count; ++i) {
      const Result result(PQgetResult(connection_.get()), PQclear);
      DM_RETURN_IF_ERROR(Check(std::string_view(PQcmdTuples(result.get())) == "1" &&
                               PQgetResult(connection_.get()) == nullptr));
      take(i, result.get());
    }
    const Result synced(PQgetResult(connection_.get()), PQclear);
    return Check(PQresultStatus(synced.get()) == PGRES_PIPELINE_SYNC);
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_{nullptr, PQfinish};
  std::vector<std::string> fences_;
};

// Debian keeps them off the PATH.
std::string PostgresProgram(const std::string& name) {
  std::string newest;
  std::error_code error;
  for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql", error)) {
    const std::string path = version.path() / "bin" / name;
    if (std::filesystem::exists(path, error)) newest = std::max(newest, path);
  }
  return newest.empty() ? name : newest;
}

absl::StatusOr<std::unique_ptr<Process>> StartPostgres(const Site& site) {
  std::ofstream(site.directory + "/password") << site.secret;
  std::filesystem::permissions(site.directory + "/password", std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);  // Its directory is private.
  DM_ASSIGN_OR_RETURN(
      const auto initdb,
      Process::Start(
          {.directory = site.directory,
           .words = {PostgresProgram("initdb"), "--no-sync", "--locale=C", "--username=bench",
                     "--auth=scram-sha-256", "--pwfile=password", "data"},
           .unprivileged = true}));
  DM_RETURN_IF_ERROR(initdb->Wait());
  return Process::Start(
      {.directory = site.directory,
       .words = {PostgresProgram("postgres"), "-D", "data", "-k", "", "-h", "127.0.0.1", "-p",
                 std::to_string(site.port), "--fsync=on", "--synchronous_commit=on",
                 // Everything fits in memory, and no checkpoint falls in the run.
                 "--shared_buffers=1GB", "--wal_buffers=64MB", "--max_wal_size=16GB",
                 "--checkpoint_timeout=1h", "--wal_level=minimal", "--max_wal_senders=0",
                 "--jit=off", "--enable_seqscan=off", "--plan_cache_mode=force_generic_plan",
                 "--track_activities=off"},
       .unprivileged = true});
}

absl::StatusOr<std::unique_ptr<Lane>> ConnectToPostgres(const Site& site) {
  auto lane = std::make_unique<PostgresLane>();
  DM_RETURN_IF_ERROR(lane->Connect(site));
  return lane;
}

}  // namespace

Contender PostgresContender() { return {"PostgreSQL", StartPostgres, ConnectToPostgres}; }

}  // namespace dormouse::bench
