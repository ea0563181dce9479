#include "engine/store/core.h"

#include <utility>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"

namespace dormouse::engine {

absl::StatusOr<std::unique_ptr<Core>> Core::Open(const std::shared_ptr<io::FileSystem>& files,
                                                 const std::string& path, const Options& options,
                                                 Signal& on_failure) {
  auto disk = std::make_unique<DiskSpace>(*files, path);
  disk->Review();  // Gives up the reserve if recovery may need it.
  DM_ASSIGN_OR_RETURN(Data data, Recover(files, path, Budget(options.memory_budget),
                                         Owners::Read(*options.clock).wall));
  std::unique_ptr<Core> core(new Core(options, std::move(data), std::move(disk), on_failure));
  DM_RETURN_IF_ERROR(core->Start());
  return core;
}

Core::Core(const Options& options, Data data, std::unique_ptr<DiskSpace> disk, Signal& on_failure)
    : options_(options),
      budget_(options.memory_budget),
      health_(on_failure),
      disk_(std::move(disk)),
      data_(std::move(data)),
      flusher_(budget_, mutex_, data_, *disk_, health_),
      committer_(data_, flusher_, *disk_, health_),
      backlog_(budget_.backlog),
      waiters_(backlog_),
      owners_(*options_.clock, data_.image->catalog(), committer_, waiters_),
      decider_(*data_.image, owners_.leases(), budget_.claim),
      acknowledger_(*data_.journal, health_) {}

absl::Status Core::Start() {
  committer_.Begin(options_.settings);
  owners_.EndAll(format::OwnerState::Lapsed);  // Their process has died.
  acknowledger_.Drain();
  DM_RETURN_IF_ERROR(health_.failure());

  executor_.emplace(options_, Executor::Parts{mutex_, data_, owners_, decider_, committer_,
                                              backlog_, waiters_, acknowledger_});
  room_worker_.emplace("dormouse-room", committer_.room_signal(),
                       [this] { return committer_.KeepRoom(); });
  flush_worker_.emplace("dormouse-flush", flusher_.signal(), [this] { return flusher_.Step(); });
  sync_worker_.emplace("dormouse-sync", acknowledger_.signal(),
                       [this] { return acknowledger_.Step(); });
  call_worker_.emplace("dormouse-calls", backlog_.signal(), [this] { return executor_->Step(); });
  WatchClock();
  return absl::OkStatus();
}

void Core::WatchClock() {
  clock_watch_->core = this;
  on_jump_ = std::make_shared<std::function<void()>>([watch = clock_watch_] {
    const std::lock_guard watching(watch->mutex);
    if (watch->core == nullptr) return;
    const std::lock_guard lock(watch->core->mutex_);
    watch->core->owners_.Now();
    watch->core->waiters_.Replan();
  });
  options_.clock->Watch(on_jump_);
}

absl::Status Core::Close(absl::Status why) {
  {
    const std::lock_guard watching(clock_watch_->mutex);
    clock_watch_->core = nullptr;
  }
  call_worker_.reset();
  executor_->Close(std::move(why));
  flush_worker_.reset();
  room_worker_.reset();
  sync_worker_.reset();
  // After a failure the locks are lost, as in a crash, so that their instances run again.
  if (!health_.failed()) owners_.EndAll(format::OwnerState::Released);
  acknowledger_.Drain();
  DM_RETURN_IF_ERROR(health_.failure());

  // Everything is durable in the journal. The rest makes the next opening quick, and on a full disk
  // can be done without.
  const auto unless_full = [](const absl::Status& status) {
    return ErrorOf(status) == Error::kNoSpace ? absl::OkStatus() : status;
  };
  DM_RETURN_IF_ERROR(unless_full(flusher_.Flush()));
  return unless_full(data_.journal->Close());
}

}  // namespace dormouse::engine
