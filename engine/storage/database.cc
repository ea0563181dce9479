#include "engine/storage/database.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/storage/blame.h"
#include "engine/storage/rocks_env.h"
#include "engine/storage/tuning.h"
#include "rocksdb/db.h"
#include "rocksdb/sst_file_manager.h"
#include "rocksdb/sst_file_writer.h"
#include "rocksdb/version.h"
#include "rocksdb/write_batch.h"

namespace dormouse::storage {

using format::Family;

namespace {

constexpr uint64_t kUnreachableBytes = uint64_t{1} << 60;

rocksdb::ReadOptions ReadOptionsAt(const Moment& moment) {
  rocksdb::ReadOptions options;
  options.snapshot = static_cast<const rocksdb::Snapshot*>(moment.get());
  // We write none, and looking for them is where a scan in RocksDB 7.8 can overlook a failed read.
  options.ignore_range_deletions = true;
  return options;
}

}  // namespace

struct Database::Rocks {
  rocksdb::ColumnFamilyHandle* operator[](Family family) const {
    return families[static_cast<size_t>(family)];
  }

  std::unique_ptr<rocksdb::Env> env;
  std::optional<Blame> blame;
  std::shared_ptr<rocksdb::SstFileManager> space;
  std::unique_ptr<rocksdb::DB> db;
  std::vector<rocksdb::ColumnFamilyHandle*> families;
  rocksdb::WriteBatch batch;
  rocksdb::Status batch_status;
  std::recursive_mutex allowance_mutex;  // A manual compaction holds it, to keep its own allowance.

  absl::Status FromRead(const rocksdb::Status& status) {
    // Later versions of RocksDB miss a table only when it is first read.
    const bool damaged = status.IsCorruption() || status.IsPathNotFound();
    return damaged ? blame->For(status) : FromRocks(status);
  }
  void Note(const rocksdb::Status& status) {
    if (batch_status.ok()) batch_status = status;
  }
};

Database::Database(std::string directory)
    : directory_(std::move(directory)), rocks_(std::make_unique<Rocks>()) {}

Database::~Database() {
  patient_ = false;
  for (rocksdb::ColumnFamilyHandle* family : rocks_->families) {
    rocks_->db->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  }
}

absl::Status Database::Create(std::shared_ptr<io::FileSystem> files, const std::string& directory) {
  return Database(directory).Connect(std::move(files), /*cache_bytes=*/0, /*create=*/true,
                                     Use::kServe);
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(std::shared_ptr<io::FileSystem> files,
                                                         const std::string& directory,
                                                         uint64_t cache_bytes, Use use) {
  std::unique_ptr<Database> database(new Database(directory));
  DM_RETURN_IF_ERROR(database->Connect(std::move(files), cache_bytes, /*create=*/false, use));
  DM_RETURN_IF_ERROR(database->ReadPosition(use));
  return database;
}

absl::Status Database::Relist(const std::shared_ptr<io::FileSystem>& files,
                              const std::string& directory) {
  const std::unique_ptr<rocksdb::Env> env = NewRocksEnv(files);
  return FromRocks(rocksdb::RepairDB(directory,
                                     DatabaseOptions(*env, /*create=*/true, Use::kSalvage),
                                     FamilyOptions(/*cache_bytes=*/0, Use::kSalvage)));
}

absl::Status Database::Connect(std::shared_ptr<io::FileSystem> files, uint64_t cache_bytes,
                               bool create, Use use) {
  const uint64_t spare_bytes = files->FreeBytes(directory_).value_or(kUnreachableBytes) / 4;
  rocks_->env = NewRocksEnv(std::move(files), [this] {
    if (!patient_) return false;
    waiting_for_space_ = true;
    absl::SleepFor(absl::Milliseconds(20));
    waiting_for_space_ = false;
    return true;
  });
  rocks_->blame.emplace(*rocks_->env, directory_);
  rocks_->space.reset(rocksdb::NewSstFileManager(rocks_->env.get()));
  rocks_->space->SetMaxAllowedSpaceUsage(kUnreachableBytes);
  AllowCompactions(spare_bytes);
  rocksdb::DBOptions options = DatabaseOptions(*rocks_->env, create, use);
  options.sst_file_manager = rocks_->space;
  const auto families = FamilyOptions(cache_bytes, use);
#if ROCKSDB_MAJOR >= 10
  const rocksdb::Status status =
      rocksdb::DB::Open(options, directory_, families, &rocks_->families, &rocks_->db);
#else
  rocksdb::DB* db = nullptr;
  const rocksdb::Status status =
      rocksdb::DB::Open(options, directory_, families, &rocks_->families, &db);
  rocks_->db.reset(db);
#endif
  // A missing file or family comes as any of these.
  if (!create && (status.IsCorruption() || status.IsInvalidArgument() || status.IsPathNotFound() ||
                  status.IsNotFound())) {
    return rocks_->blame->For(status);
  }
  return FromRocks(status);
}

absl::Status Database::ReadPosition(Use use) {
  std::optional<format::Position> lowest;
  for (size_t i = 0; i < rocks_->families.size(); ++i) {
    std::optional<format::Position> position;
    const auto decode = [&](std::string_view value) {
      position = format::DecodePosition(value);
      return position.has_value();
    };
    const auto family = static_cast<Family>(i);
    const absl::Status status = Get(family, format::kPositionKey, Reach::kDisk, decode).status();
    if (use == Use::kSalvage && !position) continue;
    DM_RETURN_IF_ERROR(status);
    const format::Position found = position.value_or(0);
    if (use != Use::kSalvage && lowest && found != *lowest) {
      return MakeError(Error::kCorrupt,
                       absl::StrFormat("%s is damaged: family %s is at position %d, others at %d",
                                       directory_, NameOf(family), found, *lowest));
    }
    lowest = std::min(found, lowest.value_or(found));
  }
  position_ = lowest.value_or(0);
  return absl::OkStatus();
}

Moment Database::TakeMoment() const {
  return std::shared_ptr<const rocksdb::Snapshot>(
      rocks_->db->GetSnapshot(), [db = rocks_->db.get()](const rocksdb::Snapshot* snapshot) {
        db->ReleaseSnapshot(snapshot);
      });
}

absl::StatusOr<bool> Database::Get(Family family, std::string_view key, Reach reach,
                                   absl::FunctionRef<bool(std::string_view)> decode,
                                   const Moment& moment) const {
  rocksdb::ReadOptions options = ReadOptionsAt(moment);
  if (reach == Reach::kMemory) options.read_tier = rocksdb::kBlockCacheTier;
  rocksdb::PinnableSlice value;
  const rocksdb::Status status = rocks_->db->Get(options, (*rocks_)[family], key, &value);
  if (status.IsNotFound()) return true;
  // When a table is not open, RocksDB 7.8 says that the key may exist by giving an empty value.
  if (reach == Reach::kMemory && (status.IsIncomplete() || (status.ok() && value.empty())))
    return false;
  if (!status.ok()) return rocks_->FromRead(status);
  if (!decode(value.ToStringView())) return Malformed(family, key);
  return true;
}

absl::Status Database::Scan(const Range& range, Visitor visit, const Moment& moment) const {
  if (!range.until.empty() && range.from >= range.until) return absl::OkStatus();
  const rocksdb::Slice bound(range.until);
  rocksdb::ReadOptions options = ReadOptionsAt(moment);
  // Else it would walk over the deleted keys beyond.
  if (!range.until.empty()) options.iterate_upper_bound = &bound;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> it(
      rocks_->db->NewIterator(options, (*rocks_)[range.family]));
  for (it->Seek(range.from); it->Valid(); it->Next()) {
    if (it->key().ToStringView() == format::kPositionKey) continue;
    DM_ASSIGN_OR_RETURN(const bool go_on,
                        visit(it->key().ToStringView(), it->value().ToStringView()));
    if (!go_on) break;
  }
  return rocks_->FromRead(it->status());
}

absl::Status Database::Malformed(Family family, std::string_view key) const {
  return MakeError(
      Error::kCorrupt,
      absl::StrFormat("%s is damaged: family %s has a malformed record at key %s", directory_,
                      NameOf(family), absl::BytesToHexString(std::string(key.substr(0, 64)))));
}

void Database::Put(Family family, std::string_view key, std::string_view value) {
  rocks_->Note(rocks_->batch.Put((*rocks_)[family], key, value));
}

void Database::Delete(Family family, std::string_view key) {
  rocks_->Note(rocks_->batch.Delete((*rocks_)[family], key));
}

void Database::DeleteOnce(Family family, std::string_view key) {
  rocks_->Note(rocks_->batch.SingleDelete((*rocks_)[family], key));
}

absl::StatusOr<size_t> Database::WriteBatch() {
  constexpr size_t kSkipListNodeBytes = 32;
  constexpr size_t kLargestKept = 4 << 20;
  rocksdb::WriteBatch& batch = rocks_->batch;
  const size_t memory = batch.GetDataSize() + batch.Count() * kSkipListNodeBytes;
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  if (rocks_->batch_status.ok()) rocks_->Note(rocks_->db->Write(options, &batch));
  if (memory > kLargestKept) batch = rocksdb::WriteBatch();
  batch.Clear();
  DM_RETURN_IF_ERROR(FromRocks(rocks_->batch_status));
  return memory;
}

absl::Status Database::Flush(format::Position position) {
  for (size_t i = 0; i < rocks_->families.size(); ++i) {
    Put(static_cast<Family>(i), format::kPositionKey, format::EncodePosition(position));
  }
  DM_RETURN_IF_ERROR(WriteBatch().status());
  DM_RETURN_IF_ERROR(FromRocks(rocks_->db->Flush({}, rocks_->families)));
  position_ = position;
  return absl::OkStatus();
}

absl::Status Database::Fill(Family family, absl::FunctionRef<absl::Status(Sink)> produce) {
  rocksdb::ColumnFamilyHandle* handle = (*rocks_)[family];
  const rocksdb::Options options = rocks_->db->GetOptions(handle);
  const std::string path = absl::StrFormat("%s/%d.scratch", directory_, static_cast<int>(family));
  std::optional<rocksdb::SstFileWriter> table;
  const auto ingest = [&] {
    rocksdb::IngestExternalFileOptions how;
    how.write_global_seqno = false;
    DM_RETURN_IF_ERROR(FromRocks(table->Finish()));
    table.reset();
    DM_RETURN_IF_ERROR(FromRocks(rocks_->db->IngestExternalFile(handle, {path}, how)));
    return FromRocks(rocks_->env->DeleteFile(path));
  };
  const auto add = [&](std::string_view key, std::string_view value) {
    if (!table)
      DM_RETURN_IF_ERROR(
          FromRocks(table.emplace(rocksdb::EnvOptions(), options, handle).Open(path)));
    DM_RETURN_IF_ERROR(FromRocks(table->Put(key, value)));
    return table->FileSize() < options.target_file_size_base ? absl::OkStatus() : ingest();
  };
  DM_RETURN_IF_ERROR(produce(add));
  return table ? ingest() : absl::OkStatus();
}

absl::Status Database::CompactFamily(Family family, uint64_t most_input_bytes) {
  rocksdb::CompactRangeOptions options;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  const std::lock_guard lock(rocks_->allowance_mutex);
  AllowCompactions(most_input_bytes);
  const rocksdb::Status status =
      rocks_->db->CompactRange(options, (*rocks_)[family], nullptr, nullptr);
  if (status.IsCompactionTooLarge())
    return MakeError(Error::kNoSpace, "the disk has too little room to compact " + directory_);
  return FromRocks(status);
}

absl::Status Database::Compact(uint64_t spare_bytes) {
  for (size_t i = 0; i < rocks_->families.size(); ++i)
    DM_RETURN_IF_ERROR(CompactFamily(static_cast<Family>(i), spare_bytes));
  return absl::OkStatus();
}

absl::Status Database::Squeeze(uint64_t spare_bytes) {
  constexpr uint64_t kBytesPerEntry = 32;
  uint64_t moments = 0;
  rocks_->db->GetIntProperty(rocksdb::DB::Properties::kNumSnapshots, &moments);
  if (moments > 0) return absl::OkStatus();  // They keep what has been deleted.
  for (size_t i = 0; i < rocks_->families.size(); ++i) {
    const auto family = static_cast<Family>(i);
    uint64_t live = 0;
    DM_RETURN_IF_ERROR(Scan({family}, [&](std::string_view key, std::string_view value) {
      return (live += key.size() + value.size() + kBytesPerEntry) <= spare_bytes;
    }));
    if (live > spare_bytes) continue;
    const absl::Status status = CompactFamily(family, kUnreachableBytes);
    AllowCompactions(spare_bytes);
    DM_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

absl::Status Database::VerifyChecksums() const {
  return rocks_->FromRead(rocks_->db->VerifyChecksum());
}

rocksdb::DB& Database::rocks() const { return *rocks_->db; }

void Database::AllowCompactions(uint64_t bytes) {
  const std::unique_lock lock(rocks_->allowance_mutex, std::try_to_lock);
  if (!lock) return;
  // RocksDB starts a compaction if its input, its files and this buffer are within the maximum.
  // Lowering the maximum itself would fail flushes too.
  const uint64_t used = table_bytes();
  rocks_->space->SetCompactionBufferSize(kUnreachableBytes - used -
                                         std::min(bytes, kUnreachableBytes / 2));
}

uint64_t Database::table_bytes() const { return rocks_->space->GetTotalSize(); }

uint64_t Database::cache_bytes() const {
  uint64_t bytes = 0;
  rocks_->db->GetIntProperty(rocksdb::DB::Properties::kBlockCacheUsage, &bytes);
  return bytes;
}

uint64_t Database::UncompactedFlushes() const {
  uint64_t most = 0;
  for (rocksdb::ColumnFamilyHandle* family : rocks_->families) {
    std::string files;
    rocks_->db->GetProperty(family, "rocksdb.num-files-at-level0", &files);
    most = std::max<uint64_t>(most, std::strtoull(files.c_str(), nullptr, 10));
  }
  return most;
}

}  // namespace dormouse::storage
