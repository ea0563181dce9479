#include <deque>
#include <optional>
#include <utility>

#include "dormouse/status_macros.h"
#include "dormouse/store.h"
#include "tools/workload/commit_queue.h"
#include "tools/workload/cycle.h"
#include "tools/workload/driver.h"

namespace dormouse::workload {
namespace {

constexpr const char* kCycleType = "cycle";
constexpr const char* kCycleTimer = "wake";

class DormouseCaller final : public Caller {
 public:
  DormouseCaller(Owner owner, uint64_t window) : owner_(std::move(owner)), window_(window) {}

  absl::Status Insert(InstanceId id, std::string_view state, absl::Time timer) override {
    DM_ASSIGN_OR_RETURN(held_, owner_.Create(id, kCycleType));
    return Save(state, timer);
  }

  absl::StatusOr<std::string_view> Load(InstanceId id) override {
    DM_ASSIGN_OR_RETURN(held_, owner_.Load(id));
    return held_->state.view();
  }

  // The time of this call includes copying the state and dropping what was loaded.
  absl::Status Save(std::string_view state, absl::Time timer) override {
    if (!held_) return MakeError(Error::kInvalid, "nothing is loaded");
    const auto make_changes = [&] {
      Changes changes{.state = Bytes(state), .unlock = true};
      changes.set_timers.emplace(kCycleTimer, timer);
      return changes;
    };
    absl::Status status = window_ == 1 ? commits_.Save(held_->lock, make_changes())
                                       : commits_.SaveAsync(held_->lock, make_changes);
    held_.reset();
    return status;
  }

  absl::StatusOr<uint64_t> Await(uint64_t saves) override { return commits_.Await(saves); }
  uint64_t busy_saves() const override { return commits_.busy_saves(); }

 private:
  Owner owner_;
  const uint64_t window_;
  std::optional<Loaded> held_;
  CommitQueue commits_;
};

class DormouseDriver final : public Driver {
 public:
  absl::Status Open(const std::string& directory, const Shape& /*shape*/) override {
    DM_ASSIGN_OR_RETURN(store_, Store::Open(directory));
    return absl::OkStatus();
  }

  absl::StatusOr<Caller*> AddCaller(uint64_t window) override {
    DM_ASSIGN_OR_RETURN(Owner owner, store_->Register({.machine = "bench", .types = {kCycleType}}));
    return &callers_.emplace_back(std::move(owner), window);
  }

  absl::StatusOr<Stored> Read(InstanceId id) override {
    DM_ASSIGN_OR_RETURN(const Instance instance, store_->Get(id));
    return Stored{.state = std::string(instance.state.view()),
                  .timer = instance.pending_timer.value_or(absl::InfiniteFuture()),
                  .locked = instance.locked_by.has_value()};
  }

  absl::Status Close() override {
    callers_.clear();
    return store_->Close();
  }

 private:
  absl::StatusOr<Store> store_;
  std::deque<DormouseCaller> callers_;
};

}  // namespace

std::unique_ptr<Driver> NewDormouseDriver() { return std::make_unique<DormouseDriver>(); }

absl::StatusOr<CycleResult> RunCycles(const CycleOptions& options) {
  DormouseDriver driver;
  return RunCycles(options, driver);
}

}  // namespace dormouse::workload
