// The decoders of what is on disk. Checksums are made good first, or no mutation would get past
// them.

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "engine/io/memory_file_system.h"
#include "engine/journal/replay.h"
#include "format/change.h"
#include "format/event.h"
#include "format/flat.h"
#include "format/framing.h"
#include "format/mail.h"
#include "format/parts.h"
#include "format/payload.h"
#include "format/version.h"
#include "tests/engine/durability/specimen.h"
#include "tests/fuzz/targets.h"
#include "tests/support/faults/store_files.h"
#include "tests/support/testing.h"

namespace dormouse::fuzz {
namespace {

using format::Family;
using format::kFrameHeaderSize;
using test::Must;
using test::Require;

constexpr uint64_t kSalt = 0x746c6173'746c6173;

test::StoredRecords SpecimenRecords() {
  return test::ReadStoredRecords(test::MakeSpecimen(), test::kStorePath);
}

// A part that has been accepted must be safe to read.
void ReadPart(format::Part part, const Bytes& bytes) {
  if (part == format::kProperties) {
    format::ReadProperties(bytes);
  } else if (part == format::kNotes) {
    format::ReadNotes(bytes);
  } else if (part == format::kInbox) {
    format::ReadInbox(bytes);
  } else {
    for (const format::Item& item : format::ReadItems(bytes)) format::FindItem(bytes, item.name);
  }
}

std::string Encoded(const format::Change& change) {
  format::Spool spool;
  format::EncodeChange(change, format::EncodedSize(change), spool);
  std::string bytes(spool.size(), '\0');
  spool.Drain(bytes);
  return bytes;
}

void ExerciseChange(const format::Change& change) {
  for (const format::InstanceEdit& edit : change.instances) {
    for (const auto& [part, bytes] : edit.parts) ReadPart(part, bytes);
    for (const format::PackedEvent event : edit.events) format::UnpackEvent(event);
  }
  Require(format::DecodeChange(Encoded(change)).has_value(), "a change does not decode again");
}

// The input is a segment. Each frame with the salt, up to the first without, gets its checksum.
void RunJournal(std::string_view input) {
  std::string segment(input);
  for (std::span<char> rest = segment; rest.size() >= kFrameHeaderSize;) {
    format::FrameHeader header;
    std::memcpy(static_cast<void*>(&header), rest.data(), sizeof header);
    if (header.salt() != kSalt) break;
    const size_t size = kFrameHeaderSize + std::min(header.size(), rest.size() - kFrameHeaderSize);
    format::SealFrame(rest.first(size), kSalt, header.start(), header.durable());
    rest = rest.subspan(size);
  }
  format::JournalIndexT index;
  index.segments.emplace_back(1, segment.size(), kSalt, format::kNoLimit);
  const auto files = std::make_shared<io::MemoryFileSystem>();
  Must(io::ReplaceFile(*files, "/j", "INDEX", format::EncodeJournalIndex(index)));
  Must(io::ReplaceFile(*files, "/j", "000001.log", segment));

  format::Position last = 0;
  const auto tail = journal::Replay(Must(journal::Segments::Load(files, "/j")), /*from=*/0,
                                    [&](const format::Change& change, format::Position end) {
                                      Require(std::exchange(last, end) < end, "it went back");
                                      ExerciseChange(change);
                                      return absl::OkStatus();
                                    });
  Require(tail.ok() ? tail->end() == last : ErrorOf(tail.status()) == Error::kCorrupt,
          "the replay ends wrongly");
}

// Each is a change cut over two frames, and then an empty frame that says that they were synced.
std::vector<std::string> JournalSeeds() {
  std::vector<std::string> seeds;
  for (const std::string& change : SpecimenRecords().changes) {
    std::string& segment = seeds.emplace_back();
    const auto add_frame = [&](size_t start, size_t size, format::Position durable) {
      std::string frame = std::string(kFrameHeaderSize, '\0') + change.substr(start, size);
      format::SealFrame(frame, kSalt, start, durable);
      segment += frame;
    };
    add_frame(0, change.size() / 2, 0);
    add_frame(change.size() / 2, change.size(), 0);
    add_frame(change.size(), 0, change.size());
  }
  return seeds;
}

// The first byte of a record's input chooses among these.
enum class Decoder : char {
  kChange,
  kRecord,
  kCatalog,
  kEnvelope,
  kKey,
  kJournalIndex,
  kBackupList
};

void ExerciseRecord(const format::Record& record) {
  for (const format::Part part : format::kParts) ReadPart(part, record.parts.at(part));
  std::string once;
  std::string twice;
  format::EncodeRecord(record, once);
  format::EncodeRecord(format::DecodeRecord(once).value(), twice);
  Require(once == twice, "a record changes when it is stored again");
}

void ExerciseKey(std::string_view key) {
  const format::RowKey row{Family::kInbox, std::string(key)};
  format::DecodeId(key);
  format::IdAtEnd(key);
  format::DecodePosition(key);
  format::DecodeVersion(key);
  format::ExpiryTimeOf(row);
  format::EarlySequenceOf(row);
  format::SeenAddressOf(row);
  if (const auto place = format::DecodePlace(key)) {
    Require(format::EncodePlace(*place) == key, "a place changes when it is stored again");
  }
}

std::string Sealed(std::string_view table) {
  return std::string(format::BytesOf(XXH3_64bits(table.data(), table.size()))).append(table);
}

void RunRecords(std::string_view input) {
  if (input.empty()) return;
  const std::string_view bytes = input.substr(1);
  switch (static_cast<Decoder>(input[0])) {
    case Decoder::kChange:
      if (const auto change = format::DecodeChange(bytes)) ExerciseChange(*change);
      break;
    case Decoder::kRecord:
      if (const auto record = format::DecodeRecord(bytes)) ExerciseRecord(*record);
      break;
    case Decoder::kCatalog:
      format::DecodeCatalog(bytes);
      break;
    case Decoder::kEnvelope:
      format::DecodeEnvelope(bytes);
      break;
    case Decoder::kKey:
      ExerciseKey(bytes);
      break;
    case Decoder::kJournalIndex:
      format::DecodeJournalIndex(Sealed(bytes));
      break;
    case Decoder::kBackupList:
      format::DecodeBackupList(format::EncodeVersion() + Sealed(bytes));
      break;
  }
}

std::vector<std::string> RecordsSeeds() {
  std::vector<std::string> seeds;
  const auto add = [&](Decoder decoder, std::string_view bytes) {
    seeds.emplace_back(1, static_cast<char>(decoder)).append(bytes);
  };
  const test::StoredRecords stored = SpecimenRecords();
  for (const std::string& change : stored.changes) add(Decoder::kChange, change);
  for (const auto& [family, key, value] : stored.rows) {
    add(Decoder::kKey, key);
    if (family == Family::kInstances) add(Decoder::kRecord, value);
    if (family == Family::kCatalog) add(Decoder::kCatalog, value);
    if (family == Family::kInbox)
      add(Decoder::kEnvelope, format::DecodePayload(value).value().view());
  }
  format::JournalIndexT index;
  index.segments.resize(2);
  add(Decoder::kJournalIndex, format::Pack(index).view());
  format::BackupListT list;
  list.backups.resize(2);
  add(Decoder::kBackupList, format::Pack(list).view());
  return seeds;
}

// A stream states its own size. libFuzzer's -malloc_limit_mb catches a decoder that believes it.
void RunGzip(std::string_view input) {
  format::DecodePayload(input);
  std::string payload;
  format::EncodePayload(format::Codec::kGzip, input, payload);
  Require(format::DecodePayload(payload) == Bytes(input), "gzip has changed the bytes");
}

std::vector<std::string> GzipSeeds() {
  std::vector<std::string> seeds;
  for (const std::string& state :
       {std::string(), std::string("a state"), std::string(1 << 20, 'x')}) {
    std::string payload;
    format::EncodePayload(format::Codec::kGzip, state, payload);
    seeds.push_back(payload);
    for (const size_t claimed : {format::kMaxPayloadBytes, size_t{UINT32_MAX}}) {
      seeds.push_back(
          payload.replace(payload.size() - 4, 4, format::BytesOf(claimed).substr(0, 4)));
    }
  }
  return seeds;
}

}  // namespace

Target JournalTarget() { return {"journal", JournalSeeds, RunJournal}; }
Target RecordsTarget() { return {"records", RecordsSeeds, RunRecords}; }
Target GzipTarget() { return {"gzip", GzipSeeds, RunGzip}; }

}  // namespace dormouse::fuzz
