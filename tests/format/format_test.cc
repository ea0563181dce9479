#include <zlib.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "format/change.h"
#include "format/event.h"
#include "format/framing.h"
#include "format/index.h"
#include "format/keys.h"
#include "format/mail.h"
#include "format/parts.h"
#include "format/payload.h"
#include "format/version.h"
#include "tests/support/testing.h"

namespace dormouse::format {
namespace {

using test::Must;

constexpr InstanceId kId{0x0011223344556677, 0x8899aabbccddeeff};

std::string Hex(std::string_view bytes) { return absl::BytesToHexString(std::string(bytes)); }

std::string Encode(const Change& change) {
  Spool spool;
  EncodeChange(change, EncodedSize(change), spool);
  std::string bytes(spool.size(), '\0');
  spool.Drain(bytes);
  return bytes;
}

Change ChangeWithEverything() {
  Change change;
  change.EditCatalog().number_limit = 99;
  InstanceEdit& edit = change.instances.emplace_back();
  edit.id = kId;
  edit.head.emplace().mutate_kind(7);
  edit.hold.emplace(1, 2, 3, 4, false, false, true);
  edit.events = {PackEvent(0, EventKind::kSaved, Cause::kHost, 0)};
  edit.state = std::string(600, 's');
  edit.parts.Set(kTimers, Must(BuildItems(Items{{"a", -1}, {"b", kLastTime}})));
  edit.parts.Set(kBookmarks, Bytes());
  edit.parts.Set(kProperties, Must(BuildProperties({{"p", 1.5}, {"q", std::string("text")}})));
  NotesT notes;
  notes.last_error = "failed";
  edit.parts.Set(kNotes, BuildPart(notes));
  edit.parts.Set(kInbox, BuildPart(InboxT()));
  change.instances.emplace_back().erase = true;
  change.rows.push_back({KeyRow("k"), EncodeId(kId)});
  change.rows.push_back({MetadataRow(kId, "m"), std::nullopt});
  return change;
}

// The expected bytes in these two tests are format 1. If one fails, old stores no longer open.
TEST(Format, KeysHaveTheirDocumentedBytes) {
  const std::string id = "00112233445566778899aabbccddeeff";
  EXPECT_EQ(EncodeVersion(), "dormouse store, format 1\n");
  EXPECT_EQ(Hex(EncodeId(kId)), id);
  EXPECT_EQ(Hex(StateKey(kId)), id + "53");
  EXPECT_EQ(Hex(MetadataRow(kId, "m").key), id + "4d6d");
  EXPECT_EQ(Hex(KeyValueRow(kId, "k").key), id + "4b6b");
  EXPECT_EQ(Hex(InboxRow(kId, 1).key), "49" + id + "0000000000000001");
  EXPECT_EQ(Hex(EarlyRow(1, 2).key), "4500000000000000010000000000000002");
  EXPECT_EQ(Hex(PayloadRow(1).key), "500000000000000001");
  EXPECT_EQ(Hex(DeadLetterRow(1).key), "440000000000000001");
  EXPECT_EQ(Hex(ExpiryRow(1, 2, MailTag::kSeen).key), "588000000000000001000000000000000253");
  EXPECT_EQ(Hex(KindPrefix(1)), "4b0000000000000001");
  EXPECT_EQ(Hex(PropertyValuePrefix("p", int64_t{1})), "500000000000000001704ebff0000000000000");
  EXPECT_EQ(Hex(EncodePosition(258)), "0000000000000102");
  EXPECT_EQ(Hex(EncodePlace({{5, Lane::Timer}, {-1, kId}})),
            "0000000000000005" + std::string("01") + "7fffffffffffffff" + id);
}

TEST(Format, ChangesAndFramesHaveTheirDocumentedBytes) {
  Change change;
  InstanceEdit& edit = change.instances.emplace_back();
  edit.id = kId;
  edit.hold.emplace(1, 2, 3, 4, false, false, true);
  edit.state = "hi";
  edit.events = {
      PackEvent(kFirstTime + 1000, EventKind::kWoken, Cause::kSave, BitOf(Reason::kTimer))};
  change.rows.push_back({KeyRow("k"), std::nullopt});
  // clang-format off
  EXPECT_EQ(Hex(Encode(change)),
            "56000000"                                      // The size.
            "49" "7766554433221100ffeeddccbbaa9988" "1600"  // An edit, its id and its mask.
            "0100000000000000" "0200000000000000" "0300000000000000" "0400000000000000"
            "0000010000000000"                              // The hold.
            "03000000" "00" "6869"                          // The state.
            "01" "3046000000000000"                         // One event.
            "44" "05" "01000000" "6b");                     // A row deleted.
  // clang-format on

  std::string frame = std::string(kFrameHeaderSize, '\0') + "x";
  SealFrame(frame, /*salt=*/1, /*start=*/2, /*durable=*/3);
  EXPECT_EQ(Hex(frame),
            "0100000000000000"
            "e23aaaa2362e428a"
            "0200000000000000"
            "0300000000000000"
            "0100000000000000"
            "78");
}

TEST(Format, PlacesSortAsTheirKeysDo) {
  std::mt19937_64 random(1);
  const auto any_place = [&] {
    const std::array<int64_t, 6> times{kFirstTime, -1, 0, 1, kLastTime, kNever};
    return Place{{random() % 2 << 40, static_cast<Lane>(random() % 3)},
                 {times[random() % times.size()], {random() % 2 << 63, random()}}};
  };
  for (int i = 0; i < 2000; ++i) {
    const Place a = any_place();
    const Place b = any_place();
    ASSERT_EQ(a < b, EncodePlace(a) < EncodePlace(b));
    ASSERT_EQ(DecodePlace(EncodePlace(a)), a);
  }
}

TEST(Format, AChangeComesBackAsItWasAndNoPrefixOfItDoes) {
  const std::string bytes = Encode(ChangeWithEverything());
  EXPECT_EQ(WholeChangeSize(bytes + "more"), bytes.size());
  const std::optional<Change> decoded = DecodeChange(bytes);
  ASSERT_TRUE(decoded);
  EXPECT_EQ(Encode(*decoded), bytes);
  const InstanceEdit& edit = decoded->instances.front();
  EXPECT_EQ(decoded->catalog->number_limit, 99U);
  EXPECT_EQ(FindItem(edit.parts.at(kTimers), "b"), kLastTime);
  EXPECT_EQ(FindItem(edit.parts.at(kTimers), "aa"), std::nullopt);
  EXPECT_EQ(ReadProperties(edit.parts.at(kProperties)).at("p"), Property(1.5));
  EXPECT_EQ(ReadNotes(edit.parts.at(kNotes)).last_error, "failed");
  EXPECT_EQ(ReadNotes(Bytes()).cancel_requested, kNever);
  EXPECT_TRUE(edit.parts.has(kBookmarks) && !edit.parts.has(kKeys));
  for (size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_EQ(WholeChangeSize(bytes.substr(0, size)), std::nullopt);
    ASSERT_FALSE(DecodeChange(bytes.substr(0, size)));
  }
}

// The sanitizers judge the reads.
TEST(Format, WhateverPassesDecodingIsSafeToRead) {
  const std::string good = Encode(ChangeWithEverything());
  std::mt19937_64 random(1);
  int refused = 0;
  int read = 0;
  for (int i = 0; i < 20'000; ++i) {
    std::string bytes = good;
    for (uint64_t n = 1 + random() % 3; n > 0; --n) {
      bytes[random() % bytes.size()] =
          static_cast<char>(random() % 2 == 0 ? random() : random() % 16);
    }
    std::optional<Change> change = DecodeChange(bytes);
    refused += change ? 0 : 1;
    if (!change || change->instances.empty()) continue;
    Record record;
    change->instances.front().MoveInto(record);
    for (const Item& item : ReadItems(record.parts[kTimers]))
      FindItem(record.parts[kTimers], item.name);
    ReadProperties(record.parts[kProperties]);
    ReadNotes(record.parts[kNotes]);
    ReadInbox(record.parts[kInbox]);
    ++read;
  }
  EXPECT_GT(refused, 1000);
  EXPECT_GT(read, 1000);
}

TEST(Format, ASpoolGivesItsPiecesBackInOrderHoweverItIsDrained) {
  for (const uint64_t seed : test::Seeds(50)) {
    std::mt19937_64 random(seed);
    Spool spool;
    for (int round = 0; round < 3; ++round) {
      std::string expected;
      for (uint64_t n = random() % 10; n > 0; --n) {
        const std::string piece(random() % 1200, static_cast<char>(random()));
        random() % 2 == 0 ? spool.Append(piece) : spool.Share(piece);
        expected += piece;
      }
      std::string drained;
      while (spool.size() > 0) {
        std::string chunk(1 + random() % spool.size(), '\0');
        spool.Drain(chunk);
        drained += chunk;
      }
      ASSERT_EQ(drained, expected) << "seed " << seed;
    }
  }
}

TEST(Format, GzipPayloadsAreGzipStreamsAndDamageIsRefused) {
  for (const std::string& text : {std::string(), std::string("a"), std::string(100'000, 'z')}) {
    std::string payload;
    EncodePayload(Codec::kGzip, text, payload);
    ASSERT_EQ(Hex(payload.substr(0, 4)), "011f8b08");
    uint32_t crc = 0;
    std::memcpy(&crc, &payload[payload.size() - 8], sizeof crc);
    EXPECT_EQ(crc, crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
    EXPECT_EQ(DecodePayload(payload), Bytes(text));

    EXPECT_FALSE(DecodePayload(payload.substr(0, payload.size() - 1)));
    EXPECT_FALSE(DecodePayload(payload + payload.substr(payload.size() - 4)));
    for (const size_t from_end : {1, 4, 8}) {  // A huge size, a wrong size, a wrong checksum.
      std::string damaged = payload;
      damaged[damaged.size() - from_end] ^= 0x21;
      EXPECT_FALSE(DecodePayload(damaged));
    }
  }
  EXPECT_FALSE(DecodePayload(""));
  EXPECT_FALSE(
      DecodePayload("\x7f"
                    "of a later codec"));
}

TEST(Format, AnyFlippedBitSpoilsAFrameOrAnIndex) {
  std::string frame = std::string(kFrameHeaderSize, '\0') + "slice";
  SealFrame(frame, /*salt=*/42, /*start=*/2, /*durable=*/1);
  const auto has_frame = [](std::string_view segment, uint64_t salt) {
    return NextFrame(segment, salt).has_value();
  };
  EXPECT_TRUE(has_frame("junk" + frame, 42));
  EXPECT_FALSE(has_frame(frame, 43));
  JournalIndexT index;
  index.segments.emplace_back(1, 2, 3, 4);
  const std::string encoded = EncodeJournalIndex(index);
  EXPECT_EQ(DecodeJournalIndex(encoded).value().segments.at(0).limit(), 4U);

  const auto flipped = [](std::string bytes, size_t bit) {
    bytes[bit / 8] = static_cast<char>(bytes[bit / 8] ^ (1 << (bit % 8)));
    return bytes;
  };
  for (size_t bit = 0; bit < 8 * frame.size(); ++bit)
    ASSERT_FALSE(has_frame(flipped(frame, bit), 42));
  for (size_t bit = 0; bit < 8 * encoded.size(); ++bit) {
    ASSERT_FALSE(DecodeJournalIndex(flipped(encoded, bit)));
  }
}

}  // namespace
}  // namespace dormouse::format
