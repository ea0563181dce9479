#include "engine/store/clerk.h"

#include <type_traits>
#include <variant>
#include <vector>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/admin/backups.h"
#include "engine/storage/pin.h"
#include "engine/store/directory.h"

namespace dormouse::engine {
namespace {

template <class Kind, class... Kinds>
constexpr bool kIsOneOf = (std::is_same_v<Kind, Kinds> || ...);

SnapshotId SnapshotOf(const Command& command) {
  const auto snapshot_of = [](const auto& given) {
    if constexpr (requires { given.snapshot; }) return given.snapshot;
    return SnapshotId{};
  };
  return std::visit(snapshot_of, command);
}

template <class Value>
absl::StatusOr<Reply> ReplyOf(absl::StatusOr<Value> value) {
  if (!value.ok()) return value.status();
  return Reply(std::in_place_type<Value>, *std::move(value));
}

}  // namespace

bool Clerk::Serves(const Command& command) {
  const auto serves = []<class Kind>(const Kind& given) {
    if constexpr (std::is_same_v<Kind, command::Get>) return given.snapshot != SnapshotId{};
    return kIsOneOf<Kind, command::List, command::Count, command::DeadLetters,
                    command::TakeSnapshot, command::DropSnapshot, command::Purge, command::Stats,
                    command::Backup, command::Rejoin, command::Follow>;
  };
  return std::visit(serves, command);
}

void Clerk::Submit(Command&& command, Completion& completion, Caller caller) {
  if (const auto* follow = std::get_if<command::Follow>(&command))
    return parts_.observers.events.Follow(*follow, completion);
  Job job{std::move(command), &completion, nullptr};
  const bool is_long = std::holds_alternative<command::Purge>(job.command) ||
                       std::holds_alternative<command::Backup>(job.command);
  const Queue queue = is_long ? kLongJobs : kQueries;
  const bool drops = std::holds_alternative<command::DropSnapshot>(job.command);
  std::unique_lock lock(mutex_);
  absl::Status status;
  if (const SnapshotId id = SnapshotOf(job.command); id != SnapshotId{}) {
    const auto found = snapshots_.find(id);
    if (found == snapshots_.end()) {
      status =
          MakeError(Error::kInvalid, "the snapshot has been dropped, or was lost in a recovery");
    } else {
      job.snapshot = drops ? std::move(snapshots_.extract(found).mapped()) : found->second;
    }
  }
  constexpr size_t kMostJobs = 4096;
  if (caller != Caller::kBlocking && !drops && status.ok()) {
    if (queues_[queue].jobs.size() < kMostJobs) {
      queues_[queue].jobs.push_back(std::move(job));
      return queues_[queue].signal.Raise();
    }
    status = MakeError(Error::kBusy, "too many queries are waiting");
  }
  lock.unlock();
  if (drops || !status.ok()) return completion.Complete(std::move(status), {});
  Finish(std::move(job));
}

void Clerk::Run(Queue queue) {
  std::deque<Job>& jobs = queues_[queue].jobs;
  for (std::unique_lock lock(mutex_); !jobs.empty(); lock.lock()) {
    Job job = std::move(jobs.front());
    jobs.pop_front();
    lock.unlock();
    Finish(std::move(job));
  }
}

void Clerk::Drain() {
  Run(kQueries);
  Run(kLongJobs);
  snapshots_.clear();
}

void Clerk::Finish(Job job) {
  absl::StatusOr<Reply> reply =
      health_.closing().is_set() ? health_.closing().status() : Serve(job);
  job.completion->Complete(reply.status(), reply.ok() ? *std::move(reply) : Reply());
}

absl::StatusOr<Reply> Clerk::Serve(Job& job) {
  const Command& command = job.command;
  if (std::holds_alternative<command::Stats>(command)) return GatherStats();
  if (const auto* purge = std::get_if<command::Purge>(&command))
    return ReplyOf(chores_.Purge(purge->filter));
  if (const auto* backup = std::get_if<command::Backup>(&command)) return ReplyOf(BackUp(*backup));
  if (auto* rejoin = std::get_if<command::Rejoin>(&job.command)) {
    DM_RETURN_IF_ERROR(chores_.Rejoin(rejoin->owner, std::move(rejoin->held)));
    return Reply();
  }
  if (job.snapshot == nullptr) {
    // Only dead letters depend on this, and a store that cannot commit must still answer queries.
    if (!std::holds_alternative<command::List>(command) &&
        !std::holds_alternative<command::Count>(command))
      chores_.Expire().IgnoreError();
    DM_ASSIGN_OR_RETURN(job.snapshot, chores_.TakeSnapshot());
  }
  const admin::Snapshot& snapshot = *job.snapshot;
  if (const auto* get = std::get_if<command::Get>(&command)) return ReplyOf(snapshot.Get(get->id));
  if (const auto* list = std::get_if<command::List>(&command))
    return ReplyOf(snapshot.List(list->filter, list->paging));
  if (const auto* count = std::get_if<command::Count>(&command))
    return ReplyOf(snapshot.Count(count->filter));
  if (const auto* dead = std::get_if<command::DeadLetters>(&command))
    return ReplyOf(snapshot.DeadLetters(dead->paging));
  // Random, so that none is taken for one from before a recovery.
  const SnapshotId id{InstanceId::Random().low};
  const std::lock_guard lock(mutex_);
  snapshots_.emplace(id, std::move(job.snapshot));
  return Reply(id);
}

absl::StatusOr<BackupInfo> Clerk::BackUp(const command::Backup& command) {
  DM_ASSIGN_OR_RETURN(auto backups, admin::Backups::OpenToAdd(files_.backups, command.directory));
  DM_RETURN_IF_ERROR(flusher_.Flush());
  // A second opening of its files, since the first one's memory may hold half of a write-back.
  const auto pinned = std::make_shared<io::MemoryFileSystem>();
  const std::string directory = DatabasePath(files_.path);
  DM_RETURN_IF_ERROR(storage::PinDatabase(*files_.store, directory, *pinned));
  DM_ASSIGN_OR_RETURN(
      const auto database,
      storage::Database::Open(pinned, directory, /*cache_bytes=*/0, storage::Use::kRead));
  return backups.Add(*database, parts_.data.image->catalog().identity(), command.options,
                     [this] { return health_.closing().status(); });
}

absl::StatusOr<Reply> Clerk::GatherStats() {
  // Stats matter most when the store is stalled, and this would then wait.
  std::unique_lock lock(parts_.mutex);
  const bool stalled = flusher_.pressure() >= 1;
  lock.unlock();
  if (!stalled) chores_.Expire().IgnoreError();
  DM_ASSIGN_OR_RETURN(Reply reply, executor_.Execute(command::Stats{}));
  auto& stats = std::get<Stats>(reply);
  parts_.observers.meter.Report(stats);
  const DiskUse use = MeasureStore(*files_.store, files_.path);
  stats.journal_bytes = use.journal;
  stats.disk_bytes = use.all;
  lock.lock();
  flusher_.Report(stats);
  parts_.owners.Report(stats);
  return reply;
}

}  // namespace dormouse::engine
