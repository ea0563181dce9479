// Spoils one file of a store or a backup. What comes out is right, or `corrupt` with the file's
// name.
//
// A seed does each harm to each file, but only one to each table. DORMOUSE_SEEDS=1-4 does them all.

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "engine/offline/offline.h"
#include "tests/engine/durability/inspect.h"
#include "tests/engine/durability/specimen.h"
#include "tests/engine/store/fixture.h"
#include "tests/support/model/answers.h"
#include "tests/support/model/call.h"
#include "tests/support/model/describe.h"

namespace dormouse::test {
namespace {

enum class Harm : uint8_t { kFlip, kZero, kTruncate, kRemove };
constexpr auto Names(Harm /*tag*/) { return std::array{"flip", "zero", "truncate", "remove"}; }

// Returns where. It aims at a byte that is not zero, since most of a segment is.
size_t Inflict(SimulatedDisk& disk, const std::string& path, const std::string& contents, Harm harm,
               std::mt19937_64& random) {
  const size_t used = contents.find_last_not_of('\0') + 1;
  size_t offset = 0;
  while (used > 0 && contents[offset = random() % used] == '\0') continue;
  const auto file = Must(disk.Open(path, io::OpenMode::kWrite));
  if (harm == Harm::kFlip) {
    Must(file->Write(offset,
                     std::string(1, static_cast<char>(contents[offset] ^ 1 << random() % 8))));
  } else if (harm == Harm::kZero) {
    offset -= offset % 512;
    Must(file->Write(offset, std::string(std::min<size_t>(512, contents.size() - offset), '\0')));
  } else {
    Must(harm == Harm::kTruncate ? file->Truncate(offset) : disk.Remove(path));
  }
  return offset;
}

class Damage : public ::testing::Test {
 protected:
  // Calls `examine` with `disk_` and `file_` set for each case. It returns whether the harm showed.
  void ForEachHarm(const std::string& directory, const std::function<bool()>& examine) {
    const Files files = ReadAll(*whole_, directory);
    int shown = 0;
    for (const uint64_t seed : Seeds(1)) {
      std::mt19937_64 random(seed);
      uint64_t turn = seed;
      for (const auto& [path, contents] : files) {
        ++turn;
        for (const Harm harm : {Harm::kFlip, Harm::kZero, Harm::kTruncate, Harm::kRemove}) {
          if (path.ends_with(".sst") && harm != static_cast<Harm>(turn % 4)) continue;
          disk_ = whole_->AfterProcessDeath();
          file_ = std::filesystem::path(path).filename();
          const size_t offset = Inflict(*disk_, path, contents, harm, random);
          SCOPED_TRACE(absl::StrFormat("DORMOUSE_SEEDS=%d: %s %s at %d of %d", seed, NameOf(harm),
                                       path, offset, contents.size()));
          shown += examine() ? 1 : 0;
        }
      }
    }
    EXPECT_GT(shown, 20);
  }

  void ExpectNamesTheFile(const absl::Status& status) const {
    // One flipped bit makes a 3 or a 5 of the format's number.
    if (ErrorOf(status) == Error::kNewerFormat && (file_ == "FORMAT" || file_ == "BACKUPS")) return;
    EXPECT_ERROR(status, Error::kCorrupt, file_);
  }

  const std::shared_ptr<ManualClock> clock_ = std::make_shared<ManualClock>(kSpecimenTime);
  const std::shared_ptr<SimulatedDisk> whole_ = MakeSpecimen();
  std::shared_ptr<SimulatedDisk> disk_;
  std::string file_;
};

class StoreDamage : public Damage {
 protected:
  void ExamineEachHarm() {
    truth_ = Must(ReadVerified(whole_, kStorePath, *clock_));
    // Between them they read every family.
    questions_ = {command::Stats{}, command::DeadLetters{}, command::List{},
                  command::List{{.suspended = true}},
                  command::List{{.properties = {{.name = "int", .equals = int64_t{-7}}}}}};
    for (const WholeInstance& instance : truth_.instances) {
      questions_.emplace_back(command::Get{instance.id});
      for (const std::string& key : instance.keys)
        questions_.emplace_back(command::Count{{.key = key}});
    }
    const auto store = Must(OpenBackend(whole_->AfterProcessDeath()));
    for (const Command& question : questions_) {
      answers_.push_back(Describe(Outcome(Must(Answer(*store, question)))));
    }

    ForEachHarm(kStorePath, [this] {
      const Files before = ReadAll(*disk_);
      const bool store_refused = StoreRefuses();
      const bool reader_refused = ReaderRefuses();
      const bool faulted = VerifyFindsAFault();
      EXPECT_TRUE(faulted || (!store_refused && !reader_refused)) << "Verify has missed it";
      ExpectRepairAccountsForAll(faulted);
      EXPECT_TRUE(ReadAll(*disk_) == before) << "a tool has altered the store";
      return faulted;
    });
  }

 private:
  absl::StatusOr<std::unique_ptr<Backend>> OpenBackend(
      const std::shared_ptr<SimulatedDisk>& disk) const {
    return engine::Open(disk, kStorePath, {.clock = clock_});
  }
  static Outcome Answer(Backend& store, const Command& question) {
    return WholeAnswer(store, question, Call(store, question).Wait());
  }

  bool StoreRefuses() const {
    const auto copy = disk_->AfterProcessDeath();
    const auto store = OpenBackend(copy);
    if (!store.ok()) {
      ExpectNamesTheFile(store.status());
      const Files left = ReadAll(*copy);
      for (const auto& [path, contents] : ReadAll(*disk_)) {
        EXPECT_TRUE(left.contains(path) ||
                    !(path.ends_with(".sst") || path.find("/journal/") != std::string::npos))
            << "the refused opening has removed " << path << ", which a repair may need";
      }
      return true;
    }
    bool refused = false;
    for (size_t i = 0; i < questions_.size(); ++i) {
      const Outcome answer = Answer(**store, questions_[i]);
      if (answer.ok()) {
        EXPECT_EQ(Describe(answer), answers_[i]) << Describe(questions_[i]);
      } else {
        SCOPED_TRACE(Describe(questions_[i]));
        ExpectNamesTheFile(answer.status());
        refused = true;
      }
    }
    return refused;
  }

  bool ReaderRefuses() const {
    const auto reader = OpenReader(disk_, kStorePath, *clock_);
    const absl::StatusOr<Contents> read = reader.ok() ? ContentsOf(**reader) : reader.status();
    if (read.ok()) {
      EXPECT_EQ(Difference(truth_, *read), "");
    } else {
      ExpectNamesTheFile(read.status());
    }
    return !read.ok();
  }

  bool VerifyFindsAFault() const {
    const absl::StatusOr<Verification> verified = offline::Verify(disk_, kStorePath, *clock_);
    if (!verified.ok()) {
      EXPECT_ERROR(verified, Error::kNewerFormat, "FORMAT");
      return true;
    }
    if (verified->fault_count == 0) return false;
    EXPECT_THAT(verified->faults, ::testing::Contains(::testing::HasSubstr(file_)));
    return true;
  }

  void ExpectRepairAccountsForAll(bool faulted) const {
    std::set<InstanceId> listed;
    std::string general;  // The losses that name no instance.
    const auto salvage = offline::Repair(disk_, kStorePath, "/new", *clock_, [&](const Loss& loss) {
      if (loss.id) listed.insert(*loss.id);
      if (!loss.id) general += loss.what + "\n";
    });
    if (ErrorOf(salvage.status()) == Error::kNewerFormat && file_ == "FORMAT") return;
    ASSERT_OK(salvage);
    EXPECT_TRUE(faulted || salvage->losses == 0) << general;
    const absl::StatusOr<Contents> saved = ReadVerified(disk_, "/new", *clock_);
    ASSERT_OK(saved);
    EXPECT_EQ(salvage->instances, saved->instances.size());

    // Nothing else says which instances a lost part of the journal concerned.
    const bool unknowable = file_.ends_with(".log") && general.find(file_) != std::string::npos;
    std::map<InstanceId, std::array<Contents, 2>> versions;  // The true one, and the saved one.
    for (const WholeInstance& it : truth_.instances) versions[it.id][0].instances = {it};
    for (const WholeInstance& it : saved->instances) versions[it.id][1].instances = {it};
    for (const auto& [id, both] : versions) {
      if (Fingerprint(both[0]) == Fingerprint(both[1])) continue;
      EXPECT_TRUE(listed.contains(id) || unknowable)
          << "an unlisted loss:" << Difference(both[0], both[1]) << "\n"
          << general;
      if (both[1].instances.empty()) continue;
      const WholeInstance& remains = both[1].instances[0];
      EXPECT_TRUE(remains.suspended || IsCompleted(remains.status) || !listed.contains(id));
      EXPECT_TRUE(!remains.initialized || remains.state == FirstStateOf(id) ||
                  remains.state == both[0].instances.at(0).state)
          << "a wrong state:" << Difference(both[0], both[1]);
    }

    const auto mail_of = [](Contents contents) -> std::multiset<std::string> {
      contents.instances.clear();
      return absl::StrSplit(Describe(contents), '\n');
    };
    EXPECT_TRUE(std::ranges::includes(mail_of(truth_), mail_of(*saved))) << "a wrong message";
    EXPECT_TRUE(mail_of(truth_) == mail_of(*saved) || !general.empty()) << "an unlisted message";
  }

  Contents truth_;
  std::vector<Command> questions_;
  std::vector<std::string> answers_;
};

TEST_F(StoreDamage, AfterACrashGivesRightDataOrNamesTheFile) { ExamineEachHarm(); }

TEST_F(StoreDamage, AfterACloseGivesRightDataOrNamesTheFile) {
  ASSERT_OK(Must(OpenOn(whole_, {.clock = clock_})).Close());
  ExamineEachHarm();
}

TEST_F(Damage, ToABackupRestoresItWholeOrNamesTheFileAndLeavesNoStore) {
  const auto restore =
      [this](const std::shared_ptr<SimulatedDisk>& disk) -> absl::StatusOr<Contents> {
    DM_RETURN_IF_ERROR(offline::Restore(disk, kBackupsPath, "/new").status());
    return ReadVerified(disk, "/new", *clock_);
  };
  const Contents truth = Must(restore(whole_->AfterProcessDeath()));
  ForEachHarm(kBackupsPath, [&] {
    const absl::StatusOr<Contents> restored = restore(disk_);
    if (restored.ok()) {
      EXPECT_EQ(Difference(truth, *restored), "");
    } else {
      ExpectNamesTheFile(restored.status());
      EXPECT_ERROR(disk_->Stat("/new"), Error::kNotFound);
    }
    return !restored.ok();
  });
}

using LastSync = DiskFixture;

// The one case that docs/durability.md owns up to, and its bounds.
TEST_F(LastSync, BeforeACrashIsAllThatDamageCanTakeUnnoticed) {
  Open();
  Lock lock = Must(owner_->Create(Id(1), "t")).lock;
  for (const char* state : {"the first", "the second", "the last"}) {
    ASSERT_OK(lock.Save({.state = state}));
  }
  const auto state_after_spoiling = [](const std::shared_ptr<SimulatedDisk>& disk,
                                       const std::string& text) -> absl::StatusOr<Bytes> {
    for (const auto& [path, contents] : ReadAll(*disk, "/store/journal")) {
      const size_t found = contents.find(text);
      if (found == std::string::npos) continue;
      Must(Must(disk->Open(path, io::OpenMode::kWrite))->Write(found, "#"));
    }
    DM_ASSIGN_OR_RETURN(Store store, OpenOn(disk));
    return Must(store.Get(Id(1))).state;
  };
  EXPECT_EQ(Must(state_after_spoiling(disk_->AfterPowerCut(1), "the last")), "the second");
  EXPECT_ERROR(state_after_spoiling(disk_->AfterPowerCut(1), "the second"), Error::kCorrupt,
               ".log");
}

}  // namespace
}  // namespace dormouse::test
