#ifndef DORMOUSE_ENGINE_STORE_CORE_H_
#define DORMOUSE_ENGINE_STORE_CORE_H_

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/backend.h"
#include "engine/io/file_system.h"
#include "engine/store/chores.h"
#include "engine/store/clerk.h"
#include "engine/store/executor.h"
#include "engine/store/runner.h"

namespace dormouse::engine {

// The parts of an open store and their threads. It only wires them; none points back at it. After
// a failure it is thrown away, and another is opened.
class Core {
 public:
  // `observers.failure` is raised once failed() holds.
  static absl::StatusOr<std::unique_ptr<Core>> Open(const std::shared_ptr<io::FileSystem>& files,
                                                    const std::string& path, const Options& options,
                                                    Observers& observers);

  bool Submit(Command&& command, Completion& completion, Caller caller);
  void EndWaits();
  bool failed() const { return health_.failed(); }

  // From now on, calls that would wait or work for long are told `why` instead.
  void Interrupt(const absl::Status& why);
  // Must come after Interrupt and before destruction. REQUIRES: no Submit is under way or follows.
  absl::Status Close();

 private:
  // Lets a clock that outlives us tell us of its jumps.
  struct ClockWatch {
    std::mutex mutex;
    Chores* chores = nullptr;
  };

  Core(const Options& options, Data data, std::unique_ptr<DiskSpace> disk, Observers& observers);
  absl::Status Start(const std::shared_ptr<io::FileSystem>& files, const std::string& path);
  void StartWorkers();
  void ReleaseEvents() { observers_.events.Release(data_.journal->reached(executor_.durable())); }

  const Options options_;
  const Budget budget_;
  Observers& observers_;
  Health health_;
  const std::unique_ptr<DiskSpace> disk_;
  std::mutex mutex_;
  Data data_;
  Flusher flusher_;
  Committer committer_;
  Backlog backlog_;
  Leases leases_;
  Waiters waiters_;
  Owners owners_;
  Decider decider_;
  Acknowledger acknowledger_;
  const Executor::Parts parts_;
  Executor executor_;
  Runner runner_;

  // These need the settings, which the first commit may change.
  StoreSettings settings_;
  std::optional<Chores> chores_;
  std::optional<Clerk> clerk_;

  std::shared_ptr<ClockWatch> clock_watch_ = std::make_shared<ClockWatch>();
  std::shared_ptr<std::function<void()>> on_jump_;
  Signal chore_signal_;
  std::optional<Worker> room_worker_;
  std::optional<Worker> flush_worker_;
  std::optional<Worker> sync_worker_;
  std::optional<Worker> call_worker_;
  std::optional<Worker> query_worker_;
  std::optional<Worker> purge_worker_;
  std::optional<Worker> chore_worker_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_CORE_H_
