#include "format/change.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "dormouse/instance.h"
#include "dormouse/names.h"
#include "format/event.h"
#include "format/flat.h"
#include "format/parts.h"
#include "format/payload.h"

namespace dormouse::format {
namespace {

// A change is its size and then items, each of which starts with one of these.
enum class Tag : char {
  kCatalog = 'C',
  kEditInstance = 'I',
  kEraseInstance = 'E',
  kPutRow = 'P',
  kDeleteRow = 'D',
  kReceipt = 'R',
};

// Says which pieces of an instance follow, in the order of the bits.
using Mask = uint16_t;
constexpr Mask kHeadBit = 1;
constexpr Mask kHoldBit = 2;
constexpr Mask kStateBit = 4;
constexpr Mask kUnlockBit = 8;  // In place of a hold of zeros.
constexpr Mask kEventsBit = 16;
constexpr Mask PartBit(size_t part) { return static_cast<Mask>(32U << part); }

using Size = uint32_t;

// Two sinks with the interface of a Spool.
struct Counter {
  size_t size = 0;
  void Append(std::string_view bytes) { size += bytes.size(); }
  void Share(const Bytes& bytes) { size += bytes.size(); }
};
struct Appender {
  std::string& output;
  void Append(std::string_view bytes) { output += bytes; }
  void Share(const Bytes& bytes) { output += bytes.view(); }
};

void PutSized(const Bytes& bytes, auto& sink) {
  sink.Append(BytesOf(static_cast<Size>(bytes.size())));
  sink.Share(bytes);
}

void PutPayload(const Bytes& bytes, auto& sink) {
  sink.Append(BytesOf(static_cast<Size>(1 + bytes.size())));
  sink.Append(BytesOf(Codec::kPlain));
  sink.Share(bytes);
}

void PutPieces(const InstanceEdit& edit, auto& sink) {
  Mask mask = 0;
  if (edit.head) mask |= kHeadBit;
  if (edit.hold) mask |= edit.hold->owner() != 0 ? kHoldBit : kUnlockBit;
  if (!edit.events.empty()) mask |= kEventsBit;
  if (edit.state) mask |= kStateBit;
  mask |= static_cast<Mask>(edit.parts.mask() * PartBit(0));
  sink.Append(BytesOf(mask));
  if (edit.head) sink.Append(BytesOf(*edit.head));
  if ((mask & kHoldBit) != 0) sink.Append(BytesOf(*edit.hold));
  if (edit.state) PutPayload(*edit.state, sink);
  if (!edit.events.empty()) {
    sink.Append(BytesOf(static_cast<uint8_t>(edit.events.size())));
    for (const PackedEvent event : edit.events) sink.Append(BytesOf(event));
  }
  for (const auto& [part, bytes] : edit.parts) PutSized(bytes, sink);
}

void PutChange(const Change& change, size_t size, auto& sink) {
  sink.Append(BytesOf(static_cast<Size>(size)));
  if (change.catalog) {
    sink.Append(BytesOf(Tag::kCatalog));
    PutSized(EncodeCatalog(*change.catalog), sink);
  }
  for (const InstanceEdit& edit : change.instances) {
    sink.Append(BytesOf(edit.erase ? Tag::kEraseInstance : Tag::kEditInstance));
    sink.Append(BytesOf(edit.id));
    if (!edit.erase) PutPieces(edit, sink);
  }
  for (const RowEdit& edit : change.rows) {
    sink.Append(BytesOf(edit.value ? Tag::kPutRow : Tag::kDeleteRow));
    sink.Append(BytesOf(edit.row.family));
    sink.Append(BytesOf(static_cast<Size>(edit.row.key.size())));
    sink.Append(edit.row.key);
    if (edit.value) PutPayload(*edit.value, sink);
  }
  if (change.receipt) {
    sink.Append(BytesOf(Tag::kReceipt));
    sink.Append(BytesOf(*change.receipt));
  }
}

// After the first failure it yields zeros and nothing, so callers check once, at the end.
class Source {
 public:
  explicit Source(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool done() const { return rest_.empty(); }
  void Require(bool condition) {
    if (condition) return;
    ok_ = false;
    rest_ = {};
  }

  template <class Struct>
  Struct Take() {
    Struct value{};
    const std::string_view bytes = TakeBytes(sizeof value);
    if (ok_) std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
    return value;
  }
  std::string_view TakeSized() { return TakeBytes(Take<Size>()); }
  std::optional<Bytes> TakePayload() {
    std::optional<Bytes> bytes = DecodePayload(TakeSized());
    Require(bytes.has_value());
    return bytes;
  }

 private:
  std::string_view TakeBytes(size_t count) {
    Require(count <= rest_.size());
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  std::string_view rest_;
  bool ok_ = true;
};

void TakePieces(Source& source, InstanceEdit& edit) {
  const auto mask = source.Take<Mask>();
  source.Require(mask < PartBit(kPartCount));
  if ((mask & kHeadBit) != 0) {
    edit.head = source.Take<Head>();
    source.Require(IsNamed(static_cast<ExecutionStatus>(edit.head->status())));
  }
  if ((mask & kHoldBit) != 0) edit.hold = source.Take<Hold>();
  if ((mask & kStateBit) != 0) edit.state = source.TakePayload();
  if ((mask & kUnlockBit) != 0) edit.hold.emplace();
  for (int count = (mask & kEventsBit) != 0 ? source.Take<uint8_t>() : 0; count > 0; --count) {
    source.Require(VerifyEvent(edit.events.emplace_back(source.Take<PackedEvent>())));
  }
  for (const Part part : kParts) {
    if ((mask & PartBit(part)) == 0) continue;
    edit.parts.Set(part, source.TakeSized());
    source.Require(VerifyPart(part, edit.parts.at(part)));
  }
}

void TakeItem(Source& source, Change& change) {
  switch (const auto tag = source.Take<Tag>()) {
    case Tag::kCatalog:
      change.catalog = DecodeCatalog(source.TakeSized());
      return source.Require(change.catalog != nullptr);
    case Tag::kEditInstance:
    case Tag::kEraseInstance: {
      InstanceEdit& edit = change.instances.emplace_back();
      edit.id = source.Take<InstanceId>();
      edit.erase = tag == Tag::kEraseInstance;
      if (!edit.erase) TakePieces(source, edit);
      return;
    }
    case Tag::kPutRow:
    case Tag::kDeleteRow: {
      RowEdit& edit = change.rows.emplace_back();
      edit.row.family = source.Take<Family>();
      edit.row.key = source.TakeSized();
      if (tag == Tag::kPutRow) edit.value = source.TakePayload();
      return source.Require(IsNamed(edit.row.family) && edit.row.key != kPositionKey);
    }
    case Tag::kReceipt:
      change.receipt = source.Take<Receipt>();
      return;
  }
  source.Require(false);
}

}  // namespace

void PartEdits::Set(Part part, Bytes bytes) {
  const size_t index = IndexOf(part);
  if (has(part)) {
    edits_[index].bytes = std::move(bytes);
    return;
  }
  edits_.push_back({part, std::move(bytes)});
  std::rotate(edits_.begin() + index, edits_.end() - 1, edits_.end());
  mask_ |= static_cast<uint8_t>(1U << part);
}

void RecordEdit::AddEventsTo(Record& record) const {
  if (events.empty()) return;
  const auto count = static_cast<ptrdiff_t>(std::min(events.size(), kHistorySize));
  std::copy(record.history.begin() + count, record.history.end(), record.history.begin());
  std::copy(events.end() - count, events.end(), record.history.end() - count);
}

void RecordEdit::MoveInto(Record& record) {
  if (head) record.head = *head;
  if (hold) record.hold = *hold;
  AddEventsTo(record);
  parts.MoveInto(record);
}

size_t EncodedSize(const Change& change) {
  Counter counter;
  PutChange(change, 0, counter);
  return counter.size;
}

void EncodeChange(const Change& change, size_t size, Spool& spool) {
  PutChange(change, size, spool);
}

std::optional<size_t> WholeChangeSize(std::string_view stream) {
  Source source(stream);
  const size_t size = source.Take<Size>();
  return source.ok() && size <= stream.size() ? std::optional(size) : std::nullopt;
}

std::optional<Change> DecodeChange(std::string_view bytes) {
  Source source(bytes);
  source.Require(source.Take<Size>() == bytes.size());
  Change change;
  while (!source.done()) TakeItem(source, change);
  return source.ok() ? std::optional(std::move(change)) : std::nullopt;
}

// A stored record is the edit that would make it from nothing.
void EncodeRecord(const Record& record, std::string& bytes) {
  InstanceEdit edit;
  edit.head = record.head;
  if (record.hold.owner() != 0) edit.hold = record.hold;
  std::ranges::remove_copy(record.history, std::back_inserter(edit.events), 0);
  for (const Part part : kParts) {
    if (!record.parts[part].empty()) edit.parts.Set(part, record.parts[part]);
  }
  bytes.clear();
  Appender appender{bytes};
  PutPieces(edit, appender);
}

std::optional<Record> DecodeRecord(std::string_view bytes) {
  Source source(bytes);
  InstanceEdit edit;
  TakePieces(source, edit);
  if (!source.ok() || !source.done() || !edit.head || edit.state) return std::nullopt;
  Record record;
  edit.MoveInto(record);
  return record;
}

Bytes EncodeCatalog(const CatalogT& catalog) { return Pack(catalog); }

std::unique_ptr<CatalogT> DecodeCatalog(const Bytes& bytes) {
  if (!Verify<Catalog>(bytes)) return nullptr;
  return std::unique_ptr<CatalogT>(Root<Catalog>(bytes).UnPack());
}

}  // namespace dormouse::format
