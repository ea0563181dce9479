#ifndef DORMOUSE_ENGINE_STORE_CLERK_H_
#define DORMOUSE_ENGINE_STORE_CLERK_H_

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "engine/io/file_system.h"
#include "engine/store/chores.h"

namespace dormouse::engine {

// Serves the commands that read a snapshot or may take long: a blocking one on its caller's thread,
// and the others from two queues, so that a purge or a backup holds up no query. Thread-safe.
class Clerk {
 public:
  enum Queue : uint8_t { kQueries, kLongJobs };
  struct Files {
    std::shared_ptr<io::FileSystem> store;
    std::string path;
    std::shared_ptr<io::FileSystem> backups;
  };

  Clerk(const Executor::Parts& parts, Executor& executor, Flusher& flusher, Chores& chores,
        Health& health, Files files)
      : parts_(parts),
        executor_(executor),
        flusher_(flusher),
        chores_(chores),
        health_(health),
        files_(std::move(files)) {}

  static bool Serves(const Command& command);
  // As Backend::Submit, for a command that has been validated.
  void Submit(Command&& command, Completion& completion, Caller caller);

  // Runs all that is in one queue. For one thread each.
  Signal& signal(Queue queue) { return queues_[queue].signal; }
  void Run(Queue queue);
  // Answers every call, and drops the snapshots. REQUIRES: the store is closing, and no Submit or
  // Run is under way or follows.
  void Drain();

 private:
  using Snapshot = std::shared_ptr<const admin::Snapshot>;
  struct Job {
    Command command;
    Completion* completion;
    Snapshot snapshot;  // The one that it names, which may be dropped before the job runs.
  };
  struct Jobs {
    std::deque<Job> jobs;
    Signal signal;
  };

  void Finish(Job job);
  absl::StatusOr<Reply> Serve(Job& job);
  absl::StatusOr<Reply> GatherStats();
  absl::StatusOr<BackupInfo> BackUp(const command::Backup& command);

  const Executor::Parts parts_;
  Executor& executor_;
  Flusher& flusher_;
  Chores& chores_;
  Health& health_;
  const Files files_;

  std::mutex mutex_;
  std::array<Jobs, 2> queues_;
  absl::flat_hash_map<SnapshotId, Snapshot> snapshots_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_CLERK_H_
