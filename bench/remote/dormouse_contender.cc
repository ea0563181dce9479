// `dormouse serve` and Store::Connect, with their default settings.

#include <filesystem>
#include <vector>

#include "bench/remote/contender.h"
#include "dormouse/remote.h"

namespace dormouse::bench {
namespace {

std::string AddressAt(const Site& site) { return "grpc://127.0.0.1:" + std::to_string(site.port); }

class DormouseLane final : public Lane {
 public:
  DormouseLane(Store store, Owner owner) : store_(std::move(store)), owner_(std::move(owner)) {}

  absl::Status Insert(Ids ids, MakeState make, absl::Time timer) override {
    DM_RETURN_IF_ERROR(LockAll(
        ids, [this](InstanceId id) { return owner_.CreateAsync(id, "cycle"); },
        [](size_t /*place*/, std::string_view /*state*/) {}));
    return Save(ids, make, timer);
  }

  absl::Status Load(Ids ids, TakeState take) override {
    return LockAll(ids, [this](InstanceId id) { return owner_.LoadAsync(id); }, take);
  }

  absl::Status Save(Ids ids, MakeState make, absl::Time timer) override {
    const auto changes = [&](size_t place) {
      Changes made{.state = Bytes(make(place)), .unlock = true};
      made.set_timers.emplace("wake", timer);
      return made;
    };
    std::vector<Commit> commits;
    commits.reserve(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) commits.push_back(locks_[i].SaveAsync(changes(i)));
    for (size_t i = ids.size(); i-- > 0;) {  // The last first, so as to be woken once.
      const absl::Status status = commits[i].Wait();
      DM_RETURN_IF_ERROR(ErrorOf(status) == Error::kBusy ? locks_[i].Save(changes(i)) : status);
    }
    locks_.clear();
    return absl::OkStatus();
  }

 private:
  absl::Status LockAll(Ids ids, const auto& start, TakeState take) {
    std::vector<Pending<Loaded>> loads;
    loads.reserve(ids.size());
    for (const InstanceId id : ids) loads.push_back(start(id));
    locks_.resize(ids.size());
    for (size_t i = ids.size(); i-- > 0;) {
      absl::StatusOr<Loaded> loaded = loads[i].Wait();
      while (ErrorOf(loaded.status()) == Error::kBusy) loaded = start(ids[i]).Wait();
      DM_RETURN_IF_ERROR(loaded.status());
      take(i, loaded->state.view());
      locks_[i] = std::move(loaded->lock);
    }
    return absl::OkStatus();
  }

  Store store_;
  Owner owner_;
  std::vector<Lock> locks_;
};

absl::StatusOr<std::unique_ptr<Process>> StartDormouse(const Site& site) {
  const std::string program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("dormouse");
  return Process::Start({site.directory,
                         {program, "serve", "./store", "--listen", AddressAt(site)},
                         "DORMOUSE_TOKEN=" + site.secret});
}

absl::StatusOr<std::unique_ptr<Lane>> ConnectToDormouse(const Site& site) {
  DM_ASSIGN_OR_RETURN(Store store, Store::Connect(AddressAt(site), {{site.secret}}));
  DM_ASSIGN_OR_RETURN(Owner owner, store.Register({.machine = "bench", .types = {"cycle"}}));
  return std::make_unique<DormouseLane>(std::move(store), std::move(owner));
}

}  // namespace

Contender DormouseContender() { return {"Dormouse", StartDormouse, ConnectToDormouse}; }

}  // namespace dormouse::bench
