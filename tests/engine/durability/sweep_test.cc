// Fails the Nth read, write, sync, rename or allocation, once or from then on, while a store
// recovers, takes saves, writes back, compacts, is backed up and closes.
//
// A seed tries a few N, evenly spaced. DORMOUSE_SEEDS=1-200 tries every one.

#include <atomic>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "engine/offline/offline.h"
#include "engine/open.h"
#include "rocksdb/env.h"
#include "tests/engine/durability/audit.h"
#include "tests/engine/durability/inspect.h"
#include "tests/engine/durability/ledger.h"
#include "tests/support/faults/simulated_disk.h"
#include "tests/support/faults/store_files.h"
#include "tests/support/testing.h"

namespace dormouse::test::ledger {
namespace {

// A host that tries each call again until it succeeds, and never restarts.
class StubbornHost {
 public:
  StubbornHost(std::shared_ptr<SimulatedDisk> disk, const Bounds& so_far)
      : disk_(std::move(disk)), bounds_(so_far) {}

  const Bounds& bounds() const { return bounds_; }
  const std::optional<Bounds>& backed_up() const { return backed_up_; }

  absl::Status SaveNext() {
    DM_RETURN_IF_ERROR(Prepare());
    const int64_t save = bounds_.least + 1;
    DM_ASSIGN_OR_RETURN(const Grant grant,
                        save <= kInstances
                            ? Ask<Grant>(*store_, command::Create{*owner_, {IdOf(save), "ledger"}})
                            : Ask<Grant>(*store_, command::Load{*owner_, IdOf(save)}));
    Require(std::exchange(bounds_.fence, grant.fence) < grant.fence, "a fence has not risen");
    absl::Status status =
        Call(*store_, command::Save{{*owner_, grant.id, grant.fence}, ChangesOf(save)})
            .Wait()
            .status();
    // Any other refusal has changed nothing.
    if (status.ok() || ErrorOf(status) == Error::kOutcomeUnknown) bounds_.most = save;
    if (status.ok()) bounds_.least = save;
    return status;
  }

  absl::Status BackUp() {
    DM_RETURN_IF_ERROR(Prepare());
    DM_RETURN_IF_ERROR(Ask<BackupInfo>(*store_, command::Backup{kBackupsPath}).status());
    backed_up_ = bounds_;
    return absl::OkStatus();
  }

  // After a failure it may hold a lock, or have lost its lease.
  void NoteFailure() { in_doubt_ = true; }
  absl::Status Close() { return store_->Close(); }

 private:
  absl::Status Prepare() {
    if (store_ == nullptr) {
      const Options options{.memory_budget = 64 << 10, .busy_timeout = absl::Milliseconds(50)};
      DM_ASSIGN_OR_RETURN(store_, engine::Open(disk_, kStorePath, options));
    }
    if (!in_doubt_) return absl::OkStatus();
    if (owner_) {
      absl::Status ended = Call(*store_, command::Unregister{*owner_}).Wait().status();
      if (!ended.ok() && ErrorOf(ended) != Error::kLeaseExpired) return ended;
    }
    DM_ASSIGN_OR_RETURN(owner_, Ask<OwnerId>(*store_, command::Register{{.machine = "host"}}));
    DM_ASSIGN_OR_RETURN(const int64_t last, LastSave(*store_));
    Require(bounds_.least <= last && last <= bounds_.most,
            absl::StrFormat("the running store ends at save %d, and should end at %d or %d", last,
                            bounds_.least, bounds_.most));
    bounds_.least = bounds_.most = last;
    in_doubt_ = false;
    return absl::OkStatus();
  }

  const std::shared_ptr<SimulatedDisk> disk_;
  Bounds bounds_;
  std::optional<Bounds> backed_up_;
  std::unique_ptr<Backend> store_;
  std::optional<OwnerId> owner_;
  bool in_doubt_ = true;
};

struct Fault {
  Operation operation{};
  int nth = 0;  // From 1. With 0, none fails.
  bool lasting = false;
};

// One run of the host through one fault. It throws at the first broken promise.
class Ordeal {
 public:
  Ordeal(const SimulatedDisk& start, const Bounds& so_far, const Fault& fault)
      : fault_(fault), disk_(start.AfterProcessDeath()), host_(disk_, so_far) {
    disk_->SetHook([fault, state = state_](Operation operation, const std::string& path) {
      if (operation != fault.operation) return absl::OkStatus();
      const int count = ++state->count;
      if (count != fault.nth && !state->failing) return absl::OkStatus();
      if (count == fault.nth) state->failing = fault.lasting;
      state->fired = true;
      return MakeError(Error::kIoError, "EIO on " + path);
    });
  }

  int count() const { return state_->count; }
  bool fired() const { return state_->fired; }

  void SaveUpTo(int64_t last) {
    while (host_.bounds().least < last) Insist([this] { return host_.SaveNext(); });
  }
  std::pair<std::shared_ptr<SimulatedDisk>, Bounds> Crash() const {
    return {disk_->AfterProcessDeath(), host_.bounds()};
  }

  void Run() {
    const int64_t first = host_.bounds().least;
    SaveUpTo(first + 30);
    Insist([this] { return host_.BackUp(); });
    SaveUpTo(first + 60);
    if (const absl::Status closed = host_.Close(); !closed.ok()) RequireExcused(closed);

    const auto after = disk_->AfterPowerCut(fault_.nth);
    Audit(after, kStorePath, host_.bounds());
    Must(offline::Restore(after, kBackupsPath, "/restored"));
    Audit(after, "/restored", *host_.backed_up());
  }

 private:
  struct State {
    std::atomic<int> count = 0;
    std::atomic<bool> fired = false;
    std::atomic<bool> failing = false;
  };

  // A lasting fault is mended once it has failed three calls.
  void Insist(const std::function<absl::Status()>& call) {
    const absl::Time deadline = absl::Now() + absl::Seconds(120);
    for (absl::Status status; !(status = call()).ok(); absl::SleepFor(absl::Milliseconds(10))) {
      RequireExcused(status);
      Require(absl::Now() < deadline, "the store still says " + status.ToString());
      host_.NoteFailure();
      if (!state_->failing || ++refusals_ < 3) continue;
      Audit(disk_->AfterPowerCut(fault_.nth), kStorePath, host_.bounds());
      state_->failing = false;
    }
  }

  // Above all, a disk that fails is never taken for a store that is `corrupt`.
  void RequireExcused(const absl::Status& status) const {
    const std::optional<Error> error = ErrorOf(status);
    const bool from_fault = error == Error::kIoError || error == Error::kOutcomeUnknown ||
                            error == Error::kLeaseExpired;
    Require(error == Error::kBusy || (from_fault && fired()), "unexpected: " + status.ToString());
  }

  const Fault fault_;
  const std::shared_ptr<State> state_ = std::make_shared<State>();
  const std::shared_ptr<SimulatedDisk> disk_;
  StubbornHost host_;
  int refusals_ = 0;
};

using Sweep = ::testing::TestWithParam<std::pair<const char*, Operation>>;

INSTANTIATE_TEST_SUITE_P(Failing, Sweep,
                         ::testing::Values(std::pair("Read", Operation::kRead),
                                           std::pair("Write", Operation::kWrite),
                                           std::pair("Sync", Operation::kSync),
                                           std::pair("DirectorySync", Operation::kSyncDirectory),
                                           std::pair("Rename", Operation::kRename),
                                           std::pair("Allocation", Operation::kAllocate)),
                         [](const auto& test) { return test.param.first; });

TEST_P(Sweep, LosesNothingAndTheStoreCarriesOn) {
  constexpr int kPointsPerSeed = 4;
  // RocksDB sleeps for a second after a failure, on a thread that all its databases share.
  for (const auto priority : {rocksdb::Env::LOW, rocksdb::Env::HIGH}) {
    rocksdb::Env::Default()->SetBackgroundThreads(2 * kPointsPerSeed, priority);
  }
  const Operation operation = GetParam().second;
  Ordeal before(SimulatedDisk(), {}, {});
  before.SaveUpTo(kInstances + 10);
  const auto start = before.Crash();

  Ordeal unharmed(*start.first, start.second, {operation});
  unharmed.Run();
  const int stride = (unharmed.count() + kPointsPerSeed - 1) / kPointsPerSeed;
  ASSERT_GT(stride, 0);

  int fired = 0;
  for (const uint64_t seed : Seeds(1)) {
    if (std::cmp_greater(seed, stride)) break;
    std::vector<std::pair<Fault, std::future<bool>>> runs;
    for (int nth = static_cast<int>(seed); nth <= unharmed.count(); nth += stride) {
      for (const bool lasting : {false, true}) {
        const Fault fault{operation, nth, lasting};
        runs.emplace_back(fault, std::async(std::launch::async, [&start, fault] {
                            Ordeal ordeal(*start.first, start.second, fault);
                            ordeal.Run();
                            return ordeal.fired();
                          }));
      }
    }
    for (auto& [fault, run] : runs) {
      try {
        fired += run.get() ? 1 : 0;
      } catch (const std::runtime_error& failure) {
        ADD_FAILURE() << "number " << fault.nth << (fault.lasting ? " on: " : ": ")
                      << failure.what() << "\nDORMOUSE_SEEDS=" << seed;
      }
    }
  }
  EXPECT_TRUE(fired > 0 || HasFailure());
  RecordProperty("faults", fired);
}

}  // namespace
}  // namespace dormouse::test::ledger
