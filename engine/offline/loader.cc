#include <algorithm>
#include <array>
#include <future>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/offline/entries.h"
#include "engine/offline/offline.h"
#include "engine/offline/sorter.h"
#include "engine/rules/records.h"
#include "engine/rules/validate.h"
#include "engine/storage/database.h"
#include "engine/store/directory.h"
#include "format/mail.h"
#include "format/parts.h"
#include "format/payload.h"

namespace dormouse::offline {
namespace {

using format::Family;
using format::MailTag;

// Not 0, so that a database that has lost its one flush is known to be damaged.
constexpr format::Position kLoadedPosition = 1;

// Calls `visit(key, value)` for each pair in order, or `twice(key, value, other value)` and stops.
absl::Status DrainSorter(Sorter& sorter, const auto& visit, const auto& twice) {
  DM_RETURN_IF_ERROR(sorter.Start());
  constexpr size_t kKeptOfValue = 64;
  std::string last_key;
  std::string last_value;
  while (!sorter.done()) {
    if (sorter.key() == last_key) return twice(sorter.key(), last_value, sorter.value());
    last_key = sorter.key();
    last_value = sorter.value().substr(0, kKeptOfValue);
    DM_RETURN_IF_ERROR(visit(sorter.key(), sorter.value()));
    DM_RETURN_IF_ERROR(sorter.Next());
  }
  return absl::OkStatus();
}

absl::Status AddedTwice(Family family, std::string_view key, std::string_view one,
                        std::string_view other) {
  if (family == Family::kKeys) {
    const auto who = [](std::string_view value) {
      const std::optional<InstanceId> id = format::DecodeId(value.substr(1));
      return id ? "instance " + id->ToString() : "early messages";
    };
    return MakeError(Error::kKeyTaken, absl::StrFormat("key %s is given to both %s and %s",
                                                       rules::Quoted(key), who(one), who(other)));
  }
  std::string what = "a row of family " + std::string(NameOf(family));
  if (family == Family::kInstances) what = "instance " + format::DecodeId(key)->ToString();
  if (const auto seen = format::SeenAddressOf({family, std::string(key)}))
    what = "the remembered id " + rules::Quoted(seen->message_id);
  return MakeError(Error::kAlreadyExists, what + " is given twice");
}

// It sorts each family's rows and writes each table once, so the new store has no compaction to
// catch up on, and what was added twice comes to light with no lookups.
class SortingLoader final : public Loader {
 public:
  SortingLoader(Files files, const std::string& path, std::unique_ptr<engine::NewStore> store,
                const StoreSettings& settings, size_t memory_bytes)
      : files_(std::move(files)),
        directory_(engine::DatabasePath(path)),
        store_(std::move(store)),
        codec_(settings.encoding == Encoding::kGzip ? format::Codec::kGzip : format::Codec::kPlain),
        numbers_(*files_, directory_ + "/100.scratch", memory_bytes / 16),
        early_(*files_, directory_ + "/100.scratch", memory_bytes / 16) {
    rules::KeepSettings(settings, catalog_);
    catalog_.identity = InstanceId::Random().low;
    catalog_.indexed = rules::IndexedProperties(settings);
    for (size_t i = 0; i < rows_.size(); ++i) {
      const size_t share = static_cast<Family>(i) == Family::kBlobs ? 4 : 8;
      rows_[i] =
          std::make_unique<Sorter>(*files_, directory_ + "/100.scratch", memory_bytes / share);
    }
  }

  absl::Status Add(const Entry& entry) override {
    DM_RETURN_IF_ERROR(failure_);
    DM_RETURN_IF_ERROR(rules::Validate(entry));
    DM_RETURN_IF_ERROR(std::visit([this](const auto& given) { return Take(given); }, entry));
    return failure_;
  }

  absl::Status Finish() override {
    if (failure_.ok()) failure_ = Build();
    return std::exchange(
        failure_, failure_.ok() ? MakeError(Error::kInvalid, "the loader has finished") : failure_);
  }

 private:
  void Put(Family family, std::string_view key, std::string_view value = {}) {
    failure_.Update(rows_[static_cast<size_t>(family)]->Add(key, value));
  }
  void PutRow(const format::RowKey& row, std::string_view value,
              format::Codec codec = format::Codec::kPlain) {
    format::EncodePayload(codec, value, buffer_);
    Put(row.family, row.key, buffer_);
  }

  format::KindT& KindOf(const WholeInstance& instance) {
    const std::string_view affinity = instance.affinity ? *instance.affinity : std::string_view();
    if (const auto found = kinds_.find({instance.type, instance.version, affinity});
        found != kinds_.end())
      return *found->second;
    format::KindT& kind = *catalog_.kinds.emplace_back(std::make_unique<format::KindT>());
    kind.number = catalog_.kinds.size();
    kind.type = instance.type;
    kind.version = instance.version;
    kind.affinity = affinity;
    kind.by_status.resize(Names(ExecutionStatus{}).size());
    kinds_.emplace(rules::NameOfKind(kind), &kind);
    return kind;
  }

  absl::Status Take(const WholeInstance& instance) {
    const InstanceId id = instance.id;
    DM_ASSIGN_OR_RETURN(format::Record record, RecordOf(instance, /*kind=*/0));
    format::KindT& kind = KindOf(instance);
    record.head.mutate_kind(kind.number);
    ++kind.by_status[record.head.status()];
    if (!instance.initialized) ++kind.uninitialized;
    catalog_.last_event = std::max(catalog_.last_event, record.history.back());
    if (instance.attempts >= rules::kSuspectAttempts) {
      catalog_.latest_retry =
          std::max(catalog_.latest_retry, format::NotesOf(record.parts[format::kNotes]).retry_at());
    }

    const std::string id_bytes = format::EncodeId(id);
    format::EncodeRecord(record, buffer_);
    Put(Family::kInstances, id_bytes, buffer_);
    if (const std::optional<format::Place> place = rules::PlaceOf(id, record)) {
      Put(Family::kTimers, format::EncodePlace(*place));
      format::Mark& floor = floors_.try_emplace(place->queue, place->mark).first->second;
      floor = std::min(floor, place->mark);
    }
    for (const std::string& key : rules::IndexKeysOf(id, record, catalog_.indexed))
      Put(Family::kIndex, key);
    for (const format::Item& key : format::ReadItems(record.parts[format::kKeys]))
      PutRow(format::KeyRow(key.name), id_bytes);
    for (const auto& [key, value] : instance.key_values) {
      if (!value.empty()) PutRow(format::KeyValueRow(id, key), value.view());
    }
    for (const auto& [name, value] : instance.metadata)
      PutRow(format::MetadataRow(id, name), value.view());
    if (instance.initialized)
      PutRow({Family::kBlobs, format::StateKey(id)}, instance.state.view(), codec_);
    for (uint64_t sequence = 0; const Message& message : instance.messages) {
      PutRow(format::InboxRow(id, sequence++), format::EncodeEnvelope(TakePayload(message)).view());
    }
    return absl::OkStatus();
  }

  absl::Status Take(const EarlyMessage& message) {
    format::EnvelopeT envelope = TakePayload(message);
    envelope.expires = message.expires ? format::CeilToMicros(*message.expires) : format::kNever;
    std::string key;
    format::AppendNumber(key, envelope.to_key.size());
    format::AppendNumber(key.append(envelope.to_key), envelope.number);
    failure_.Update(early_.Add(key, format::EncodeEnvelope(envelope).view()));
    tally_.mutate_early_messages(tally_.early_messages() + 1);
    return absl::OkStatus();
  }

  absl::Status Take(const DeadLetter& message) {
    format::EnvelopeT envelope = TakePayload(message);
    envelope.cause = static_cast<uint8_t>(message.cause);
    envelope.died = format::CeilToMicros(message.died);
    PutRow(format::DeadLetterRow(envelope.number), format::EncodeEnvelope(envelope).view());
    tally_.mutate_dead_letters(tally_.dead_letters() + 1);
    return absl::OkStatus();
  }

  absl::Status Take(const RememberedId& remembered) {
    const format::RowKey row = format::SeenRow(EnvelopeOf(
        {.id = remembered.id, .key = remembered.key, .message_id = remembered.message_id}));
    const format::Micros until = format::CeilToMicros(remembered.until);
    PutRow(row, format::EncodeStruct(until).view());
    PutExpiry(until, ++remembered_, MailTag::kSeen, row);  // Any number that no other has will do.
    return absl::OkStatus();
  }

  format::EnvelopeT TakePayload(const Message& message) {
    last_number_ = std::max(last_number_, message.number);
    failure_.Update(numbers_.Add(format::EncodePosition(message.number), {}));
    if (!message.payload.empty())
      PutRow(format::PayloadRow(message.number), message.payload.view());
    return EnvelopeOf(message);
  }

  void PutExpiry(format::Micros time, uint64_t number, MailTag tag, const format::RowKey& row) {
    PutRow(format::ExpiryRow(time, number, tag), row.key);
    catalog_.soonest_expiry = std::min(catalog_.soonest_expiry, time);
  }

  absl::Status FillMailboxes() {
    const auto number_twice = [](std::string_view key, std::string_view /*one*/,
                                 std::string_view /*other*/) {
      return MakeError(Error::kAlreadyExists,
                       absl::StrFormat("message number %d is given twice",
                                       format::NumberAt(key, key.size() - 8)));
    };
    DM_RETURN_IF_ERROR(
        DrainSorter(numbers_, [](auto... /*pair*/) { return absl::OkStatus(); }, number_twice));

    std::string key;
    uint64_t count = 0;
    const auto close_mailbox = [&] {
      if (count > 0)
        PutRow(format::KeyRow(key),
               format::EncodeStruct(format::Waiting(last_number_, 0, count, count)).view());
    };
    const auto add = [&](std::string_view /*order*/, std::string_view value) {
      const format::EnvelopeT envelope =
          format::DecodeEnvelope(value).value_or(format::EnvelopeT());
      if (envelope.to_key != key) {
        close_mailbox();
        key = envelope.to_key;
        count = 0;
        ++last_number_;
      }
      const format::RowKey row = format::EarlyRow(last_number_, count++);
      PutRow(row, value);
      PutExpiry(envelope.expires, envelope.number, MailTag::kEarly, row);
      return failure_;
    };
    DM_RETURN_IF_ERROR(DrainSorter(early_, add, number_twice));
    close_mailbox();
    PutRow(format::MailRow(MailTag::kTally), format::EncodeStruct(tally_).view());
    return failure_;
  }

  absl::Status Fill(storage::Database& database, std::initializer_list<Family> families) {
    for (const Family family : families) {
      const auto twice = [&](const auto&... key_and_values) {
        return AddedTwice(family, key_and_values...);
      };
      DM_RETURN_IF_ERROR(database.Fill(family, [&](storage::Database::Sink sink) {
        return DrainSorter(*rows_[static_cast<size_t>(family)], sink, twice);
      }));
      rows_[static_cast<size_t>(family)].reset();
    }
    return absl::OkStatus();
  }

  absl::Status Build() {
    last_number_ = std::max({last_number_, catalog_.kinds.size(), remembered_});
    DM_RETURN_IF_ERROR(FillMailboxes());
    catalog_.number_limit = last_number_ + 1;
    for (const auto& [queue, mark] : floors_)
      catalog_.floors.emplace_back(queue.number, mark.time, mark.id.high, mark.id.low, queue.lane);

    DM_RETURN_IF_ERROR(storage::Database::Create(files_, directory_));
    DM_ASSIGN_OR_RETURN(
        auto database,
        storage::Database::Open(files_, directory_, /*cache_bytes=*/0, storage::Use::kRead));
    auto blobs = std::async(std::launch::async, [&] { return Fill(*database, {Family::kBlobs}); });
    // Instances first, so that one given twice is reported as such.
    absl::Status status = Fill(*database, {Family::kInstances, Family::kKeys, Family::kTimers,
                                           Family::kIndex, Family::kInbox});
    status.Update(blobs.get());
    DM_RETURN_IF_ERROR(status);
    database->Put(Family::kCatalog, format::kCatalogKey, format::EncodeCatalog(catalog_).view());
    DM_RETURN_IF_ERROR(database->Flush(kLoadedPosition));
    database.reset();
    return store_->Finish();
  }

  const Files files_;
  const std::string directory_;
  const std::unique_ptr<engine::NewStore> store_;
  const format::Codec codec_;
  std::array<std::unique_ptr<Sorter>, Names(Family{}).size()> rows_;
  Sorter numbers_;  // Of all messages.
  Sorter early_;    // Envelopes, by key and number.
  format::CatalogT catalog_;
  std::map<rules::KindName, format::KindT*> kinds_;
  std::map<format::QueueId, format::Mark> floors_;
  format::Tally tally_;
  uint64_t last_number_ = 0;
  uint64_t remembered_ = 0;
  std::string buffer_;
  absl::Status failure_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Loader>> CreateLoader(const Files& files, const std::string& path,
                                                     const StoreSettings& settings,
                                                     size_t memory_bytes) {
  DM_RETURN_IF_ERROR(CheckRanges(Options{.settings = settings}));
  DM_ASSIGN_OR_RETURN(auto store, engine::NewStore::Begin(files, path, kLoadedPosition));
  return std::make_unique<SortingLoader>(files, path, std::move(store), settings, memory_bytes);
}

}  // namespace dormouse::offline
