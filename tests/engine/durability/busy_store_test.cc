// Reading and backing up a store that never rests, and whose files come and go all the while.

#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "engine/offline/offline.h"
#include "tests/engine/durability/audit.h"
#include "tests/engine/durability/inspect.h"
#include "tests/engine/durability/kills.h"
#include "tests/engine/durability/ledger.h"
#include "tests/engine/durability/report.h"
#include "tests/engine/store/fixture.h"

namespace dormouse::test {
namespace {

// With so small a budget it writes back, compacts and reuses its journal many times a second.
class BusyProcess : public ::testing::Test {
 protected:
  // Returns once there has been a save since the last call, and says which.
  int64_t AwaitProgress() {
    writer_.Await([this] { return report_->acknowledged > acknowledged_; });
    return acknowledged_ = report_->acknowledged;
  }

  const std::shared_ptr<io::FileSystem> files_ = io::PosixFileSystem();
  const ScratchDirectory scratch_;
  const std::shared_ptr<ledger::Report> report_ = ledger::MapReport(scratch_ / "report");
  WriterProcess writer_{scratch_, /*saves_in_flight=*/1, "power", "64KiB"};
  int64_t acknowledged_ = 0;
};

TEST_F(BusyProcess, EveryReaderSeesOneWholeMomentWithAllThatWasAcknowledged) {
  for (int reading = 0; reading < 200; ++reading) {
    const int64_t before = AwaitProgress();
    const auto read = ReadVerified(files_, scratch_ / "store", *Clock::System());
    ASSERT_OK(read) << "reading " << reading;
    ASSERT_GE(ledger::LastSaveIn(*read), before);
  }
}

TEST_F(BusyProcess, SoDoesEveryBackupFromOutside) {
  for (int backup = 0; backup < 3; ++backup) {
    const int64_t before = AwaitProgress();
    ASSERT_OK(Backup(scratch_ / "store", scratch_ / "backups", {.keep = 2}));
    const int64_t after = report_->submitted;
    const Fence granted_since = report_->fence;
    const std::string restored = scratch_ / std::to_string(backup);
    ASSERT_OK(Restore(scratch_ / "backups", restored));
    ledger::Audit(files_, restored, {before, after, granted_since});
  }
}

TEST(BusyStore, BackupsDuringSavesAndPurgesRestoreWholeAndRefuseLaterLocks) {
  const auto disk = std::make_shared<SimulatedDisk>();
  const auto store = Must(engine::Open(disk, kStorePath, {.memory_budget = 256 << 10}));
  const OwnerId owner = Must(Ask<OwnerId>(*store, command::Register{{.machine = "m"}}));
  const auto lock_of = [&](const Grant& grant) { return LockToken{owner, grant.id, grant.fence}; };
  std::atomic<int64_t> saved = 0;
  std::atomic<uint64_t> purged = 0;
  std::jthread saver([&](const std::stop_token& stop) {
    for (int64_t save = 1; !stop.stop_requested(); saved = save++) {
      const InstanceId id = ledger::IdOf(save);
      const Grant grant = Must(save <= ledger::kInstances
                                   ? Ask<Grant>(*store, command::Create{owner, {id, "ledger"}})
                                   : Ask<Grant>(*store, command::Load{owner, id}));
      EXPECT_OK(Call(*store, command::Save{lock_of(grant), ledger::ChangesOf(save)}).Wait());
    }
  });
  std::jthread purger([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const Grant stub = Must(Ask<Grant>(*store, command::Create{owner, {Id(1), "stub"}}));
      EXPECT_OK(Call(*store, command::Release{lock_of(stub)}).Wait());
      purged += Must(Ask<Purged>(*store, command::Purge{{.type = "stub"}})).instances;
    }
  });

  std::vector<ledger::Bounds> bounds(4);
  int64_t last = ledger::kInstances;
  for (ledger::Bounds& of_backup : bounds) {
    const uint64_t purged_before = purged;
    ASSERT_TRUE(Eventually([&] { return saved > last && purged > purged_before; }));
    of_backup.least = saved;
    ASSERT_OK(Ask<BackupInfo>(*store, command::Backup{kBackupsPath}));
    of_backup.most = last = saved + 1;
  }
  saver = {};
  purger = {};
  const LockToken later = lock_of(Must(Ask<Grant>(*store, command::Load{owner, ledger::IdOf(1)})));

  for (size_t number = 1; number <= bounds.size(); ++number) {
    const auto elsewhere = disk->AfterPowerCut(1);
    ASSERT_OK(offline::Restore(elsewhere, kBackupsPath, "/restored", number));
    bounds[number - 1].fence = later.fence;
    ledger::Audit(elsewhere, "/restored", bounds[number - 1]);
    const auto restored = Must(engine::Open(elsewhere, "/restored", {}));
    EXPECT_ERROR(Call(*restored, command::Save{later}).Wait(), Error::kLeaseExpired);
  }
}

}  // namespace
}  // namespace dormouse::test
