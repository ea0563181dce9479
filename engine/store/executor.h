#ifndef DORMOUSE_ENGINE_STORE_EXECUTOR_H_
#define DORMOUSE_ENGINE_STORE_EXECUTOR_H_

#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "engine/store/acknowledger.h"
#include "engine/store/backlog.h"
#include "engine/store/committer.h"
#include "engine/store/decider.h"
#include "engine/store/observers.h"
#include "engine/store/owners.h"
#include "engine/store/waiters.h"

namespace dormouse::engine {

// How long a call sleeps before it tries an overloaded store again.
inline constexpr absl::Duration kStallTime = absl::Microseconds(500);

// Takes a call from submission to its answer: decide, fetch what was missed, commit, acknowledge.
// Thread-safe.
class Executor {
 public:
  struct Parts {
    std::mutex& mutex;  // Guards the image and all of these but the last two.
    Data& data;
    Owners& owners;
    Decider& decider;
    Committer& committer;
    Backlog& backlog;
    Waiters& waiters;
    Acknowledger& acknowledger;
    Observers& observers;
  };

  // Whose thread a call is being run on.
  enum class Thread : uint8_t { kAsyncCaller, kBlockingCaller, kOurs };
  enum class Next : uint8_t {
    kAnswer,
    kRetry,
    kYield,    // Retry, after giving others a turn.
    kStall,    // Retry, after giving the disk time to catch up.
    kDefer,    // Retry, from the backlog.
    kGiveWay,  // The same, behind the call that has been waiting for the `contested` lock.
    kParked,
  };
  struct Try {
    Outcome outcome;
    Committer::Result commit{Committer::Verdict::kRefused};
    cache::Stamp seen;
    InstanceId contested;
  };

  Executor(const Options& options, const Parts& parts);

  // As Backend::Submit, for a command that has been validated.
  bool Submit(Command&& command, Completion& completion, Caller caller);
  // These block.
  absl::StatusOr<Reply> Execute(Command command);
  absl::Status Execute(Rule rule);

  // The two halves of the above, for the Runner. Run never returns kRetry, and moves from `call`
  // only to park it. Answer REQUIRES that the mutex is free.
  Next Run(Call& call, Thread thread, std::unique_lock<std::mutex>& lock, Try& last);
  void Answer(Call& call, Thread thread, Try& last);

  // What an acknowledged change has reached.
  journal::Stage durable() const { return durable_; }

 private:
  bool Start(Call call);
  Next TryOnce(Call& call, Thread thread, std::unique_lock<std::mutex>& lock, cache::Reader& reader,
               Try& attempt);
  Next Commit(Call& call, Thread thread, std::unique_lock<std::mutex>& lock, Try& attempt);
  void NoteCommitted(Try& attempt);
  Gate GateOf(const Call& call, const Try& last) const;

  const Parts parts_;
  const journal::Stage durable_;
  const absl::Duration busy_timeout_;
  std::optional<absl::Duration> backlog_busy_after_;  // Guarded by the mutex.
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_EXECUTOR_H_
