#include "engine/offline/wreck.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/io/memory_file_system.h"
#include "engine/journal/replay.h"
#include "engine/offline/capture.h"
#include "engine/storage/pin.h"
#include "engine/store/directory.h"
#include "format/event.h"
#include "format/payload.h"

namespace dormouse::offline {
namespace {

using format::Family;

// Adds 2^bit to `key`, read as a big-endian number. False if it overflows.
bool AddPowerOfTwo(std::string& key, size_t bit) {
  unsigned carry = 1U << bit % 8;
  for (size_t i = key.size() - bit / 8; i > 0 && carry != 0; --i) {
    carry += static_cast<uint8_t>(key[i - 1]);
    key[i - 1] = static_cast<char>(carry);
    carry >>= 8;
  }
  return carry == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Wreck>> Wreck::Open(const Files& files, const std::string& path,
                                                   const Report& report) {
  std::unique_ptr<Wreck> wreck(new Wreck());
  const auto note = [&](const std::string& damage) {
    report(damage + ", so the latest changes may be lost");
  };
  DM_ASSIGN_OR_RETURN(journal::Segments segments,
                      journal::Segments::Salvage(files, engine::JournalPath(path), note));
  DM_RETURN_IF_ERROR(
      wreck->OpenDatabase(files, engine::DatabasePath(path), segments.index().trimmed, report));

  const auto restore = [&](std::string_view bytes) {
    const auto stored = format::DecodeCatalog(bytes);
    if (stored != nullptr) wreck->last_event_ = stored->last_event;
    return stored != nullptr && wreck->catalog_.Apply(*stored).ok();
  };
  if (const auto found = wreck->database_->Get(Family::kCatalog, format::kCatalogKey,
                                               storage::Reach::kDisk, restore);
      !found.ok()) {
    report(absl::StrFormat("the settings and the names of the types are lost: %s",
                           found.status().message()));
  }

  // Only what comes before the first hole is applied, since a change holds only what it changes.
  format::Position reached = wreck->database_->position();
  absl::Status status =
      journal::Replay(segments, reached, [&](format::Change& change, format::Position end) {
        reached = end;
        return wreck->Redo(change);
      }).status();
  if (ErrorOf(status) == Error::kCorrupt) {
    report(absl::StrFormat(
        "%s. All that changed after %s is lost, and which instances the damaged part itself "
        "changed is not known",
        status.message(),
        absl::FormatTime(format::UnpackEvent(wreck->last_event_).time, absl::UTCTimeZone())));
  }
  while (ErrorOf(status) == Error::kCorrupt) {
    DM_ASSIGN_OR_RETURN(const auto next, journal::NextBoundary(segments, reached));
    if (!next) break;
    reached = *next;
    status = journal::Replay(segments, reached, [&](format::Change& change, format::Position end) {
               reached = end;
               for (const format::InstanceEdit& edit : change.instances)
                 wreck->set_back_.insert(edit.id);
               return absl::OkStatus();
             }).status();
  }
  if (ErrorOf(status) != Error::kCorrupt) DM_RETURN_IF_ERROR(status);

  format::CatalogT whole = wreck->catalog_.Snapshot();
  whole.last_event = wreck->last_event_;
  BuryOwners(whole, wreck->catalog_.settings(), Whose::kAll);
  DM_RETURN_IF_ERROR(wreck->catalog_.Apply(whole));
  return wreck;
}

absl::Status Wreck::OpenDatabase(const Files& files, const std::string& directory,
                                 format::Position trimmed, const Report& report) {
  constexpr uint64_t kCacheBytes = 32 << 20;
  const auto open = [&](bool relist) {
    database_.reset();
    const auto pinned = std::make_shared<io::MemoryFileSystem>();
    DM_RETURN_IF_ERROR(storage::PinDatabase(*files, directory, *pinned));
    if (relist) DM_RETURN_IF_ERROR(storage::Database::Relist(pinned, directory));
    DM_ASSIGN_OR_RETURN(
        database_, storage::Database::Open(pinned, directory, kCacheBytes, storage::Use::kSalvage));
    return absl::OkStatus();
  };
  absl::Status status = open(/*relist=*/false);
  if (status.ok() && database_->position() >= trimmed) return status;
  if (!status.ok() && ErrorOf(status) != Error::kCorrupt) return status;
  report(directory +
         " has lost its list of tables, so every table in it was taken. If the store had crashed, "
         "or a "
         "table is damaged too, some instances may be older than they were, or back from being "
         "deleted");
  return open(/*relist=*/true);
}

absl::Status Wreck::Redo(format::Change& change) {
  if (change.catalog) DM_RETURN_IF_ERROR(catalog_.Apply(*change.catalog));
  std::string buffer;
  const auto put = [&](Family family, std::string_view key, const Bytes& value) {
    format::EncodePayload(format::Codec::kPlain, value.view(), buffer);
    database_->Put(family, key, buffer);
  };
  for (format::InstanceEdit& edit : change.instances) {
    const std::string key = format::EncodeId(edit.id);
    replayed_.insert(edit.id);
    if (!edit.events.empty()) last_event_ = edit.events.back();
    if (edit.erase) {
      database_->Delete(Family::kInstances, key);
      database_->Delete(Family::kBlobs, format::StateKey(edit.id));
      continue;
    }
    if (edit.state) put(Family::kBlobs, format::StateKey(edit.id), *edit.state);
    std::optional<format::Record> record = format::Record();
    const auto decode = [&](std::string_view bytes) {
      return (record = format::DecodeRecord(bytes)).has_value();
    };
    // An edit is of no use without the record that it edits, unless it is the first.
    const bool creates = !edit.events.empty() &&
                         format::UnpackEvent(edit.events.front()).kind == EventKind::kCreated &&
                         edit.head &&
                         edit.head->created() / 1000 ==
                             absl::ToUnixMillis(format::UnpackEvent(edit.events.front()).time);
    if (!database_->Get(Family::kInstances, key, storage::Reach::kDisk, decode).ok() && !creates)
      continue;
    edit.MoveInto(record ? *record : record.emplace());
    format::EncodeRecord(*record, buffer);
    database_->Put(Family::kInstances, key, buffer);
  }
  for (const auto& [row, value] : change.rows) {
    value ? put(row.family, row.key, *value) : database_->Delete(row.family, row.key);
  }
  return database_->WriteBatch().status();
}

void Wreck::Vouch(const format::Record& record, format::Micros now) {
  if (catalog_.Knows(record)) return;
  format::CatalogT edit;
  if (const uint64_t number = record.head.kind(); catalog_.FindKind(number) == nullptr) {
    format::KindT& kind = *edit.kinds.emplace_back(std::make_unique<format::KindT>());
    kind.number = number;
    kind.type = absl::StrFormat("lost-type-%d", number);
    made_up_.insert(number);
  }
  if (const uint64_t number = record.hold.owner();
      number != 0 && catalog_.FindOwner(number) == nullptr) {
    format::OwnerT& owner = *edit.owners.emplace_back(std::make_unique<format::OwnerT>());
    owner.number = number;
    owner.state = format::OwnerState::Died;
    owner.ended = now;
    owner.max_attempts = *catalog_.settings().max_attempts;
  }
  catalog_.Apply(edit).IgnoreError();  // Only settings can fail.
}

// Steps that double find a key beyond the damage, and then steps that halve find the first such.
std::optional<std::string> Wreck::NextReadable(Family family, const std::string& from) const {
  const auto readable = [&](const std::string& key) {
    return database_
        ->Scan({family, key},
               [](std::string_view /*key*/, std::string_view /*value*/) { return false; })
        .ok();
  };
  constexpr size_t kDigits = 40;  // More than it takes to tell most keys apart.
  std::string bad = from;
  bad.resize(std::max(bad.size(), kDigits));
  std::optional<std::string> good;
  size_t bit = 0;
  for (; !good && bit < 8 * bad.size(); ++bit) {
    std::string next = bad;
    if (!AddPowerOfTwo(next, bit)) next.assign(next.size(), '\xff');
    if (readable(next)) good = std::move(next);
  }
  if (const std::string last(bad.size(), '\xff'); !good && readable(last)) good = last;
  while (good && bit-- > 0) {
    std::string next = bad;
    if (AddPowerOfTwo(next, bit) && next < *good) (readable(next) ? *good : bad) = next;
  }
  return good;
}

absl::StatusOr<std::vector<storage::Range>> Wreck::ScanAround(
    storage::Range range,
    absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)> visit) const {
  std::vector<storage::Range> gaps;
  absl::Status failure;
  const auto visit_and_advance = [&, &from = range.from](std::string_view key,
                                                         std::string_view value) {
    from.assign(key).push_back('\0');
    failure = visit(key, value);
    return failure.ok();
  };
  while (!database_->Scan(storage::Range(range), visit_and_advance).ok() && failure.ok()) {
    const std::optional<std::string> next = NextReadable(range.family, range.from);
    gaps.push_back({range.family, range.from, next.value_or("")});
    if (!next || *next <= range.from) break;
    range.from = *next;
  }
  DM_RETURN_IF_ERROR(failure);
  return gaps;
}

}  // namespace dormouse::offline
