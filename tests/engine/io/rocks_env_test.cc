#include "engine/storage/rocks_env.h"

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "rocksdb/db.h"
#include "rocksdb/env.h"
#include "rocksdb/version.h"
#include "tests/support/faults/simulated_disk.h"
#include "tests/support/testing.h"

namespace dormouse::storage {
namespace {

using test::Must;
using test::Operation;
using test::SimulatedDisk;

class SilentLogger final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// Two column families, written in numbered rounds that each end in an atomic flush.
class Database {
 public:
  enum class Manifest : uint8_t { kReplaced, kAppended };

  static absl::StatusOr<std::unique_ptr<Database>> Open(
      const std::shared_ptr<io::FileSystem>& files, const std::string& path,
      Manifest manifest = Manifest::kReplaced) {
    auto database = std::make_unique<Database>();
    database->env_ = NewRocksEnv(files);
    rocksdb::Options options;
    options.env = database->env_.get();
    options.info_log = std::make_shared<SilentLogger>();
    options.create_if_missing = options.create_missing_column_families = true;
    options.atomic_flush = options.avoid_flush_during_shutdown = true;
    options.max_file_opening_threads = 1;
    options.stats_dump_period_sec = options.stats_persist_period_sec = 0;
    if (manifest == Manifest::kReplaced) options.max_manifest_file_size = 1;
    const std::vector<rocksdb::ColumnFamilyDescriptor> families = {{"default", options},
                                                                   {"other", options}};
#if ROCKSDB_MAJOR >= 10
    const auto status =
        rocksdb::DB::Open(options, path, families, &database->families_, &database->db_);
#else
    rocksdb::DB* db = nullptr;
    const auto status = rocksdb::DB::Open(options, path, families, &database->families_, &db);
    database->db_.reset(db);
#endif
    DM_RETURN_IF_ERROR(FromRocks(status));
    return database;
  }

  ~Database() {
    for (auto* family : families_) EXPECT_OK(FromRocks(db_->DestroyColumnFamilyHandle(family)));
  }

  absl::Status WriteRound(int round) {
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    for (auto* family : families_) {
      for (int n = 0; n < kKeys; ++n) {
        DM_RETURN_IF_ERROR(FromRocks(db_->Put(options, family, Key(round, n), Value(round, n))));
      }
    }
    return FromRocks(db_->Flush({}, families_));
  }

  absl::Status Compact() {
    for (auto* family : families_) {
      DM_RETURN_IF_ERROR(FromRocks(db_->CompactRange({}, family, nullptr, nullptr)));
    }
    return absl::OkStatus();
  }

  // How many rounds are there. Each must be whole, in both families.
  int CountRounds() {
    for (int round = 0;; ++round) {
      int found = 0;
      for (auto* family : families_) {
        for (int n = 0; n < kKeys; ++n) {
          std::string value;
          const auto status = db_->Get({}, family, Key(round, n), &value);
          EXPECT_TRUE(status.ok() || status.IsNotFound()) << status.ToString();
          if (value == Value(round, n)) ++found;
        }
      }
      if (found == 2 * kKeys) continue;
      EXPECT_EQ(found, 0) << "part of round " << round;
      return round;
    }
  }

 private:
  static constexpr int kKeys = 20;

  // Rounds interleave, so that compaction has to merge them.
  static std::string Key(int round, int n) {
    return std::to_string(n) + "/" + std::to_string(round);
  }
  static std::string Value(int round, int n) { return std::string(300, 'v') + Key(round, n); }

  std::unique_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> db_;
  std::vector<rocksdb::ColumnFamilyHandle*> families_;
};

void FlushCompactAndReopen(const std::shared_ptr<io::FileSystem>& files, const std::string& path) {
  for (int round = 0; round < 6; round += 2) {
    const auto database = Must(Database::Open(files, path));
    EXPECT_EQ(database->CountRounds(), round);
    EXPECT_ERROR(Database::Open(files, path), Error::kIoError, "LOCK is in use");
    ASSERT_OK(database->WriteRound(round));
    ASSERT_OK(database->Compact());
    ASSERT_OK(database->WriteRound(round + 1));
    EXPECT_EQ(database->CountRounds(), round + 2);
  }
}

TEST(RocksEnvTest, NeverDeletesTheManifestThatCurrentNamesButInABackup) {
  const auto disk = std::make_shared<SimulatedDisk>();
  for (const char* directory : {"/db", "/2"}) {
    ASSERT_OK(disk->MakeDirectory(directory));
    for (const char* name : {"MANIFEST-000007", "MANIFEST-000009", "CURRENT"}) {
      ASSERT_OK(io::ReplaceFile(*disk, directory, name, "MANIFEST-000009\n"));
    }
  }
  const auto env = NewRocksEnv(disk);
  EXPECT_TRUE(env->DeleteFile("/db/MANIFEST-000007").ok());
  EXPECT_FALSE(env->DeleteFile("/db/MANIFEST-000009").ok());
  EXPECT_OK(disk->Stat("/db/MANIFEST-000009"));
  EXPECT_TRUE(env->DeleteFile("/2/MANIFEST-000009").ok());
}

TEST(RocksEnvTest, RunsOnPosix) {
  const test::ScratchDirectory scratch;
  FlushCompactAndReopen(io::PosixFileSystem(), scratch / "db");
}

TEST(RocksEnvTest, RunsOnASimulatedDiskAndLeavesTheRealOneAlone) {
  const test::ScratchDirectory scratch;
  const auto disk = std::make_shared<SimulatedDisk>();
  std::filesystem::path path;
  for (const auto& name : std::filesystem::path(scratch.path())) {
    ASSERT_OK(disk->MakeDirectory(path /= name));
  }
  FlushCompactAndReopen(disk, scratch.path());
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

struct Cut {
  std::shared_ptr<SimulatedDisk> disk;
  int flushed_rounds = 0;
  std::string syncing;  // The path about to be synced, if any.
};

// Creates, fills, compacts and reopens a database, and copies the disk before each sync and after
// each flush.
std::vector<Cut> CutsOfOneLife(Database::Manifest manifest) {
  const auto disk = std::make_shared<SimulatedDisk>();
  EXPECT_OK(disk->MakeDirectory("/db"));
  EXPECT_OK(disk->SyncDirectory("/"));  // RocksDB does not sync its directory's own name.
  std::mutex mutex;
  std::vector<Cut> cuts;
  std::atomic<int> flushed = 0;
  const auto record = [&](const std::string& syncing) {
    const int rounds = flushed;
    const std::lock_guard guard(mutex);
    cuts.push_back({disk->AfterProcessDeath(), rounds, syncing});
  };
  disk->SetHook([&](Operation operation, const std::string& path) {
    if (operation == Operation::kSync || operation == Operation::kSyncDirectory) record(path);
    return absl::OkStatus();
  });
  for (int life = 0; life < 2; ++life) {
    const auto database = Must(Database::Open(disk, "/db", manifest));
    for (int round = 0; round < 2; ++round) {
      EXPECT_OK(database->WriteRound(flushed));
      ++flushed;
      record("");
    }
    EXPECT_OK(database->Compact());
  }
  return cuts;
}

TEST(RocksEnvTest, EveryFlushSurvivesAPowerCut) {
  const std::vector<Cut> cuts = CutsOfOneLife(Database::Manifest::kReplaced);
  ASSERT_GT(cuts.size(), 50);
  for (size_t index = 0; index < cuts.size(); ++index) {
    for (const uint64_t seed : test::Seeds(4)) {
      SCOPED_TRACE(::testing::Message() << "cut " << index << ", seed " << seed);
      const auto database =
          Database::Open(cuts[index].disk->AfterPowerCut(4 * index + seed), "/db");
      EXPECT_OK(database);
      if (!database.ok()) continue;
      EXPECT_GE((*database)->CountRounds(), cuts[index].flushed_rounds);
    }
  }
}

// RocksDB takes a half-landed last record of its MANIFEST for damage, though it was never synced.
// With max_manifest_file_size = 1 it writes a new MANIFEST for each change, and never appends.
TEST(RocksEnvTest, AnAppendedManifestMayNotSurviveAPowerCut) {
  const std::vector<Cut> cuts = CutsOfOneLife(Database::Manifest::kAppended);
  for (uint64_t seed = 0; seed < 200; ++seed) {
    for (const Cut& cut : cuts) {
      if (!cut.syncing.starts_with("/db/MANIFEST")) continue;
      const auto database = Database::Open(cut.disk->AfterPowerCut(seed), "/db");
      if (database.ok()) continue;
      EXPECT_ERROR(database, Error::kCorrupt);
      return;
    }
  }
  FAIL() << "RocksDB opened after every cut";
}

TEST(RocksEnvTest, FullDiskIsNoSpace) {
  const auto disk = std::make_shared<SimulatedDisk>();
  const auto database = Must(Database::Open(disk, "/db"));
  disk->SetCapacity(disk->used_bytes());
  EXPECT_ERROR(database->WriteRound(0), Error::kNoSpace, ".sst");
}

TEST(RocksEnvTest, DamageIsCorruptAndNamesTheFile) {
  const auto disk = std::make_shared<SimulatedDisk>();
  ASSERT_OK(Must(Database::Open(disk, "/db"))->WriteRound(0));
  for (const std::string& name : Must(disk->List("/db"))) {
    if (!name.ends_with(".sst")) continue;
    const auto damaged = disk->AfterProcessDeath();
    const auto file = Must(damaged->Open("/db/" + name, io::OpenMode::kWrite));
    ASSERT_OK(file->Write(Must(file->Size()) - 4, "junk"));
    EXPECT_ERROR(Database::Open(damaged, "/db"), Error::kCorrupt, name);
    return;
  }
  FAIL() << "no table was written";
}

TEST(RocksEnvTest, MissingPathsAnswerAsInRocksDbsOwnEnv) {
  const test::ScratchDirectory scratch;
  const std::string path = scratch / "none";
  const auto answers = [&](rocksdb::Env& env) {
    std::unique_ptr<rocksdb::SequentialFile> file;
    std::unique_ptr<rocksdb::Directory> directory;
    std::vector<std::string> names;
    uint64_t size = 0;
    std::vector<std::pair<int, int>> codes;
    for (const rocksdb::Status& status :
         {env.FileExists(path), env.GetChildren(path, &names), env.GetFileSize(path, &size),
          env.NewSequentialFile(path, &file, {}), env.NewDirectory(path, &directory),
          env.DeleteFile(path), env.RenameFile(path, path + "2")}) {
      codes.emplace_back(status.code(), status.subcode());
    }
    return codes;
  };
  EXPECT_EQ(answers(*NewRocksEnv(io::PosixFileSystem())), answers(*rocksdb::Env::Default()));
}

}  // namespace
}  // namespace dormouse::storage
