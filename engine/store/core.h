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
#include "engine/store/executor.h"

namespace dormouse::engine {

// The parts of an open store and their threads. It only wires them; none points back at it. After
// a failure it is thrown away, and another is opened.
class Core {
 public:
  // `on_failure` is raised once failed() holds.
  static absl::StatusOr<std::unique_ptr<Core>> Open(const std::shared_ptr<io::FileSystem>& files,
                                                    const std::string& path, const Options& options,
                                                    Signal& on_failure);

  bool Submit(Command&& command, Completion& completion, Caller caller) {
    return executor_->Submit(std::move(command), completion, caller);
  }
  bool failed() const { return health_.failed(); }

  // Must come before destruction. Waiting calls are told `why`.
  // REQUIRES: no Submit is under way or follows.
  absl::Status Close(absl::Status why);

 private:
  // Lets a clock that outlives us tell us of its jumps.
  struct ClockWatch {
    std::mutex mutex;
    Core* core = nullptr;
  };

  Core(const Options& options, Data data, std::unique_ptr<DiskSpace> disk, Signal& on_failure);
  absl::Status Start();
  void WatchClock();

  const Options options_;
  const Budget budget_;
  Health health_;
  const std::unique_ptr<DiskSpace> disk_;
  std::mutex mutex_;
  Data data_;
  Flusher flusher_;
  Committer committer_;
  Backlog backlog_;
  Waiters waiters_;
  Owners owners_;
  Decider decider_;
  Acknowledger acknowledger_;
  std::optional<Executor> executor_;
  std::shared_ptr<ClockWatch> clock_watch_ = std::make_shared<ClockWatch>();
  std::shared_ptr<std::function<void()>> on_jump_;

  std::optional<Worker> room_worker_;
  std::optional<Worker> flush_worker_;
  std::optional<Worker> sync_worker_;
  std::optional<Worker> call_worker_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_CORE_H_
