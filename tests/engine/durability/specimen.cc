#include "tests/engine/durability/specimen.h"

#include <utility>
#include <variant>

#include "absl/strings/str_format.h"
#include "api/json/writer.h"
#include "dormouse/store.h"
#include "engine/journal/replay.h"
#include "engine/offline/offline.h"
#include "engine/open.h"
#include "engine/storage/database.h"
#include "engine/store/directory.h"
#include "tests/support/faults/store_files.h"
#include "tests/support/model/call.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

// One opening, which makes one of everything. Its ids and keys carry its number.
class Generation {
 public:
  Generation(const std::shared_ptr<SimulatedDisk>& disk, uint64_t number, Encoding encoding)
      : number_(number),
        clock_(std::make_shared<ManualClock>(kSpecimenTime - absl::Seconds(31 - 10 * number))),
        store_(Must(Store::Wrap(Must(engine::Open(disk, kStorePath, OptionsWith(encoding)))))),
        owner_(Must(store_.Register({.machine = "web-1",
                                     .address = "net.tcp://web-1:808",
                                     .types = {Own("flaky")},
                                     .versions = {"1.*"}}))) {
    AddSleeper();
    AddEachCondition();
    AddDeadLetters();
    AddRemoteOwner();
    held_ = Start(kHeld, {.set_timers = {{"later", Now() + absl::Hours(1)}}});
    if (number > 1) ChangeTheLastGeneration();
  }

  Store& store() { return store_; }

  // The first of these syncs all that came before, and the frame of the second says so.
  void SaveNothingOfNote() {
    Must(held_.Save({}));
    Must(held_.Save({}));
  }

 private:
  enum Role : uint8_t {
    kSleeper = 1,
    kSpawned,
    kUninitialized,
    kHeld,
    kSuspended,
    kCanceling,
    kRecovered,
    kBackingOff,
    kClosed,
    kCanceled,
    kTerminated,
    kDeleted,
    kAbsent,
    kRemote,
  };

  Options OptionsWith(Encoding encoding) const {
    return {.settings = {.completion = CompletionAction::kKeep,
                         .encoding = encoding,
                         .indexed_properties = {{"bool", "int", "real", "text", "time", "bytes"}},
                         .max_messages = 3},
            .clock = clock_};
  }
  InstanceId IdOf(Role role, uint64_t back = 0) const { return {role, number_ - back}; }
  std::string Own(const char* name, uint64_t back = 0) const {
    return absl::StrFormat("%s/%d", name, number_ - back);
  }
  absl::Time Now() const { return clock_->Now().wall; }

  Lock Start(Role role, Changes changes = {}) {
    Lock lock = std::move(Must(owner_.Create(IdOf(role), "order")).lock);
    if (!changes.state) changes.state = FirstStateOf(IdOf(role));
    Must(lock.Save(std::move(changes)));
    return lock;
  }
  void Post(Outgoing message) { Must(store_.Post(std::move(message))); }

  void AddSleeper() {
    std::string state;  // Longer than a block, and with every byte.
    for (int i = 0; i < 5000; ++i) state += static_cast<char>(i * number_);
    Start(kSleeper, {.state = state,
                     .version = "1.0",
                     .affinity = "web-1",
                     .set_timers = {{"overdue", absl::UnixEpoch() - absl::Hours(1)},
                                    {"later", Now() + absl::Hours(1000)}},
                     .add_keys = {Own("key"), Own("valued"), Own("done")},
                     .key_values = {{Own("valued"), "a key's value"}},
                     .complete_keys = {Own("done")},
                     .bookmarks = {{"paid", "shipped"}},
                     .metadata = {{"note", "some metadata"}, {"empty", ""}},
                     .properties = {{"bool", true},
                                    {"int", int64_t{-7}},
                                    {"real", 2.5},
                                    {"text", std::string("Zo\u00eb")},
                                    {"time", Now()},
                                    {"bytes", Bytes(std::string("\0\xff", 2))}},
                     .spawn = {{IdOf(kSpawned), "child", "a child's state", "2"}}});
    Post({.id = IdOf(kSleeper), .payload = "by id", .message_id = "first"});
    Post({.key = Own("key"), .payload = "by key", .message_id = "second"});
    Post({.id = IdOf(kSleeper)});
    Post({.key = Own("awaited"), .payload = "early", .message_id = "third"});
    Post({.key = Own("awaited"), .payload = "patient", .ttl = absl::InfiniteDuration()});
  }

  void AddEachCondition() {
    Must(owner_.LoadOrCreate(Own("stub"), {IdOf(kUninitialized), "order"}));
    Start(kSuspended, {.set_timers = {{"later", Now() + absl::Hours(2)}}, .suspend = "on hold"});
    Start(kCanceling);
    Must(store_.Control(Action::kCancel, IdOf(kCanceling)));
    const Lock taken_away = Start(kRecovered);
    Must(store_.Control(Action::kUnlock, IdOf(kRecovered)));

    Start(kBackingOff,
          {.status = ExecutionStatus::kExecuting, .type = Own("flaky"), .version = "1.1"});
    for (int attempt = 0; attempt < 2; ++attempt) {
      Must(Must(owner_.Claim()).at(0).lock.Release("it threw"));
    }

    Start(kCanceled, {.status = ExecutionStatus::kCanceled});
    Start(kTerminated);
    Must(store_.Control(Action::kTerminate, IdOf(kTerminated), {.reason = "stuck"}));
  }

  void AddDeadLetters() {
    Start(kDeleted, {.send = {{.id = IdOf(kDeleted), .payload = "deleted"}}});
    Must(store_.Control(Action::kDelete, IdOf(kDeleted)));
    Start(kClosed, {.status = ExecutionStatus::kClosed,
                    .send = {{.id = IdOf(kAbsent), .payload = "not found"},
                             {.id = IdOf(kCanceled), .payload = "completed"},
                             {.key = Own("done"), .payload = "key completed"},
                             {.id = IdOf(kSleeper), .payload = "one too many"}}});
    Post({.key = Own("nobody"), .payload = "expired", .ttl = absl::Seconds(1)});
    clock_->Advance(absl::Seconds(1));
  }

  void AddRemoteOwner() {
    Backend& backend = *store_.backend();
    const auto owner =
        Must(Ask<OwnerId>(backend, command::Register{{.machine = "far"}, /*remote=*/true}));
    const auto grant = Must(Ask<Grant>(backend, command::Create{owner, {IdOf(kRemote), "order"}}));
    Must(Call(backend, command::Save{{owner, grant.id, grant.fence},
                                     {.state = FirstStateOf(grant.id), .unlock = true},
                                     /*request=*/1})
             .Wait());
  }

  void ChangeTheLastGeneration() {
    Must(Must(owner_.Load(IdOf(kSleeper, 1)))
             .lock.Save({.clear_timers = {"overdue"},
                         .free_keys = {Own("key", 1)},
                         .metadata = {{"empty", std::nullopt}},
                         .ack = 1}));
    Must(Must(owner_.Load(IdOf(kCanceling, 1))).lock.Save({.state = "anew", .ack_cancel = true}));
    Must(store_.Control(Action::kDelete, IdOf(kTerminated, 1)));
  }

  const uint64_t number_;
  const std::shared_ptr<ManualClock> clock_;
  Store store_;
  Owner owner_;
  Lock held_;
};

}  // namespace

std::shared_ptr<SimulatedDisk> MakeSpecimen() {
  const auto disk = std::make_shared<SimulatedDisk>();
  Must(Generation(disk, 1, Encoding::kGzip).store().Close());
  Must(offline::Compact(disk, kStorePath));  // So that there are compressed tables.
  {
    Generation second(disk, 2, Encoding::kNone);
    Must(second.store().Backup(kBackupsPath));
    Must(second.store().Close());
  }
  Generation third(disk, 3, Encoding::kNone);
  third.SaveNothingOfNote();
  return disk->AfterPowerCut(/*drops all that is unsynced*/ 1);
}

std::string Transcript(const Reader& reader) {
  std::string lines = json::ToJson(reader.info().settings) + "\n";
  Must(reader.ForEach([&](const Entry& entry) {
    lines += std::visit([](const auto& value) { return json::ToJson(value) + "\n"; }, entry);
    return absl::OkStatus();
  }));
  return lines;
}

StoredRecords ReadStoredRecords(const std::shared_ptr<io::FileSystem>& files,
                                const std::string& path) {
  StoredRecords stored;
  const auto database = Must(storage::Database::Open(files, engine::DatabasePath(path), 1 << 20));
  for (size_t number = 0; number < Names(format::Family{}).size(); ++number) {
    const auto family = static_cast<format::Family>(number);
    Must(database->Scan({family}, [&](std::string_view key, std::string_view value) {
      stored.rows.push_back({family, std::string(key), std::string(value)});
      return true;
    }));
  }
  const auto segments = Must(journal::Segments::Load(files, engine::JournalPath(path)));
  Must(journal::Replay(segments, database->position(),
                       [&](const format::Change& change, format::Position /*end*/) {
                         format::Spool spool;
                         format::EncodeChange(change, format::EncodedSize(change), spool);
                         spool.Drain(stored.changes.emplace_back(spool.size(), '\0'));
                         return absl::OkStatus();
                       }));
  return stored;
}

}  // namespace dormouse::test
