#include <algorithm>
#include <tuple>
#include <utility>

#include "dormouse/status_macros.h"
#include "engine/offline/capture.h"
#include "engine/offline/entries.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "engine/rules/rules.h"
#include "engine/rules/validate.h"
#include "format/mail.h"
#include "format/parts.h"
#include "format/payload.h"

namespace dormouse::offline {
namespace {

using format::Family;
using format::MailTag;

// Of its state, metadata, key values and messages.
uint64_t BlobBytes(const format::Record& record) {
  uint64_t bytes = record.head.state_size() + format::InboxOf(record.parts[format::kInbox]).bytes();
  for (const format::Item& item : format::ReadItems(record.parts[format::kMetadata]))
    bytes += item.number;
  for (const format::Item& key : format::ReadItems(record.parts[format::kKeys]))
    bytes += key.number >> format::kKeyFlagBits;
  return bytes;
}

class CaptureReader final : public Reader {
 public:
  explicit CaptureReader(std::shared_ptr<const Capture> capture)
      : capture_(std::move(capture)), snapshot_(capture_->snapshot()), info_(capture_->info()) {}

  absl::Status Survey() {
    const rules::Catalog& catalog = snapshot_.catalog();
    for (const auto& [name, kind] : catalog.kinds_by_name()) {
      KindStats& stats = info_.kinds.emplace_back(rules::CountsOf(*kind));
      info_.instances += rules::InstancesOf(*kind);
      DM_ASSIGN_OR_RETURN(stats.runnable_since, RunnableSince(kind->number));
      stats.activatable = stats.runnable_since && rules::FindServer(catalog, *kind) == nullptr;
    }
    for (const auto& [number, owner] : catalog.owners()) {
      info_.owners.push_back({OwnerId{number}, owner.machine, owner.address, owner.types,
                              owner.versions, static_cast<OwnerState>(owner.state), owner.locks});
      if (owner.state == format::OwnerState::Live) info_.locked += owner.locks;
    }
    std::ranges::sort(info_.owners, {},
                      [](const OwnerInfo& owner) { return std::tie(owner.machine, owner.id); });
    admin::View view = snapshot_.NewView();
    const format::Tally tally = rules::ReadTally(view.draft());
    info_.early_messages = tally.early_messages();
    info_.dead_letters = tally.dead_letters();
    return view.status();
  }

  const StoreInfo& info() const override { return info_; }

  absl::StatusOr<WholeInstance> Get(InstanceId id) const override {
    DM_RETURN_IF_ERROR(Validate(command::Get{id}));
    admin::View view = snapshot_.NewView();
    const rules::Working* instance = view.draft().Find(id);
    absl::StatusOr<WholeInstance> whole = rules::NotFound(id);
    if (instance != nullptr) whole = ReadWhole(view.draft(), *instance, With::kBlobs);
    DM_RETURN_IF_ERROR(view.status());
    return whole;
  }

  absl::StatusOr<Listing> List(const Filter& filter, const Paging& paging) const override {
    DM_RETURN_IF_ERROR(Validate(command::List{filter, paging}));
    return snapshot_.List(filter, paging);
  }

  absl::StatusOr<uint64_t> Count(const Filter& filter) const override {
    DM_RETURN_IF_ERROR(Validate(command::Count{filter}));
    return snapshot_.Count(filter);
  }

  absl::StatusOr<DeadLetterListing> DeadLetters(const Paging& paging) const override {
    DM_RETURN_IF_ERROR(Validate(command::DeadLetters{paging}));
    return snapshot_.DeadLetters(paging);
  }

  absl::StatusOr<Explanation> Explain(InstanceId id) const override {
    DM_RETURN_IF_ERROR(Validate(command::Explain{id}));
    admin::View view = snapshot_.NewView();
    rules::Decision decision;
    const absl::Status status = rules::Decide(command::Explain{id}, view.draft(), decision);
    DM_RETURN_IF_ERROR(view.status());
    DM_RETURN_IF_ERROR(status);
    return std::get<Explanation>(std::move(*decision.reply));
  }

  absl::StatusOr<std::vector<WholeInstance>> Scan(InstanceId from, size_t limit,
                                                  With with) const override {
    DM_ASSIGN_OR_RETURN(const Records records, ScanRecords(from, limit, with));
    admin::View::Blobs blobs;
    if (with == With::kBlobs && !records.empty()) {
      DM_ASSIGN_OR_RETURN(blobs, ScanBlobs(records.front().first, records.back().first));
    }
    std::vector<WholeInstance> page;
    page.reserve(records.size());
    for (const auto& [id, record] : records) {
      admin::View view = snapshot_.NewView();
      view.UseBlobs(blobs);
      page.push_back(ReadWhole(view.draft(), view.draft().Adopt(id, record), with));
      DM_RETURN_IF_ERROR(view.status());
    }
    return page;
  }

  absl::Status ForEach(const Visitor& visit) const override {
    constexpr size_t kPage = 1024;
    for (InstanceId from; true;) {
      DM_ASSIGN_OR_RETURN(std::vector<WholeInstance> page, Scan(from, kPage, With::kBlobs));
      if (page.empty()) break;
      from = page.back().id;
      for (WholeInstance& instance : page) DM_RETURN_IF_ERROR(visit(std::move(instance)));
      if (++from.low == 0 && ++from.high == 0) break;
    }
    return ForEachButInstances(visit);
  }

  absl::Status ForEachButInstances(const Visitor& visit) const override {
    DM_RETURN_IF_ERROR(ForEachEarly(visit));
    DM_RETURN_IF_ERROR(
        ForEachMessage(format::MailRow(MailTag::kDeadLetter), rules::ReadDeadLetter, visit));
    const auto remembered = [&](std::string_view key,
                                std::string_view value) -> absl::StatusOr<bool> {
      std::optional<RememberedId> entry = RememberedIn(key, value);
      DM_RETURN_IF_ERROR(entry ? visit(*std::move(entry)) : Malformed(Family::kInbox, key));
      return true;
    };
    return snapshot_.Scan(storage::Under(format::MailRow(MailTag::kSeen)), remembered);
  }

 private:
  using Records = std::vector<std::pair<InstanceId, format::Record>>;

  absl::Status Validate(const Command& command) const {
    return rules::Validate(command, info_.settings);
  }
  absl::Status Malformed(Family family, std::string_view key) const {
    return capture_->database().Malformed(family, key);
  }

  absl::StatusOr<std::optional<absl::Time>> RunnableSince(uint64_t kind) const {
    std::optional<absl::Time> since;
    const auto first = [&](std::string_view key,
                           std::string_view /*value*/) -> absl::StatusOr<bool> {
      const std::optional<format::Place> place = format::DecodePlace(key);
      if (!place) return Malformed(Family::kTimers, key);
      since =
          std::min(since.value_or(absl::InfiniteFuture()), absl::FromUnixMicros(place->mark.time));
      return false;
    };
    for (const format::Floor& floor : capture_->catalog().floors) {
      if (floor.number() != kind) continue;
      const format::QueueId queue{kind, floor.lane()};
      const format::Micros until =
          queue.lane == format::Lane::Timer ? snapshot_.now() + 1 : format::kNever;
      DM_RETURN_IF_ERROR(
          snapshot_.Scan({Family::kTimers, format::EncodePlace({queue, {floor.time()}}),
                          format::EncodePlace({queue, {until}})},
                         first));
    }
    return since;
  }

  absl::StatusOr<Records> ScanRecords(InstanceId from, size_t limit, With with) const {
    constexpr uint64_t kLargestPage = 4 << 20;
    Records records;
    uint64_t bytes = 0;
    const auto add = [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
      const std::optional<InstanceId> id = format::DecodeId(key);
      std::optional<format::Record> record = format::DecodeRecord(value);
      if (!id || !record || !snapshot_.catalog().Knows(*record))
        return Malformed(Family::kInstances, key);
      bytes += value.size() + (with == With::kBlobs ? BlobBytes(*record) : 0);
      records.emplace_back(*id, *std::move(record));
      return records.size() < limit && bytes < kLargestPage;
    };
    DM_RETURN_IF_ERROR(snapshot_.Scan({Family::kInstances, format::EncodeId(from)}, add));
    return records;
  }

  absl::StatusOr<admin::View::Blobs> ScanBlobs(InstanceId first, InstanceId last) const {
    admin::View::Blobs blobs;
    const auto add = [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
      std::optional<Bytes> blob = format::DecodePayload(value);
      if (!blob) return Malformed(Family::kBlobs, key);
      blobs.emplace_back(key, *std::move(blob));
      return true;
    };
    DM_RETURN_IF_ERROR(snapshot_.Scan(
        {Family::kBlobs, format::EncodeId(first), format::EncodeId(last) + '\xff'}, add));
    return blobs;
  }

  absl::Status ForEachMessage(const format::RowKey& prefix, const auto& read,
                              const Visitor& visit) const {
    return snapshot_.Scan(
        storage::Under(prefix),
        [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
          const std::optional<format::EnvelopeT> envelope = format::EnvelopeIn(value);
          if (!envelope) return Malformed(Family::kInbox, key);
          admin::View view = snapshot_.NewView();
          Entry entry = read(view.draft(), *envelope);
          DM_RETURN_IF_ERROR(view.status());
          DM_RETURN_IF_ERROR(visit(std::move(entry)));
          return true;
        });
  }

  // By way of the keys, since the numbers of mailboxes are the store's own affair.
  absl::Status ForEachEarly(const Visitor& visit) const {
    uint64_t left = info_.early_messages;
    if (left == 0) return absl::OkStatus();
    return snapshot_.Scan(
        {Family::kKeys},
        [&](std::string_view /*key*/, std::string_view value) -> absl::StatusOr<bool> {
          const auto waiting =
              format::DecodeStruct<format::Waiting>(format::DecodePayload(value).value_or(Bytes()));
          if (!waiting) return true;
          DM_RETURN_IF_ERROR(
              ForEachMessage(format::MailboxPrefix(waiting->mailbox()), ReadEarly, visit));
          left -= std::min(left, waiting->count());
          return left > 0;
        });
  }

  const std::shared_ptr<const Capture> capture_;
  const admin::Snapshot& snapshot_;
  StoreInfo info_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reader>> ReaderOf(std::shared_ptr<const Capture> capture) {
  auto reader = std::make_unique<CaptureReader>(std::move(capture));
  DM_RETURN_IF_ERROR(reader->Survey());
  return reader;
}

}  // namespace dormouse::offline
