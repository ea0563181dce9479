#include "bench/scale/host.h"

#include <charconv>

#include "absl/strings/str_format.h"
#include "dormouse/status_macros.h"
#include "tools/workload/inputs.h"

namespace dormouse::bench {
namespace {

using workload::IdOf;

constexpr size_t kCreatesUnderWay = 512;
constexpr size_t kSavesUnderWay = 2048;
constexpr uint64_t kClaimSize = 256;
// For an instance that is runnable already.
constexpr absl::Duration kPatience = absl::Seconds(30);

// A key starts with scattered digits, as a hash or a UUID would, and ends with the number.
constexpr size_t kKeyPrefix = 17;
std::string KeyOf(uint64_t number) { return absl::StrFormat("%016x/%d", IdOf(number).low, number); }

std::string_view StateOf(uint64_t number) {
  thread_local workload::States states = workload::States::Random(kStateBytes);
  return states.Make(number, 0);
}

// Drops the handle without releasing the lock, as a host that hangs would.
void Abandon(Lock lock) {
  union Undestroyed {
    Lock held;
    ~Undestroyed() {}
  };
  const Undestroyed abandoned{std::move(lock)};
}

}  // namespace

absl::Status Expect(bool holds, std::string_view otherwise) {
  return holds ? absl::OkStatus() : MakeError(Error::kCorrupt, otherwise);
}

absl::StatusOr<uint64_t> Roll::Tick(const Grant& woken, absl::Time now) {
  const auto wrong = [&](std::string_view how) {
    return MakeError(Error::kCorrupt, absl::StrFormat("instance %s %s", woken.id.ToString(), how));
  };
  if (woken.keys.size() != 1 || woken.keys[0].size() <= kKeyPrefix) return wrong("lacks its key");
  const std::string& key = woken.keys[0];
  uint64_t number = 0;
  std::from_chars(key.data() + kKeyPrefix, key.data() + key.size(), number);
  if (woken.id != IdOf(number)) return wrong("has the key of another");
  if (woken.state.view() != StateOf(number)) return wrong("lacks its state");
  if (number < cohort_.first || number >= cohort_.end) return wrong("was woken out of its turn");
  if (now < cohort_.Due(number)) return wrong("was woken early");
  if (seen_[number - cohort_.first]) return wrong("was woken twice");
  seen_[number - cohort_.first] = true;
  ++count_;
  return number;
}

absl::Status Saves::Start(Lock lock, uint64_t number) {
  Changes changes = make_(number);
  const bool ends = EndsTheLock(changes);
  Commit commit = lock.SaveAsync(std::move(changes));
  under_way_.push_back({std::move(lock), number, ends, std::move(commit)});
  while (under_way_.size() > kSavesUnderWay ||
         (!under_way_.empty() && under_way_.front().commit.ready())) {
    DM_RETURN_IF_ERROR(FinishOldest());
  }
  return absl::OkStatus();
}

absl::Status Saves::Finish() {
  while (!under_way_.empty()) DM_RETURN_IF_ERROR(FinishOldest());
  return absl::OkStatus();
}

absl::Status Saves::FinishOldest() {
  Save& save = under_way_.front();
  absl::Status status = save.commit.Wait();
  if (ErrorOf(status) == Error::kBusy) status = save.lock.Save(make_(save.number));
  if (!save.ends) Abandon(std::move(save.lock));
  under_way_.pop_front();
  return status;
}

absl::StatusOr<Host> Host::Open(const std::string& path, const Options& options) {
  DM_ASSIGN_OR_RETURN(Store store, Store::Open(path, options));
  DM_ASSIGN_OR_RETURN(Owner owner, store.Register({.machine = "bench", .types = {kType}}));
  return Host{path, options, std::move(store), std::move(owner)};
}

absl::Status Host::Reopen() {
  DM_RETURN_IF_ERROR(store.Close());
  DM_ASSIGN_OR_RETURN(*this, Open(path, options));
  return absl::OkStatus();
}

absl::Status Host::Fill(const Cohort& cohort) {
  Saves saves([&](uint64_t number) {
    Changes changes{.state = Bytes(StateOf(number)), .unlock = true};
    changes.set_timers.emplace(kTimer, cohort.Due(number));
    changes.add_keys.push_back(KeyOf(number));
    return changes;
  });
  std::deque<Pending<Loaded>> creates;
  for (uint64_t number = cohort.first, next = number; number < cohort.end; ++number) {
    while (next < cohort.end && creates.size() < kCreatesUnderWay) {
      creates.push_back(owner.CreateAsync(IdOf(next++), kType));
    }
    absl::StatusOr<Loaded> created = creates.front().Wait();
    creates.pop_front();
    if (ErrorOf(created.status()) == Error::kBusy) created = owner.Create(IdOf(number), kType);
    DM_RETURN_IF_ERROR(created.status());
    DM_RETURN_IF_ERROR(saves.Start(std::move(created->lock), number));
  }
  return saves.Finish();
}

absl::Status Host::Drain(const Cohort& cohort, const Saves::Make& make) {
  Saves saves(make);
  for (Roll roll(cohort); roll.missing() > 0;) {
    DM_ASSIGN_OR_RETURN(std::vector<Loaded> claimed,
                        owner.Claim({.max = kClaimSize, .wait = kPatience}));
    DM_RETURN_IF_ERROR(Expect(!claimed.empty(), "some runnable instances were never claimed"));
    const absl::Time now = options.clock->Now().wall;
    for (Loaded& woken : claimed) {
      DM_ASSIGN_OR_RETURN(const uint64_t number, roll.Tick(woken, now));
      DM_RETURN_IF_ERROR(saves.Start(std::move(woken.lock), number));
    }
  }
  DM_RETURN_IF_ERROR(saves.Finish());
  DM_ASSIGN_OR_RETURN(const bool more, owner.WaitRunnable(absl::ZeroDuration()));
  return Expect(!more, "an instance is runnable after all have been claimed");
}

absl::Status Host::ExpectInstances(uint64_t count) {
  DM_ASSIGN_OR_RETURN(const Stats stats, store.Stats());
  return Expect(stats.instances == count,
                absl::StrFormat("the store has %d instances, not %d", stats.instances, count));
}

Changes Complete(uint64_t /*number*/) { return {.status = ExecutionStatus::kClosed}; }

}  // namespace dormouse::bench
