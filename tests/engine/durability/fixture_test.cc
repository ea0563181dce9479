// A store and a backup of format 1, as first written. Every later release must read all of them.

#include <sys/stat.h>

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "engine/offline/offline.h"
#include "format/change.h"
#include "format/parts.h"
#include "tests/engine/durability/inspect.h"
#include "tests/engine/durability/specimen.h"
#include "tests/engine/store/fixture.h"
#include "tests/support/model/call.h"
#include "tests/support/model/contents.h"

namespace dormouse::test {
namespace {

using format::Family;

// Names the kinds of record that it is shown, as docs/format.md has them.
struct Census {
  void Note(const std::string& kind) { kinds.insert(kind); }

  void AddRow(Family family, std::string_view key) {
    const size_t tag = family == Family::kBlobs ? 16 : family == Family::kTimers ? 8 : 0;
    const std::string name(NameOf(family));
    if (family == Family::kTimers) {
      Note(name + (key.at(tag) == 0 ? " ready" : " timer"));
    } else if (family == Family::kBlobs || family == Family::kInbox || family == Family::kIndex) {
      Note(name + " " + key.at(tag));
    } else {
      Note(name);
    }
  }

  void AddPart(format::Part part, const Bytes& bytes) {
    if (bytes.empty()) return;
    Note(absl::StrFormat("part %d", static_cast<int>(part)));
    if (part != format::kProperties) return;
    for (const auto& [name, value] : format::ReadProperties(bytes)) {
      Note(absl::StrFormat("property %d", value.index()));
    }
  }

  std::set<std::string> kinds;
};

// What both the journal and the database can hold.
std::vector<std::string> CommonKinds() {
  std::vector<std::string> kinds = {"default", "instances", "blobs S", "blobs M", "blobs K",
                                    "keys",    "inbox D",   "inbox E", "inbox I", "inbox P",
                                    "inbox S", "inbox T",   "inbox X", "hold",    "events"};
  for (size_t part = 0; part < format::kPartCount; ++part) {
    kinds.push_back(absl::StrFormat("part %d", part));
  }
  for (size_t type = 0; type < std::variant_size_v<Property>; ++type) {
    kinds.push_back(absl::StrFormat("property %d", type));
  }
  return kinds;
}

class Format1 : public ::testing::Test {
 protected:
  Format1() { CopyTree(*files_, FORMAT_1, *files_, scratch_.path()); }

  // It verifies, a Reader shows exactly what was recorded, and so does the store once it is open
  // and again once it has been written back.
  void ExpectWhole(const std::string& path, const std::string& transcript) {
    const auto lines = [](const std::string& text) -> std::vector<std::string> {
      return absl::StrSplit(text, '\n');
    };
    EXPECT_THAT(
        lines(Transcript(*Must(Reader::Open(path, *clock_)))),
        ::testing::ContainerEq(lines(Must(io::ReadWholeFile(*files_, scratch_ / transcript)))));
    const Contents expected = Must(ReadVerified(files_, path, *clock_));

    clock_->Set(expected.last_event.value());  // When the Reader took its locks to be lost.
    const auto store = Must(engine::Open(files_, path, {.clock = clock_}));
    EXPECT_EQ(Difference(Served(expected), Must(ContentsOf(*store))), "");
    ASSERT_OK(store->Close());
    EXPECT_EQ(Difference(expected, Must(ReadVerified(files_, path, *clock_))), "");
  }

  const std::shared_ptr<io::FileSystem> files_ = io::PosixFileSystem();
  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>(kSpecimenTime);
  const ScratchDirectory scratch_;
};

TEST_F(Format1, TheStoreOpensWhole) { ExpectWhole(scratch_ / "store", "store.jsonl"); }

TEST_F(Format1, TheBackupRestoresWhole) {
  ASSERT_OK(offline::Restore(files_, scratch_ / "backups", scratch_ / "restored"));
  ExpectWhole(scratch_ / "restored", "backups.jsonl");
}

TEST_F(Format1, TheDatabaseHasEveryKindOfRecord) {
  Census census;
  for (const auto& [family, key, value] : ReadStoredRecords(files_, scratch_ / "store").rows) {
    census.AddRow(family, key);
    if (family == Family::kBlobs) census.Note(value.at(0) == 0 ? "plain" : "gzip");
    if (family == Family::kKeys) census.Note(value.size() == 17 ? "held key" : "awaited key");
    if (family != Family::kInstances) continue;
    const format::Record record = format::DecodeRecord(value).value();
    if (record.hold.owner() != 0) census.Note("hold");
    if (record.history.back() != 0) census.Note("events");
    for (const format::Part part : format::kParts) census.AddPart(part, record.parts.at(part));
  }
  std::vector<std::string> expected = CommonKinds();
  expected.insert(expected.end(), {"plain", "gzip", "held key", "awaited key", "locks",
                                   "timers ready", "timers timer", "index A", "index C", "index K",
                                   "index P", "index S", "index U"});
  EXPECT_THAT(census.kinds, ::testing::UnorderedElementsAreArray(expected));
}

TEST_F(Format1, TheJournalHasEveryKindOfChange) {
  Census census;
  for (const std::string& bytes : ReadStoredRecords(files_, scratch_ / "store").changes) {
    const format::Change change = format::DecodeChange(bytes).value();
    if (change.catalog) census.Note("default");
    if (change.receipt) census.Note("receipt");
    for (const format::InstanceEdit& edit : change.instances) {
      census.Note(edit.erase ? "erase" : "instances");
      if (edit.state) census.Note("blobs S");
      if (edit.hold) census.Note(edit.hold->owner() != 0 ? "hold" : "unlock");
      if (!edit.events.empty()) census.Note("events");
      for (const auto& [part, contents] : edit.parts) census.AddPart(part, contents);
    }
    for (const format::RowEdit& edit : change.rows) {
      edit.value ? census.AddRow(edit.row.family, edit.row.key) : census.Note("delete");
    }
  }
  std::vector<std::string> expected = CommonKinds();
  expected.insert(expected.end(), {"erase", "unlock", "delete", "receipt"});
  EXPECT_THAT(census.kinds, ::testing::UnorderedElementsAreArray(expected));
}

TEST_F(Format1, AllThatIsMadeFromItIsPrivateToItsUser) {
  const ScratchDirectory made;
  const mode_t usual = umask(0);
  EXPECT_OK(Restore(scratch_ / "backups", made / "restored"));
  EXPECT_OK(Repair(scratch_ / "store", made / "repaired", [](const Loss& /*loss*/) {}));
  EXPECT_OK(Backup(scratch_ / "store", made / "offline-backups"));
  Store store = Must(Store::Open(made / "new"));
  Owner owner = Host(store);
  EXPECT_OK(Put(owner, 1, {.state = "secret"}));
  EXPECT_OK(store.Backup(made / "backups"));
  umask(usual);

  namespace fs = std::filesystem;
  int files = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(made.path())) {
    const fs::perms others = fs::perms::group_all | fs::perms::others_all;
    EXPECT_EQ(entry.status().permissions() & others, fs::perms::none) << entry.path();
    ++files;
  }
  EXPECT_GT(files, 50);
}

}  // namespace
}  // namespace dormouse::test
