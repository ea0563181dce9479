#ifndef DORMOUSE_ENGINE_STORE_EXECUTOR_H_
#define DORMOUSE_ENGINE_STORE_EXECUTOR_H_

#include <cstdint>
#include <mutex>

#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "engine/store/acknowledger.h"
#include "engine/store/backlog.h"
#include "engine/store/committer.h"
#include "engine/store/decider.h"
#include "engine/store/owners.h"
#include "engine/store/waiters.h"

namespace dormouse::engine {

// Takes a call from submission to its answer: decide, fetch what was missed, commit, acknowledge.
// Thread-safe.
class Executor {
 public:
  struct Parts {
    std::mutex& mutex;  // Guards the image and all of these but the last.
    Data& data;
    Owners& owners;
    Decider& decider;
    Committer& committer;
    Backlog& backlog;
    Waiters& waiters;
    Acknowledger& acknowledger;
  };

  Executor(const Options& options, const Parts& parts);

  bool Submit(Command&& command, Completion& completion, Caller caller);

  // The step of the store's own thread: keeps time, sweeps, and runs the backlog.
  absl::Duration Step();

  // Answers every call, with `why` if it would have to wait.
  // REQUIRES: no Submit or Step is under way or follows.
  void Close(absl::Status why);

 private:
  // Whose thread a call is being run on.
  enum class Thread : uint8_t { kAsyncCaller, kBlockingCaller, kOurs };
  enum class Next : uint8_t {
    kAnswer,
    kRetry,
    kYield,  // Retry, after giving others a turn.
    kStall,  // Retry, after giving the disk time to catch up.
    kDefer,
    kGiveWay,  // Defer, behind the call that has been waiting for the lock that this one would
               // take.
    kParked,
  };
  struct Try {
    Outcome outcome;
    Committer::Result commit{Committer::Verdict::kRefused};
    cache::Stamp seen;
    InstanceId contested;
  };

  Next Run(Call& call, Thread thread, std::unique_lock<std::mutex>& lock, Try& last);
  Next TryOnce(Call& call, Thread thread, std::unique_lock<std::mutex>& lock, cache::Reader& reader,
               Try& attempt);
  Next Commit(Call& call, Thread thread, std::unique_lock<std::mutex>& lock, Try& attempt);
  bool RetryRelease(Call& call, const Outcome& outcome);
  bool Park(Call& call, Outcome& outcome);
  void Answer(Call& call, Thread thread, Try& last);
  Gate GateOf(const Try& last) const;
  Next RunFirstOfBacklog(std::unique_lock<std::mutex>& lock);
  absl::Duration TimeToSleep();

  const Parts parts_;
  const StoreSettings settings_;  // A copy, to validate against without the mutex.
  const journal::Stage durable_;
  const absl::Duration busy_timeout_;

  // Guarded by the mutex.
  format::Micros next_step_ = format::kNever;
  absl::Status closed_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_EXECUTOR_H_
