#include "engine/store/executor.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <thread>
#include <utility>
#include <variant>

#include "absl/time/clock.h"
#include "dormouse/errors.h"
#include "engine/rules/validate.h"

namespace dormouse::engine {
namespace {

using journal::Stage;
using rules::Effect;
using Verdict = Committer::Verdict;

constexpr absl::Duration kStallTime = absl::Microseconds(500);
// From this pressure on, a blocking save sleeps for longer and longer, so that it seldom stalls.
constexpr double kSlowdownPressure = 0.8;
// Within this, a step of the wall clock is noticed.
constexpr absl::Duration kLongestSleep = absl::Milliseconds(500);
constexpr int kCallsPerStep = 64;

// Who would wait, for what and for how long, if a command cannot be satisfied now.
struct Patience {
  OwnerId owner{};
  const LoadOptions* for_lock = nullptr;
  absl::Duration for_work{};
};

Patience PatienceOf(const Command& command) {
  return std::visit(
      []<class Kind>(const Kind& given) -> Patience {
        if constexpr (requires { given.options.locked_action; }) {
          return {.owner = given.owner, .for_lock = &given.options};
        } else if constexpr (requires { given.options.wait; }) {
          return {.owner = given.owner, .for_work = given.options.wait};
        } else if constexpr (requires { given.wait; }) {
          return {.owner = given.owner, .for_work = given.wait};
        } else {
          return {};
        }
      },
      command);
}

// Starts `deadline` on the first call. Returns whether it is still ahead.
bool HasTimeLeft(std::optional<absl::Duration>& deadline, absl::Duration timeout) {
  const absl::Duration now = RealNow();
  if (!deadline) deadline = now + timeout;
  return now < *deadline;
}

void Pause(std::unique_lock<std::mutex>& lock, absl::Duration time) {
  lock.unlock();
  time > absl::ZeroDuration() ? absl::SleepFor(time) : std::this_thread::yield();
  lock.lock();
}

}  // namespace

Executor::Executor(const Options& options, const Parts& parts)
    : parts_(parts),
      settings_(parts.data.image->catalog().settings()),
      durable_(options.durability == Durability::kPower ? Stage::kSynced : Stage::kWritten),
      busy_timeout_(options.busy_timeout) {}

bool Executor::Submit(Command&& command, Completion& completion, Caller caller) {
  if (absl::Status status = rules::Validate(command, settings_); !status.ok()) {
    completion.Complete(std::move(status), {});
    return false;
  }
  const Thread thread = caller == Caller::kAsync ? Thread::kAsyncCaller : Thread::kBlockingCaller;
  Call call{.command = &command, .completion = &completion, .caller = caller};
  Try last;
  std::unique_lock lock(parts_.mutex);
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
  cache::Reader reader(image);
  Next next = TryOnce(call, thread, lock, reader, last);
  while (next == Next::kRetry) next = TryOnce(call, thread, lock, reader, last = {});
  reader.Unpin();
  image.Evict();
  if (image.schedule().TakeSoonestAdded() < next_step_ && parts_.waiters.any_await_work()) {
    parts_.waiters.Replan();
  }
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
    return RetryRelease(call, outcome) ? Next::kParked : Next::kAnswer;
  }
  attempt.seen = reader.seen();

  if (outcome.status.ok() && !outcome.decision.change.empty()) {
    if (const Next next = Commit(call, thread, lock, attempt); next != Next::kAnswer) return next;
  } else if (!outcome.preliminary && call.command != nullptr && Park(call, outcome)) {
    return Next::kParked;
  }
  if (!outcome.status.ok() || call.command == nullptr) return Next::kAnswer;
  if (outcome.preliminary) {
    ++call.steps;
    return Next::kYield;
  }
  parts_.owners.NoteAccepted(*call.command, outcome.next_number, now);
  return Next::kAnswer;
}

Executor::Next Executor::Commit(Call& call, Thread thread, std::unique_lock<std::mutex>& lock,
                                Try& attempt) {
  Outcome& outcome = attempt.outcome;
  format::Change& change = outcome.decision.change;
  for (const format::InstanceEdit& edit : change.instances) {
    if (!edit.hold || edit.hold->owner() == 0) continue;
    if (thread != Thread::kOurs && parts_.backlog.Concerns(edit.id)) return Next::kDefer;
    if (parts_.waiters.AnyAhead(edit.id, call)) {
      attempt.contested = edit.id;
      return Next::kGiveWay;
    }
  }
  attempt.commit = parts_.committer.Commit(change, outcome.decision.effect, outcome.next_number);
  outcome.status = attempt.commit.refusal;
  switch (attempt.commit.verdict) {
    case Verdict::kCommitted:
      for (const format::InstanceEdit& edit : change.instances) {
        const bool unlocks = edit.erase || (edit.hold && edit.hold->owner() == 0);
        if (unlocks || edit.parts[format::kKeys]) parts_.waiters.WakeFirstFor(edit.id);
      }
      break;
    case Verdict::kNoRoom:
      if (thread == Thread::kAsyncCaller) return Next::kDefer;
      lock.unlock();
      outcome.status = parts_.committer.MakeRoom(attempt.commit.size);
      lock.lock();
      if (outcome.status.ok()) return Next::kRetry;
      break;
    case Verdict::kOverloaded:
      if (call.caller == Caller::kBlocking && ErrorOf(outcome.status) == Error::kBusy &&
          HasTimeLeft(call.busy_after, busy_timeout_)) {
        return Next::kStall;
      }
      break;
    case Verdict::kRefused:
      break;
  }
  if (!outcome.status.ok()) attempt.seen = {};  // This refusal rests on no record.
  return Next::kAnswer;
}

// A lock's destructor cannot hear that its release failed, and the lock would stay.
bool Executor::RetryRelease(Call& call, const Outcome& outcome) {
  const auto* release = std::get_if<command::Release>(call.command);
  if (release == nullptr || call.caller != Caller::kAsync || !closed_.ok() ||
      ErrorOf(outcome.status) != Error::kIoError || !HasTimeLeft(call.give_up, busy_timeout_)) {
    return false;
  }
  const OwnerId owner = release->lock.owner;
  parts_.waiters.AwaitLock(std::move(call), owner, LockedAction::kBasic);
  return true;
}

bool Executor::Park(Call& call, Outcome& outcome) {
  const Patience patience = PatienceOf(*call.command);
  LockedAction action = LockedAction::kNone;
  absl::Duration timeout = absl::ZeroDuration();
  if (patience.for_lock != nullptr && ErrorOf(outcome.status) == Error::kLocked) {
    action = patience.for_lock->locked_action.value_or(
        parts_.owners.leases().OptionsOf(patience.owner).locks.locked_action);
    if (action != LockedAction::kNone) timeout = patience.for_lock->timeout;
  } else if (outcome.status.ok() && !outcome.runnable) {
    timeout = patience.for_work;
  }
  if (timeout <= absl::ZeroDuration() || !HasTimeLeft(call.give_up, timeout)) return false;
  if (!closed_.ok()) {
    outcome.status = closed_;
    return false;
  }
  call.steps = 0;
  call.busy_after.reset();
  if (action == LockedAction::kNone) {
    parts_.waiters.AwaitWork(std::move(call), patience.owner);
  } else {
    parts_.waiters.AwaitLock(std::move(call), patience.owner, action);
  }
  return true;
}

Gate Executor::GateOf(const Try& last) const {
  const cache::Stamp seen = last.seen;
  if (!last.outcome.status.ok()) {
    // Any crash would take the lock away, whether or not it had reached the disk.
    return {ErrorOf(last.outcome.status) == Error::kLocked ? seen.saved : seen.changed, durable_};
  }
  const format::Position own = last.commit.position;
  switch (last.outcome.decision.effect) {
    case Effect::kRead:
      return {seen.changed, durable_};
    case Effect::kRelease:
      return {};
    case Effect::kLock:
    case Effect::kCreate:
      return {seen.saved, durable_};
    case Effect::kClaim:
      if (parts_.data.journal->reached(durable_) >= seen.saved) return {own, Stage::kWritten};
      return {std::max(own, seen.saved), durable_};
    case Effect::kTidy:
    case Effect::kSave:
      break;
  }
  return {own, durable_};
}

void Executor::Answer(Call& call, Thread thread, Try& last) {
  const Gate gate = GateOf(last);
  Reply reply;
  if (last.outcome.status.ok()) BuildReply(*call.command, last.outcome, reply);
  const bool blocks = thread == Thread::kBlockingCaller;
  if (blocks && last.commit.pressure > kSlowdownPressure && last.outcome.status.ok() &&
      last.outcome.decision.effect == Effect::kSave) {
    absl::SleepFor(kStallTime * (last.commit.pressure - kSlowdownPressure) /
                   (1 - kSlowdownPressure));
  }
  // Handing a claim to the kernel takes less time than handing it to another thread.
  const bool may_wait = blocks || (thread == Thread::kOurs && gate.stage == Stage::kWritten);
  parts_.acknowledger.Answer(*call.completion, std::move(last.outcome.status), std::move(reply),
                             gate, may_wait);
}

Executor::Next Executor::RunFirstOfBacklog(std::unique_lock<std::mutex>& lock) {
  auto [call, weight] = parts_.backlog.Pop();
  const bool has_waited = call.ticket != 0;
  Try last;
  const Next next = Run(call, Thread::kOurs, lock, last);
  // NOLINTBEGIN(bugprone-use-after-move): Run moves from the call only when it parks it.
  if (next == Next::kStall || next == Next::kGiveWay) parts_.backlog.PushFront(std::move(call));
  if (next == Next::kGiveWay) parts_.waiters.WakeFirstFor(last.contested);
  if (next == Next::kYield) parts_.backlog.PushBack(std::move(call));
  // If it was woken for a lock and has not taken it, that turn passes to the next in the queue.
  const bool took_it =
      next == Next::kAnswer && last.outcome.status.ok() && call.subject == weight.subject;
  const bool still_in_line = next == Next::kStall || next == Next::kGiveWay ||
                             (next == Next::kParked && call.subject == weight.subject);
  if (has_waited && !took_it && !still_in_line) parts_.waiters.WakeFirstFor(weight.subject);
  parts_.backlog.Done(weight);
  lock.unlock();
  if (next == Next::kAnswer) Answer(call, Thread::kOurs, last);
  // NOLINTEND(bugprone-use-after-move)
  lock.lock();
  return next;
}

absl::Duration Executor::Step() {
  cache::Image& image = *parts_.data.image;
  std::unique_lock lock(parts_.mutex);
  next_step_ = std::numeric_limits<format::Micros>::min();  // Nobody need wake us: we are awake.
  // How soon to sweep again.
  absl::Duration sweep_after = absl::InfiniteDuration();
  if (!image.catalog().ended_owners().empty()) {
    Call sweep;
    Try last;
    Run(sweep, Thread::kOurs, lock, last);
    if (!last.outcome.status.ok()) sweep_after = absl::Milliseconds(50);
    if (last.commit.verdict == Verdict::kCommitted) sweep_after = absl::ZeroDuration();
  }
  parts_.waiters.WakeAlarms(RealNow());
  for (int i = 0; i < kCallsPerStep && !parts_.backlog.empty(); ++i) {
    if (RunFirstOfBacklog(lock) != Next::kStall) continue;
    Pause(lock, kStallTime);
    break;
  }
  const absl::Duration sleep = std::min(TimeToSleep(), sweep_after);
  if (sleep <= absl::ZeroDuration()) Pause(lock, sleep);  // The mutex is not fair by itself.
  return sleep;
}

// Wakes the claims for which there is work, and plans the next step.
absl::Duration Executor::TimeToSleep() {
  cache::Image& image = *parts_.data.image;
  const Moment now = parts_.owners.Now();
  const bool caught_up = image.Advance(now.wall);
  format::Micros next = now.wall + absl::ToInt64Microseconds(kLongestSleep);
  if (parts_.waiters.any_await_work()) next = std::min(next, image.schedule().NextTimer());
  parts_.waiters.WakeForWork([&](OwnerId owner) {
    const format::Micros due = parts_.decider.NextDue(owner);
    next = std::min(next, std::max(due, now.wall));
    return due <= now.wall;
  });
  if (!caught_up || !parts_.backlog.empty()) return absl::ZeroDuration();
  next_step_ = next;
  return std::min({absl::Microseconds(next - now.wall), parts_.waiters.next_alarm() - RealNow(),
                   parts_.owners.leases().next_end() - now.monotonic});
}

void Executor::Close(absl::Status why) {
  std::unique_lock lock(parts_.mutex);
  closed_ = std::move(why);
  // Each is decided once more, and told why if it would wait.
  parts_.waiters.WakeAlarms(absl::InfiniteDuration());
  while (!parts_.backlog.empty()) {
    if (RunFirstOfBacklog(lock) == Next::kStall) Pause(lock, kStallTime);
  }
}

}  // namespace dormouse::engine
