#include "engine/store/executor.h"

#include <algorithm>
#include <future>
#include <utility>
#include <variant>

#include "absl/time/clock.h"
#include "dormouse/errors.h"

namespace dormouse::engine {
namespace {

using journal::Stage;
using rules::Effect;
using Verdict = Committer::Verdict;

// From this pressure on, a blocking save sleeps for longer and longer, so that it seldom stalls.
constexpr double kSlowdownPressure = 0.8;

// The mutex is held for a microsecond or two, and sleeping on it takes fifty.
std::unique_lock<std::mutex> SpinThenLock(std::mutex& mutex) {
  for (int tries = 0; tries < 200; ++tries) {
    if (mutex.try_lock()) return {mutex, std::adopt_lock};
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return std::unique_lock(mutex);
}

class Promise final : public Completion {
 public:
  void Complete(absl::Status status, Reply&& reply) override {
    std::promise(std::move(promise_))
        .set_value(status.ok() ? absl::StatusOr<Reply>(std::move(reply)) : std::move(status));
  }
  absl::StatusOr<Reply> Wait() { return future_.get(); }

 private:
  std::promise<absl::StatusOr<Reply>> promise_;
  std::future<absl::StatusOr<Reply>> future_ = promise_.get_future();
};

}  // namespace

Executor::Executor(const Options& options, const Parts& parts)
    : parts_(parts),
      durable_(options.durability == Durability::kPower ? Stage::kSynced : Stage::kWritten),
      busy_timeout_(options.busy_timeout) {}

bool Executor::Submit(Command&& command, Completion& completion, Caller caller) {
  return Start({.command = &command, .completion = &completion, .caller = caller});
}

absl::StatusOr<Reply> Executor::Execute(Command command) {
  Promise promise;
  Submit(std::move(command), promise, Caller::kBlocking);
  return promise.Wait();
}

absl::Status Executor::Execute(Rule rule) {
  Promise promise;
  Start({.rule = &rule, .completion = &promise, .caller = Caller::kBlocking});
  return promise.Wait().status();
}

bool Executor::Start(Call call) {
  const Thread thread =
      call.caller == Caller::kBlocking ? Thread::kBlockingCaller : Thread::kAsyncCaller;
  Try last;
  std::unique_lock lock = SpinThenLock(parts_.mutex);
  Next next = Run(call, thread, lock, last);
  while (thread == Thread::kBlockingCaller && (next == Next::kYield || next == Next::kStall)) {
    Pause(lock, next == Next::kStall ? kStallTime : absl::ZeroDuration());
    next = Run(call, thread, lock, last = {});
  }
  if (next == Next::kParked) return false;
  if (next == Next::kGiveWay) parts_.waiters.WakeFirstFor(last.contested);
  if (next != Next::kAnswer) {
    if (!parts_.backlog.Refuses(call)) {
      parts_.backlog.PushBack(std::move(call));
      return false;
    }
    last = {};
    last.outcome.status = MakeError(Error::kBusy, "too many calls are waiting for the disk");
  }
  lock.unlock();
  const bool accepted = last.outcome.status.ok();
  Answer(call, thread, last);
  return accepted;
}

Executor::Next Executor::Run(Call& call, Thread thread, std::unique_lock<std::mutex>& lock,
                             Try& last) {
  cache::Image& image = *parts_.data.image;
  Next next = Next::kRetry;
  {
    cache::Reader reader(image);
    while ((next = TryOnce(call, thread, lock, reader, last)) == Next::kRetry) last = {};
  }
  image.Evict();
  parts_.waiters.NoteDue(image.schedule().TakeSoonestAdded());
  return next;
}

Executor::Next Executor::TryOnce(Call& call, Thread thread, std::unique_lock<std::mutex>& lock,
                                 cache::Reader& reader, Try& attempt) {
  Outcome& outcome = attempt.outcome;
  const Moment now = parts_.owners.Now();
  outcome.next_number = parts_.committer.next_number();
  parts_.decider.Decide(call, now.wall, reader, outcome);
  call.subject = outcome.decision.subject;
  if (thread != Thread::kOurs && parts_.backlog.Holds(call)) return Next::kDefer;

  if (reader.missed()) {
    const auto reach =
        thread == Thread::kAsyncCaller ? storage::Reach::kMemory : storage::Reach::kDisk;
    const absl::StatusOr<bool> fetched = reader.Fetch(lock, *parts_.data.database, reach);
    if (fetched.ok()) return *fetched ? Next::kRetry : Next::kDefer;
    outcome.status = fetched.status();
  } else {
    // A crash would undo the end of a remote owner, which leaves no stamp on its instances.
    const format::Position remote_end = parts_.committer.last_remote_end();
    attempt.seen = {std::max(reader.seen().changed, remote_end),
                    std::max(reader.seen().saved, remote_end)};
    if (!outcome.change.empty()) {
      if (const Next next = Commit(call, thread, lock, attempt); next != Next::kAnswer) return next;
    }
  }
  if (outcome.status.ok() && outcome.preliminary) {
    ++call.steps;
    return Next::kYield;
  }
  if (parts_.waiters.Park(call, outcome.status, outcome.decision.nothing_yet)) return Next::kParked;
  if (outcome.status.ok() && call.command != nullptr)
    parts_.owners.NoteAccepted(*call.command, outcome.decision, now);
  return Next::kAnswer;
}

Executor::Next Executor::Commit(Call& call, Thread thread, std::unique_lock<std::mutex>& lock,
                                Try& attempt) {
  Outcome& outcome = attempt.outcome;
  for (const rules::Sighting& granted : outcome.decision.sightings) {
    if (thread != Thread::kOurs && parts_.backlog.Concerns(granted.id)) return Next::kDefer;
    if (parts_.waiters.AnyAhead(granted.id, call)) {
      attempt.contested = granted.id;
      return Next::kGiveWay;
    }
  }
  attempt.commit = parts_.committer.Commit(outcome.change, outcome.decision.effect,
                                           outcome.next_number, call.caller == Caller::kRemote);
  outcome.status = attempt.commit.refusal;
  const bool only_reads =
      outcome.preliminary && !std::holds_alternative<command::Claim>(*call.command);
  switch (attempt.commit.verdict) {
    case Verdict::kCommitted:
      if (outcome.decision.effect != Effect::kRelease) backlog_busy_after_.reset();
      NoteCommitted(attempt);
      return Next::kAnswer;
    case Verdict::kNoRoom:
      if (thread == Thread::kAsyncCaller) return Next::kDefer;
      lock.unlock();
      outcome.status = parts_.committer.MakeRoom(attempt.commit.size);
      lock.lock();
      if (outcome.status.ok()) return Next::kRetry;
      break;
    case Verdict::kOverloaded:
      // Those in the backlog share one deadline, or each would hold the rest up in turn.
      if (!only_reads && call.caller == Caller::kBlocking &&
          ErrorOf(outcome.status) == Error::kBusy &&
          HasTimeLeft(thread == Thread::kOurs ? backlog_busy_after_ : call.busy_after,
                      busy_timeout_)) {
        return Next::kStall;
      }
      break;
    case Verdict::kRefused:
      break;
  }
  if (only_reads) {
    call.may_sweep = false;  // It must work when nothing can be written.
    return Next::kRetry;
  }
  attempt.seen = {};  // This refusal rests on no record.
  return Next::kAnswer;
}

void Executor::NoteCommitted(Try& attempt) {
  for (const format::InstanceEdit& edit : attempt.outcome.change.instances) {
    // A load that waits may now get the lock, or else a refusal.
    const bool unlocks = edit.erase || (edit.hold && edit.hold->owner() == 0);
    if (unlocks || edit.parts.has(format::kKeys) || edit.parts.has(format::kNotes))
      parts_.waiters.WakeFirstFor(edit.id);
    if (unlocks || edit.parts.has(format::kInbox) || edit.parts.has(format::kNotes))
      parts_.waiters.WakeForNews(edit.id);
  }
  if (!attempt.outcome.events.empty())
    parts_.observers.events.Add(std::move(attempt.outcome.events), attempt.commit.position);
}

Gate Executor::GateOf(const Call& call, const Try& last) const {
  const cache::Stamp seen = last.seen;
  // Whatever the durability: the caller outlives a power cut, and would build on what that took.
  if (call.caller == Caller::kRemote)
    return {std::max(last.commit.position, seen.changed), Stage::kSynced};
  if (!last.outcome.status.ok()) {
    // Any crash would take the lock away, whether or not it had reached the disk.
    return {ErrorOf(last.outcome.status) == Error::kLocked ? seen.saved : seen.changed, durable_};
  }
  const format::Position own = last.commit.position;
  switch (last.outcome.decision.effect) {
    case Effect::kRelease:
      return {};
    case Effect::kLock:
    case Effect::kCreate:
      return {seen.saved, durable_};
    case Effect::kClaim:
      if (parts_.data.journal->reached(durable_) >= seen.saved) return {own, Stage::kWritten};
      return {std::max(own, seen.saved), durable_};
    case Effect::kRead:
    case Effect::kTidy:
    case Effect::kSave:
      break;
  }
  return {std::max(own, seen.changed), durable_};
}

void Executor::Answer(Call& call, Thread thread, Try& last) {
  const Gate gate = GateOf(call, last);
  const bool blocks = thread == Thread::kBlockingCaller;
  rules::Decision& decision = last.outcome.decision;
  Reply reply;
  if (!last.outcome.status.ok()) {
    if (ErrorOf(last.outcome.status) == Error::kBusy) ++parts_.observers.meter.busy_answers;
  } else if (call.command != nullptr) {
    if (decision.effect == Effect::kClaim && !decision.nothing_yet)
      parts_.observers.meter.NoteClaimed(decision.sightings);
    BuildReply(*call.command, decision, reply);
    if (blocks && decision.effect == Effect::kSave && last.commit.pressure > kSlowdownPressure) {
      absl::SleepFor(kStallTime * (last.commit.pressure - kSlowdownPressure) /
                     (1 - kSlowdownPressure));
    }
  }
  // Handing a claim to the kernel takes less time than handing it to another thread.
  const bool may_wait = blocks || (thread == Thread::kOurs && gate.stage == Stage::kWritten);
  parts_.acknowledger.Answer(*call.completion, std::move(last.outcome.status), std::move(reply),
                             gate, may_wait);
}

}  // namespace dormouse::engine
