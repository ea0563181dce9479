#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/offline/capture.h"
#include "engine/offline/entries.h"
#include "engine/offline/reconciler.h"
#include "engine/rules/messages.h"
#include "engine/rules/records.h"
#include "format/flat.h"
#include "format/mail.h"
#include "format/parts.h"
#include "format/payload.h"

namespace dormouse::offline {
namespace {

using absl::StrFormat;
using format::Family;
using format::MailTag;

constexpr size_t kMostFaults = 100;

void AddFault(Verification& verification, std::string fault) {
  if (++verification.fault_count <= kMostFaults) verification.faults.push_back(std::move(fault));
}

std::string RowText(Family family, std::string_view key) {
  return StrFormat("the row %s of family %s",
                   family == Family::kKeys ? rules::Quoted(key)
                                           : absl::BytesToHexString(std::string(key.substr(0, 64))),
                   NameOf(family));
}

// One pass over every row. Each says what other rows there should be.
class Audit {
 public:
  Audit(const Capture& capture, Reconciler& rows, const Progress& progress)
      : capture_(capture),
        stored_(capture.catalog()),
        catalog_(capture.snapshot().catalog()),
        rows_(rows),
        progress_(progress) {
    for (const auto& kind : stored_.kinds) total_ += rules::InstancesOf(*kind);
    for (const format::Floor& floor : stored_.floors) {
      floors_[{floor.number(), floor.lane()}] = {floor.time(), {floor.id_high(), floor.id_low()}};
    }
  }

  absl::StatusOr<Verification> Run() {
    for (size_t i = 0; i < Names(Family{}).size(); ++i) {
      const auto family = static_cast<Family>(i);
      DM_RETURN_IF_ERROR(capture_.snapshot().Scan(
          {family}, [&](std::string_view key, std::string_view value) -> absl::StatusOr<bool> {
            DM_ASSIGN_OR_RETURN(const bool well_formed, Check(family, key, value));
            if (!well_formed) Fault(RowText(family, key) + " is malformed");
            return true;
          }));
    }
    EndMailbox();
    CheckCounts();
    return result_;
  }

 private:
  void Fault(std::string fault) { AddFault(result_, std::move(fault)); }
  void Expect(const format::RowKey& row, std::string_view detail = {}) {
    rows_.Expect(row.family, row.key, detail);
  }
  void ExpectSize(const format::RowKey& row, uint64_t size) { Expect(row, format::BytesOf(size)); }
  // For the progress, which goes by records and then by states.
  void Step() {
    if (++done_ % 1024 == 0 && progress_) progress_(done_, 2 * total_);
  }

  // False if the row is malformed.
  absl::StatusOr<bool> Check(Family family, std::string_view key, std::string_view value) {
    if (family == Family::kCatalog) return key == format::kCatalogKey;
    if (family == Family::kInstances) return CheckInstance(key, value);
    if (family == Family::kLocks || family == Family::kTimers || family == Family::kIndex) {
      // An index of properties that a crash left half built is not in use.
      const bool unused = family == Family::kIndex && stored_.indexed.empty() &&
                          key.starts_with(static_cast<char>(format::IndexTag::kProperty));
      if (!unused) rows_.Find(family, key, value);
      return true;
    }
    const std::optional<Bytes> payload = format::DecodePayload(value);
    if (!payload) return false;
    if (family == Family::kInbox) return CheckMail({family, std::string(key)}, *payload);
    if (family == Family::kKeys) {
      CheckKey(key, *payload);
    } else {
      if (key.size() == format::StateKey({}).size()) Step();
      rows_.Find(family, key, format::BytesOf(uint64_t{payload->size()}));
    }
    return true;
  }

  bool CheckInstance(std::string_view key, std::string_view value) {
    const std::optional<InstanceId> id = format::DecodeId(key);
    const std::optional<format::Record> record = format::DecodeRecord(value);
    if (!id || !record || !catalog_.Knows(*record)) return false;
    Step();
    ++result_.instances;
    const auto& [head, hold, history, parts] = *record;
    const auto require = [&](bool condition, const char* fault) {
      if (!condition) Fault(StrFormat("instance %s %s", id->ToString(), fault));
    };

    format::KindT& counted = counted_[head.kind()];
    counted.by_status.resize(Names(ExecutionStatus{}).size());
    ++counted.by_status[head.status()];
    if (!head.initialized()) ++counted.uninitialized;
    ++locks_[hold.owner()];
    require(hold.fence() < stored_.fence_base + stored_.number_limit || hold.owner() == 0,
            "has a fence that has yet to be granted");
    format::Micros pending = format::kNever;
    for (const format::Item& timer : format::ReadItems(parts[format::kTimers]))
      pending = std::min(pending, timer.number);
    require(pending == head.pending_timer(), "has a pending timer that is not its earliest");

    if (const std::optional<format::Place> place = rules::PlaceOf(*id, *record)) {
      rows_.Expect(format::FamilyOf(place->queue.lane), format::EncodePlace(*place));
      const auto floor = floors_.find(place->queue);
      require(floor != floors_.end() && floor->second <= place->mark,
              "is before the start of its queue");
    }
    for (const std::string& entry : rules::IndexKeysOf(*id, *record, stored_.indexed))
      rows_.Expect(Family::kIndex, entry);
    if (head.initialized()) ExpectSize({Family::kBlobs, format::StateKey(*id)}, head.state_size());
    for (const format::Item& item : format::ReadItems(parts[format::kMetadata]))
      ExpectSize(format::MetadataRow(*id, item.name), item.number);
    for (const format::Item& item : format::ReadItems(parts[format::kKeys])) {
      rows_.Expect(Family::kKeys, item.name, key);
      if ((item.number & format::kKeyHasValue) != 0)
        ExpectSize(format::KeyValueRow(*id, item.name), item.number >> format::kKeyFlagBits);
    }
    const format::Inbox& inbox = format::InboxOf(parts[format::kInbox]);
    if (inbox.next() - inbox.first() > stored_.number_limit) return false;
    for (uint64_t sequence = inbox.first(); sequence < inbox.next(); ++sequence)
      Expect(format::InboxRow(*id, sequence));
    return true;
  }

  void CheckKey(std::string_view key, const Bytes& payload) {
    if (const auto waiting = format::DecodeStruct<format::Waiting>(payload)) {
      Expect(format::MailboxPrefix(waiting->mailbox()), StrFormat("%d %s", waiting->count(), key));
    } else {
      rows_.Find(Family::kKeys, key, payload.view());
    }
  }

  absl::StatusOr<bool> CheckMail(const format::RowKey& row, const Bytes& payload) {
    switch (const MailTag tag{row.key[0]}) {
      case MailTag::kDeadLetter:
      case MailTag::kEarly:
      case MailTag::kInbox: {
        const std::optional<format::EnvelopeT> envelope = format::DecodeEnvelope(payload);
        return envelope && CheckEnvelope(tag, row, *envelope);
      }
      case MailTag::kPayload:
        rows_.Find(row.family, row.key, format::BytesOf(uint64_t{payload.size()}));
        return true;
      case MailTag::kSeen: {
        const auto until = format::DecodeStruct<format::Micros>(payload);
        if (until) Expect(format::ExpiryRow(*until, /*number=*/0, tag), row.key);
        return until && format::SeenAddressOf(row);
      }
      case MailTag::kTally:
        stored_tally_ = format::DecodeStruct<format::Tally>(payload).value_or(format::Tally());
        return row == format::MailRow(tag) && payload.size() == sizeof(format::Tally);
      case MailTag::kExpiry:
        return CheckExpiry(row, {row.family, std::string(payload.view())});
    }
    return false;
  }

  bool CheckEnvelope(MailTag tag, const format::RowKey& row, const format::EnvelopeT& envelope) {
    ++result_.messages;
    if (envelope.size > 0) ExpectSize(format::PayloadRow(envelope.number), envelope.size);
    if (tag == MailTag::kInbox) rows_.Find(row.family, row.key);
    if (tag == MailTag::kDeadLetter) ++dead_letters_;
    if (tag == MailTag::kEarly) {
      if (!format::EarlySequenceOf(row)) return false;
      ++early_messages_;
      Expect(format::ExpiryRow(envelope.expires, envelope.number, tag), row.key);
      const uint64_t number = format::NumberAt(row.key, 1);
      if (number != mailbox_.number || envelope.to_key != mailbox_.key) EndMailbox();
      mailbox_ = {number, envelope.to_key, mailbox_.count + 1};
    }
    return envelope.number < stored_.number_limit;
  }

  void EndMailbox() {
    const Mailbox ended = std::exchange(mailbox_, {});
    if (ended.count > 0)
      rows_.Find(Family::kInbox, format::MailboxPrefix(ended.number).key,
                 StrFormat("%d %s", ended.count, ended.key));
  }

  absl::StatusOr<bool> CheckExpiry(const format::RowKey& row, const format::RowKey& subject) {
    const std::optional<format::Micros> time = format::ExpiryTimeOf(row);
    if (!time) return false;
    if (*time < stored_.soonest_expiry)
      Fault(RowText(row.family, row.key) + " is before the soonest expiry");
    if (MailTag{row.key.back()} == MailTag::kEarly) {
      rows_.Find(row.family, row.key, subject.key);
      return true;
    }
    // An id that came again leaves its earlier entry behind, to no effect.
    admin::View view = capture_.snapshot().NewView();
    const Bytes* until = view.FindRow(subject);
    if (until != nullptr && format::DecodeStruct<format::Micros>(*until) == time) {
      rows_.Find(row.family, format::ExpiryRow(*time, /*number=*/0, MailTag::kSeen).key,
                 subject.key);
    }
    DM_RETURN_IF_ERROR(view.status());
    return true;
  }

  void CheckCounts() {
    for (const auto& [number, kind] : catalog_.kinds()) {
      if (kind.by_status != counted_[number].by_status ||
          kind.uninitialized != counted_[number].uninitialized) {
        Fault(StrFormat("the counts of type %s are not those of its instances",
                        rules::Quoted(kind.type)));
      }
    }
    for (const auto& [number, owner] : catalog_.owners()) {
      if (owner.locks != locks_[number]) {
        Fault(StrFormat("%s is said to have %d locks, and has %d", rules::OwnerText(owner),
                        owner.locks, locks_[number]));
      }
    }
    if (stored_tally_.early_messages() != early_messages_ ||
        stored_tally_.dead_letters() != dead_letters_) {
      Fault(StrFormat(
          "there are said to be %d early messages and %d dead letters, and there are %d and %d",
          stored_tally_.early_messages(), stored_tally_.dead_letters(), early_messages_,
          dead_letters_));
    }
  }

  struct Mailbox {
    uint64_t number = 0;
    std::string key;
    uint64_t count = 0;
  };

  const Capture& capture_;
  const format::CatalogT& stored_;
  const rules::Catalog& catalog_;
  Reconciler& rows_;
  const Progress& progress_;
  std::map<format::QueueId, format::Mark> floors_;
  Verification result_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
  std::map<uint64_t, format::KindT> counted_;
  std::map<uint64_t, uint64_t> locks_;
  Mailbox mailbox_;
  format::Tally stored_tally_;
  uint64_t early_messages_ = 0;
  uint64_t dead_letters_ = 0;
};

absl::StatusOr<Verification> AuditRows(const Capture& capture, const Progress& progress) {
  DM_RETURN_IF_ERROR(capture.database().VerifyChecksums());
  Reconciler rows;
  DM_ASSIGN_OR_RETURN(Verification result, Audit(capture, rows, progress).Run());
  if (rows.StartSecondPass(kMostFaults) == 0) return result;
  DM_RETURN_IF_ERROR(Audit(capture, rows, progress).Run().status());
  for (const auto& [row, expected, found] : rows.differences()) {
    const char* fault = expected && found ? " is not what the records say"
                                          : (found ? " belongs to no record" : " is missing");
    AddFault(result, RowText(row.family, row.key) + fault);
  }
  result.fault_count += rows.buckets_left();  // Each has at least one.
  return result;
}

absl::StatusOr<Verification> DamageAsFault(absl::StatusOr<Verification> result) {
  if (ErrorOf(result.status()) != Error::kCorrupt) return result;
  return Verification{.fault_count = 1, .faults = {std::string(result.status().message())}};
}

}  // namespace

absl::StatusOr<Verification> Verify(const Capture& capture, const Progress& progress) {
  return DamageAsFault(AuditRows(capture, progress));
}

absl::StatusOr<Verification> Verify(const Files& files, const std::string& path, Clock& clock,
                                    const Progress& progress) {
  const auto capture = CaptureStore(files, path, clock);
  return capture.ok() ? Verify(**capture, progress) : DamageAsFault(capture.status());
}

}  // namespace dormouse::offline
