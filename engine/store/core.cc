#include "engine/store/core.h"

#include <utility>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/rules/validate.h"

namespace dormouse::engine {

absl::StatusOr<std::unique_ptr<Core>> Core::Open(const std::shared_ptr<io::FileSystem>& files,
                                                 const std::string& path, const Options& options,
                                                 Observers& observers) {
  auto disk = std::make_unique<DiskSpace>(*files, path);
  disk->Review();  // Gives up the reserve if recovery may need it.
  DM_ASSIGN_OR_RETURN(Data data, Recover(files, path, Budget(options.memory_budget),
                                         Owners::Read(*options.clock).wall));
  std::unique_ptr<Core> core(new Core(options, std::move(data), std::move(disk), observers));
  DM_RETURN_IF_ERROR(core->Start(files, path));
  return core;
}

Core::Core(const Options& options, Data data, std::unique_ptr<DiskSpace> disk, Observers& observers)
    : options_(options),
      budget_(options.memory_budget),
      observers_(observers),
      health_(observers.failure),
      disk_(std::move(disk)),
      data_(std::move(data)),
      flusher_(budget_, mutex_, data_, *disk_, health_),
      committer_(budget_, data_, flusher_, *disk_, health_),
      backlog_(budget_.backlog),
      waiters_(options_, backlog_, leases_, health_.closing()),
      owners_(*options_.clock, data_.image->catalog(), committer_, leases_, waiters_,
              observers.meter),
      decider_(*data_.image, budget_.claim, observers.events),
      acknowledger_(*data_.journal, health_),
      parts_{mutex_,   data_,    owners_,       decider_,  committer_,
             backlog_, waiters_, acknowledger_, observers_},
      executor_(options_, parts_),
      runner_(executor_, parts_, leases_) {}

absl::Status Core::Start(const std::shared_ptr<io::FileSystem>& files, const std::string& path) {
  committer_.Begin(options_.settings, Owners::Read(*options_.clock).wall);
  owners_.EndLocal(format::OwnerState::Died);
  acknowledger_.Drain();
  DM_RETURN_IF_ERROR(health_.failure());
  DM_RETURN_IF_ERROR(flusher_.Reindex());

  data_.database->set_patient(true);
  settings_ = data_.image->catalog().settings();
  chores_.emplace(options_, parts_, executor_, flusher_);
  clerk_.emplace(parts_, executor_, flusher_, *chores_, health_,
                 Clerk::Files{files, path, options_.persistence ? files : io::PosixFileSystem()});
  owners_.ResumeRemote();
  StartWorkers();
  // What expired while the store was closed, but not so much that opening is slow.
  chores_->Expire(/*most=*/1024).IgnoreError();

  clock_watch_->chores = &*chores_;
  on_jump_ = std::make_shared<std::function<void()>>([watch = clock_watch_] {
    const std::lock_guard watching(watch->mutex);
    if (watch->chores != nullptr) watch->chores->NoteClockJump();
  });
  options_.clock->Watch(on_jump_);
  return absl::OkStatus();
}

void Core::StartWorkers() {
  room_worker_.emplace("dormouse-room", committer_.room_signal(),
                       [this] { return committer_.KeepRoom(); });
  flush_worker_.emplace("dormouse-flush", flusher_.signal(), [this] { return flusher_.Step(); });
  sync_worker_.emplace("dormouse-sync", acknowledger_.signal(), [this] {
    const absl::Duration sleep = acknowledger_.Step();
    ReleaseEvents();
    return sleep;
  });
  call_worker_.emplace("dormouse-calls", backlog_.signal(), [this] { return runner_.Step(); });
  query_worker_.emplace("dormouse-query", clerk_->signal(Clerk::kQueries), [this] {
    clerk_->Run(Clerk::kQueries);
    return absl::InfiniteDuration();
  });
  purge_worker_.emplace("dormouse-purge", clerk_->signal(Clerk::kLongJobs), [this] {
    clerk_->Run(Clerk::kLongJobs);
    return chores_->RetentionStep();
  });
  chore_worker_.emplace("dormouse-chores", chore_signal_, [this] { return chores_->Step(); });
}

bool Core::Submit(Command&& command, Completion& completion, Caller caller) {
  if (absl::Status status = rules::Validate(command, settings_); !status.ok()) {
    completion.Complete(std::move(status), {});
    return false;
  }
  if (Clerk::Serves(command)) {
    clerk_->Submit(std::move(command), completion, caller);
    return false;
  }
  Completion& sampled = observers_.meter.Sample(command, completion);
  return executor_.Submit(std::move(command), sampled, caller);
}

void Core::EndWaits() {
  const std::lock_guard lock(mutex_);
  waiters_.WakeImpatient();
}

void Core::Interrupt(const absl::Status& why) {
  health_.closing().Set(why);
  data_.database->set_patient(false);
}

absl::Status Core::Close() {
  {
    const std::lock_guard watching(clock_watch_->mutex);
    clock_watch_->chores = nullptr;
  }
  // Each is stopped before those that it relies on.
  chore_worker_.reset();
  purge_worker_.reset();
  query_worker_.reset();
  clerk_->Drain();
  call_worker_.reset();
  runner_.Drain();
  flush_worker_.reset();
  room_worker_.reset();
  sync_worker_.reset();
  // After a failure the locks are lost, as in a crash, so that their instances run again.
  if (!health_.failed()) owners_.EndLocal(format::OwnerState::Closed);
  acknowledger_.Drain();
  ReleaseEvents();
  observers_.events.DropUnreleased();
  DM_RETURN_IF_ERROR(health_.failure());

  // All that was acknowledged is in the journal. The rest makes the next opening quick, and on a
  // full disk can be done without.
  const auto unless_full = [](const absl::Status& status) {
    return ErrorOf(status) == Error::kNoSpace ? absl::OkStatus() : status;
  };
  DM_RETURN_IF_ERROR(unless_full(flusher_.Flush()));
  return unless_full(data_.journal->Close());
}

}  // namespace dormouse::engine
