#include "tests/engine/durability/audit.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/str_format.h"
#include "engine/open.h"
#include "tests/engine/durability/inspect.h"
#include "tests/engine/durability/ledger.h"
#include "tests/support/testing.h"

namespace dormouse::test::ledger {
namespace {

bool IsWhole(const Instance& instance, int64_t save) {
  return instance.id == IdOf(save) && instance.state == StateOf(save) &&
         instance.metadata == Named<Bytes>{{"save", std::to_string(save)}} &&
         instance.timers == Named<absl::Time>{{"wake", TimerOf(save)}} &&
         instance.keys == std::vector{KeyOf(save)};
}

bool HasOnlyItsKey(Backend& store, OwnerId owner, int64_t save) {
  const auto load = [&](int64_t of) {
    return Ask<Grant>(store, command::LoadByKey{owner, KeyOf(of)});
  };
  const auto is_free = [&](int64_t of) {
    return of <= 0 || ErrorOf(load(of).status()) == Error::kKeyNotFound;
  };
  return Must(load(save)).id == IdOf(save) && is_free(save - 5 * kInstances) &&
         is_free(save + 5 * kInstances);
}

}  // namespace

int64_t LastSaveIn(const Contents& contents) {
  std::set<int64_t> saves;
  for (const Instance& instance : contents.instances) {
    if (!instance.initialized) continue;
    const int64_t save = SaveOf(instance);
    Require(IsWhole(instance, save), absl::StrFormat("save %d is not whole", save));
    saves.insert(save);
  }
  if (saves.empty()) return 0;
  const int64_t last = *saves.rbegin();
  const int64_t count = std::min(last, kInstances);
  Require(std::ssize(saves) == count && *saves.begin() == last - count + 1,
          absl::StrFormat("save %d is there without all before it", last));
  return last;
}

int64_t Audit(const std::shared_ptr<io::FileSystem>& files, const std::string& path,
              const Bounds& bounds) {
  absl::StatusOr<Contents> read = ReadVerified(files, path, *Clock::System());
  // The first writer may have died before it had made the store.
  if (bounds.fence == Fence{} && ErrorOf(read.status()) == Error::kNotFound) read = Contents();
  const int64_t last = LastSaveIn(Must(std::move(read)));
  Require(bounds.least <= last && last <= bounds.most,
          absl::StrFormat("%s ends at save %d, and should end at one from %d to %d", path, last,
                          bounds.least, bounds.most));

  const auto store = Must(engine::Open(files, path, {}));
  const OwnerId owner =
      Must(Ask<OwnerId>(*store, command::Register{{.machine = "audit", .types = {"ledger"}}}));
  const auto grants =
      Must(Ask<std::vector<Grant>>(*store, command::Claim{owner, {.max = 2 * kInstances}}));
  Require(std::ssize(grants) == std::min(last, kInstances), "a timer is missing");
  int64_t save = last - std::ssize(grants);
  for (const Grant& grant : grants) {
    Require(grant.fence > bounds.fence, "a fence has been used again");
    ++save;
    Require(IsWhole(grant, save), absl::StrFormat("save %d is not whole", save));
    // Unstarted, or an instance that two audits claim with no save between would back off.
    const LockToken lock{owner, grant.id, grant.fence};
    Must(Call(*store, command::Release{.lock = lock, .unstarted = true}).Wait().status());
    Require(HasOnlyItsKey(*store, owner, save), absl::StrFormat("save %d has a wrong key", save));
  }
  Must(store->Close());
  return last;
}

}  // namespace dormouse::test::ledger
