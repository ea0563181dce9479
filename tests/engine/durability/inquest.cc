#include "tests/engine/durability/inquest.h"

#include <algorithm>
#include <stdexcept>

#include "absl/hash/hash.h"
#include "absl/strings/str_format.h"
#include "engine/admin/backups.h"
#include "engine/offline/offline.h"
#include "engine/open.h"
#include "tests/engine/durability/inspect.h"
#include "tests/support/faults/store_files.h"
#include "tests/support/model/call.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

// Locks an instance that no workload has.
Fence NextFence(Backend& store) {
  const OwnerId owner = Must(Ask<OwnerId>(store, command::Register{{.machine = "inquest"}}));
  return Must(Ask<Grant>(store, command::Create{owner, {{2, 2}, "probe"}})).fence;
}

}  // namespace

Inquest::Inquest(const std::vector<Model>& states, StoreSettings settings)
    : states_(states), settings_(std::move(settings)) {}

size_t Inquest::ExamineStore(const std::shared_ptr<SimulatedDisk>& disk, Window window,
                             const Promises& promises) {
  return Examine(disk, kStorePath, {window}, promises);
}

size_t Inquest::Examine(const std::shared_ptr<SimulatedDisk>& disk, const std::string& path,
                        const std::vector<Window>& windows, const Promises& promises) {
  const auto clock = std::make_shared<ManualClock>(promises.now);
  absl::StatusOr<Contents> read = ReadVerified(disk, path, *clock);
  if (!promises.exists && ErrorOf(read.status()) == Error::kNotFound) read = Contents();
  Contents found = Must(std::move(read));
  const size_t step = Match(found, windows, promises.now);

  auto store = Must(engine::Open(disk, path, {.settings = settings_, .clock = clock}));
  const Contents served = Must(ContentsOf(*store));
  found = Served(std::move(found));
  if (Fingerprint(served) != Fingerprint(found)) {
    throw std::runtime_error("recovery does not serve what a Reader saw" +
                             Difference(found, served));
  }
  Require(NextFence(*store) > promises.fence, "a fence has been used again");
  Abandon(std::move(store), *disk);
  return step;
}

size_t Inquest::Match(const Contents& found, const std::vector<Window>& windows, absl::Time now) {
  const Sighting seen(found, now);
  for (const Window& window : windows) {
    for (size_t step = window.last + 1; step-- > window.first;) {
      if (Fits(seen, step)) return step;
    }
  }
  const auto [first, last] = windows.back();
  for (size_t step = first; step-- > 0;) {
    Require(!Fits(seen, step),
            absl::StrFormat("step %d was acknowledged, but the store is as it was after step %d",
                            first, step));
  }
  throw std::runtime_error(
      absl::StrFormat("the store is as it was after none of steps %d to %d. Against the last:%s",
                      first, last, Difference(Expected(last, seen.died, now), found)));
}

size_t Inquest::StepToResume(const std::shared_ptr<SimulatedDisk>& disk, Window window,
                             absl::Time now) {
  const auto clock = std::make_shared<ManualClock>(now);
  const Sighting before(ReadVerified(disk, kStorePath, *clock).value_or(Contents()), now);
  Abandon(Must(engine::Open(disk, kStorePath, {.settings = settings_, .clock = clock})), *disk);
  const uint64_t after = Fingerprint(Must(ReadVerified(disk, kStorePath, *clock)));
  for (size_t step = window.last + 1; step-- > window.first;) {
    if (Fits(before, step) && FingerprintOf(step, now, now) == after) return step;
  }
  throw std::runtime_error("recovery has left what no step would");
}

int Inquest::ExamineBackups(const std::shared_ptr<SimulatedDisk>& disk, const Promises& promises) {
  if (promises.backups.empty()) return 0;
  const Files files = disk->Stat(kBackupsPath).ok() ? ReadAll(*disk, kBackupsPath) : Files();
  std::vector<uint64_t> due;
  for (const BackupPromise& backup : promises.backups) {
    if (backup.number && backup.kept) due.push_back(*backup.number);
  }
  if (!backups_seen_.insert(absl::HashOf(files, due)).second) return 0;

  const auto listed = admin::Backups::Open(disk, kBackupsPath);
  if (due.empty() && ErrorOf(listed.status()) == Error::kNotFound) return 0;
  Must(listed.status());
  const std::vector<BackupInfo> backups = listed->List();
  for (const BackupInfo& backup : backups) {
    std::erase(due, backup.number);
    try {
      ExamineBackup(*disk, backup.number, promises);
    } catch (const std::runtime_error& failure) {
      throw std::runtime_error(absl::StrFormat("backup %d: %s", backup.number, failure.what()));
    }
  }
  Require(due.empty(), "an acknowledged backup is missing");
  return static_cast<int>(backups.size());
}

void Inquest::ExamineBackup(const SimulatedDisk& disk, uint64_t number, Promises promises) {
  // If it was not acknowledged, it may be any that was asked for and not acknowledged.
  std::vector<BackupPromise> asked = promises.backups;
  const bool known = std::ranges::count(asked, number, &BackupPromise::number) > 0;
  std::erase_if(asked, [&](const BackupPromise& it) {
    return known ? it.number != number : it.number.has_value();
  });
  Require(!asked.empty(), "nobody asked for it");
  std::vector<Window> windows(asked.size());
  std::ranges::transform(asked, windows.begin(), &BackupPromise::window);
  promises.fence = asked.front().fence;  // Later ones are left behind only by a clock that moves.

  const auto scratch = disk.AfterProcessDeath();
  Must(offline::Restore(scratch, kBackupsPath, "/restored", number));
  // What Restore has acknowledged is durable too.
  Examine(scratch->AfterPowerCut(/*drops all that is unsynced*/ 1), "/restored", windows, promises);
}

bool Inquest::Fits(const Sighting& seen, size_t step) {
  // The second is for a crash during a recovery that had already ended the owners.
  return FingerprintOf(step, seen.died, seen.now) == seen.fingerprint ||
         FingerprintOf(step, seen.now, seen.now) == seen.fingerprint;
}

Contents Inquest::Expected(size_t step, absl::Time died, absl::Time now) const {
  Model model = states_.at(step);
  model.Open({.settings = settings_}, {died, absl::ZeroDuration()});
  model.SetTime({now, now - died});
  return ContentsOf(model);
}

uint64_t Inquest::FingerprintOf(size_t step, absl::Time died, absl::Time now) {
  const auto [entry, is_new] = fingerprints_.try_emplace({step, died, now});
  if (is_new) entry->second = Fingerprint(Expected(step, died, now));
  return entry->second;
}

}  // namespace dormouse::test
