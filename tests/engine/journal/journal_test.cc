#include "engine/journal/journal.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/faults/simulated_disk.h"
#include "tests/support/testing.h"

namespace dormouse::journal {
namespace {

using test::Must;
using test::Operation;
using test::SimulatedDisk;

constexpr const char* kDirectory = "/journal";
constexpr const char* kFirstSegment = "/journal/000001.log";
constexpr uint64_t kPlenty = 1 << 30;

std::shared_ptr<SimulatedDisk> NewDisk() {
  auto disk = std::make_shared<SimulatedDisk>();
  EXPECT_OK(Segments::Create(*disk, kDirectory));
  EXPECT_OK(disk->SyncDirectory("/"));
  return disk;
}

struct Written {
  std::string text;
  Position end;
  friend bool operator==(const Written&, const Written&) = default;
};

// A journal whose changes each carry one text.
struct Log {
  std::unique_ptr<Journal> journal;
  std::vector<Written> replayed;

  static absl::StatusOr<Log> Open(const std::shared_ptr<SimulatedDisk>& disk, Position from = 0) {
    Log log;
    DM_ASSIGN_OR_RETURN(Segments segments, Segments::Load(disk, kDirectory));
    const auto note = [&](format::Change& change, Position end) {
      log.replayed.push_back({std::string(change.rows.at(0).value->view()), end});
      return absl::OkStatus();
    };
    DM_ASSIGN_OR_RETURN(const Tail tail, Replay(segments, from, note));
    DM_ASSIGN_OR_RETURN(log.journal,
                        Journal::Resume(std::move(segments), tail, Journal::kSmallestSegment));
    return log;
  }

  Position Append(const std::string& text) const {
    format::Change change;
    change.rows.push_back({format::KeyRow("k"), text});
    const size_t size = format::EncodedSize(change);
    while (true) {
      if (const auto end = journal->Append(change, size, /*force=*/false)) return *end;
      if (const absl::Status grown = journal->Grow(size, kPlenty); !grown.ok())
        test::ThrowStatus(grown);
    }
  }
  void Commit(const std::string& text) const {
    EXPECT_OK(journal->Await(Append(text), Stage::kSynced));
  }
};

void Spoil(SimulatedDisk& disk, const std::string& path, const std::string& text) {
  const size_t offset = Must(io::ReadWholeFile(disk, path)).find(text);
  ASSERT_NE(offset, std::string::npos);
  ASSERT_OK(Must(disk.Open(path, io::OpenMode::kWrite))->Write(offset, "#"));
}

// What a crash must preserve, and a crash to test it on.
struct History {
  std::vector<Written> changes;
  Position acknowledged = 0;
  Position trimmed = 0;
  std::shared_ptr<SimulatedDisk> disk = NewDisk();
};

// Opens and works on `history`, and returns it as it was at a random moment, which may be within
// the recovery from the crash before.
History RunUntilACrash(History history, std::mt19937_64& random) {
  std::optional<History> crashed;
  uint64_t operations = 0;
  const auto crash = [&] {
    crashed = history;
    const bool power = random() % 3 != 0;
    crashed->disk =
        power ? history.disk->AfterPowerCut(random()) : history.disk->AfterProcessDeath();
  };
  history.disk->SetHook([&](Operation operation, const std::string& /*path*/) {
    const bool matters = operation != Operation::kRead && operation != Operation::kSize;
    if (matters && random() % ++operations == 0) crash();  // Each is as likely as any other.
    return absl::OkStatus();
  });

  const Log log = Must(Log::Open(history.disk, history.trimmed));
  std::erase_if(history.changes, [&](const Written& old) { return old.end <= history.trimmed; });
  EXPECT_GE(log.journal->appended(), history.acknowledged);
  history.changes.resize(std::min(history.changes.size(), log.replayed.size()));
  EXPECT_TRUE(log.replayed == history.changes);
  history.acknowledged = log.journal->appended();  // What has been recovered may have been shown.

  for (uint64_t steps = random() % 40; steps > 0; --steps) {
    const uint64_t choice = random() % 20;
    const Position end = log.journal->appended();
    if (choice < 10) {
      const size_t size = random() % (choice == 0 ? 600'000 : choice < 3 ? 40'000 : 700);
      std::string text = std::to_string(random()) + std::string(size, static_cast<char>(random()));
      const Position appended = log.Append(text);
      history.changes.push_back({std::move(text), appended});
    } else if (choice < 13) {
      EXPECT_OK(log.journal->Await(end, Stage::kWritten));
    } else {
      EXPECT_OK(log.journal->Await(end, Stage::kSynced));
      history.acknowledged = end;
      if (choice >= 18) {
        EXPECT_OK(log.journal->Trim(history.trimmed = end));
      }
      if (choice == 19) {
        EXPECT_OK(log.journal->Shrink());
      }
    }
  }
  if (random() % 4 == 0) {
    EXPECT_OK(log.journal->Close());
  }
  if (random() % 4 == 0) crash();
  history.disk->SetHook(nullptr);
  return *crashed;
}

TEST(Journal, CrashAfterCrashLeavesAPrefixWithAllThatWasAcknowledged) {
  for (const uint64_t seed : test::Seeds(60)) {
    std::mt19937_64 random(seed);
    History history;
    for (int crashes = 0; crashes < 8 && !HasFailure(); ++crashes) {
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", after " << crashes << " crashes");
      history = RunUntilACrash(history, random);
    }
  }
}

TEST(Journal, DamageBeforeALaterSyncIsCorruptAndNamesTheFile) {
  const auto disk = NewDisk();
  const Log log = Must(Log::Open(disk));
  log.Commit("first");
  log.Commit("second");
  Spoil(*disk, kFirstSegment, "first");
  EXPECT_ERROR(Log::Open(disk->AfterProcessDeath()), Error::kCorrupt, kFirstSegment);
}

TEST(Journal, DamageToTheLastSyncPassesForATornWriteOnlyUntilTheJournalIsClosed) {
  const auto disk = NewDisk();
  const Log log = Must(Log::Open(disk));
  log.Commit("first");
  log.Commit("second");
  Spoil(*disk, kFirstSegment, "second");
  EXPECT_EQ(Must(Log::Open(disk->AfterProcessDeath())).replayed.size(), 1U);
  ASSERT_OK(log.journal->Close());
  EXPECT_ERROR(Log::Open(disk), Error::kCorrupt, kFirstSegment);
}

TEST(Journal, AWholeSegmentOfZerosIsCorruptOnceTheIndexHasBeenWrittenSince) {
  const auto disk = NewDisk();
  const Log log = Must(Log::Open(disk));
  log.Commit("first");
  log.Append(std::string(Journal::kSmallestSegment, 'x'));  // For which it adds a segment.
  ASSERT_OK(Must(disk->Open(kFirstSegment, io::OpenMode::kWrite))
                ->Write(0, std::string(Journal::kSmallestSegment, '\0')));
  EXPECT_ERROR(Log::Open(disk->AfterProcessDeath()), Error::kCorrupt, kFirstSegment);
}

TEST(Journal, AReaderThatArrivesInTheMiddleOfAChangeEndsBeforeIt) {
  const auto disk = NewDisk();
  const Log log = Must(Log::Open(disk));
  log.Commit("first");
  const Position end = log.Append(std::string(Journal::kSmallestSegment, 'x'));
  std::optional<Segments> seen;
  int writes = 0;
  disk->SetHook([&](Operation operation, const std::string& /*path*/) {
    if (operation != Operation::kWrite || ++writes != 2) return absl::OkStatus();
    seen.emplace(Must(Segments::Load(disk, kDirectory)));
    return seen->EndHere();
  });
  ASSERT_OK(log.journal->Await(end, Stage::kSynced));
  disk->SetHook(nullptr);
  log.Commit("last");

  int changes = 0;
  EXPECT_OK(Replay(seen.value(), /*from=*/0, [&](format::Change& /*change*/, Position /*end*/) {
    ++changes;
    return absl::OkStatus();
  }));
  EXPECT_EQ(changes, 1);
}

TEST(Journal, AMissingOrShortenedFileIsCorrupt) {
  const auto disk = NewDisk();
  Must(Log::Open(disk)).Commit("only");
  for (const std::string path : {kFirstSegment, "/journal/INDEX"}) {
    const auto removed = disk->AfterProcessDeath();
    ASSERT_OK(removed->Remove(path));
    EXPECT_ERROR(Log::Open(removed), Error::kCorrupt, path);
    const auto shortened = disk->AfterProcessDeath();
    ASSERT_OK(Must(shortened->Open(path, io::OpenMode::kWrite))->Truncate(20));
    EXPECT_ERROR(Log::Open(shortened), Error::kCorrupt, path);
  }
}

TEST(Journal, ADatabaseOlderThanWhatWasTrimmedIsCorrupt) {
  const auto disk = NewDisk();
  const Log log = Must(Log::Open(disk));
  log.Commit("only");
  ASSERT_OK(log.journal->Trim(log.journal->appended()));
  ASSERT_OK(log.journal->Close());
  EXPECT_ERROR(Log::Open(disk, /*from=*/0), Error::kCorrupt, "older");
}

TEST(Journal, AFailedSyncIsFinalAndRecoveryMakesWhatItShowsDurable) {
  const auto disk = NewDisk();
  const Log log = Must(Log::Open(disk));
  log.Commit("safe");
  disk->SetHook([](Operation operation, const std::string& /*path*/) {
    return operation == Operation::kSync ? MakeError(Error::kIoError, "EIO") : absl::OkStatus();
  });
  const Position doubtful = log.Append("doubtful");
  EXPECT_ERROR(log.journal->Await(doubtful, Stage::kSynced), Error::kOutcomeUnknown, "EIO");
  disk->SetHook(nullptr);
  // Linux would now report success, having dropped the pages.
  EXPECT_ERROR(log.journal->Await(doubtful, Stage::kSynced), Error::kOutcomeUnknown);

  EXPECT_EQ(Must(Log::Open(disk)).replayed.size(), 2U);
  EXPECT_EQ(Must(Log::Open(disk->AfterPowerCut(1))).replayed.size(), 2U);
}

TEST(Journal, FilesAreReusedAndThenGivenBack) {
  const auto disk = NewDisk();
  const Log log = Must(Log::Open(disk));
  std::atomic<int> files_made = 0;
  disk->SetHook([&](Operation operation, const std::string& /*path*/) {
    files_made += operation == Operation::kAllocate ? 1 : 0;
    return absl::OkStatus();
  });
  for (int i = 1; i <= 100; ++i) {
    log.Commit(std::string(100'000, 'x'));
    if (i % 10 == 0) {
      ASSERT_OK(log.journal->Trim(log.journal->appended()));
    }
  }
  EXPECT_LT(files_made, 10);  // Of the 40 that it went through.
  ASSERT_OK(log.journal->Shrink());
  EXPECT_LT(disk->used_bytes(), 3 * Journal::kSmallestSegment);
  ASSERT_OK(log.journal->Close());
  EXPECT_THAT(Must(disk->List(kDirectory)), testing::ElementsAre("INDEX"));
}

TEST(Journal, AllWhoWaitShareOneSync) {
  constexpr int kThreads = 8;
  const auto disk = NewDisk();
  const Log log = Must(Log::Open(disk));
  std::atomic<int> appended = 0;
  std::atomic<int> syncs = 0;
  disk->SetHook([&](Operation operation, const std::string& /*path*/) {
    if (operation != Operation::kSync) return absl::OkStatus();
    ++syncs;
    while (appended < kThreads) std::this_thread::yield();
    return absl::OkStatus();
  });
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      const Position end = log.Append("change");
      ++appended;
      EXPECT_OK(log.journal->Await(end, Stage::kSynced));
    });
  }
  threads.clear();
  EXPECT_LE(syncs, 2);
  EXPECT_EQ(Must(Log::Open(disk->AfterPowerCut(1))).replayed.size(), size_t{kThreads});
}

}  // namespace
}  // namespace dormouse::journal
