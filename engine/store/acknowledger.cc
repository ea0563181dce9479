#include "engine/store/acknowledger.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "dormouse/errors.h"

namespace dormouse::engine {
namespace {

using journal::Stage;

// Half of the 100 ms within which a change that nobody waits for is promised to be durable.
constexpr absl::Duration kSyncPeriod = absl::Milliseconds(50);

}  // namespace

absl::Status Acknowledger::Await(Gate gate) {
  absl::Status status = journal_.Await(gate.position, gate.stage);
  // Only releases are then left unwritten, and reads must go on. A crash would end those locks too,
  // or leave them to a remote owner's Rejoin or lapse. No grant can follow them until there is
  // room.
  if (ErrorOf(status) == Error::kNoSpace) return absl::OkStatus();
  health_.Report(status);
  return status;
}

void Acknowledger::Answer(Completion& completion, absl::Status status, Reply&& reply, Gate gate,
                          bool may_wait) {
  if (may_wait || Reached(gate)) {
    if (absl::Status failure = Await(gate); !failure.ok()) {
      return completion.Complete(std::move(failure), {});
    }
    return completion.Complete(std::move(status), std::move(reply));
  }
  Held held{gate, &completion, std::move(status), nullptr};
  if (!std::holds_alternative<std::monostate>(reply)) {
    held.reply = std::make_unique<Reply>(std::move(reply));
  }
  std::unique_lock lock(mutex_);
  arrived_.push_back(std::move(held));
  const bool first = arrived_.size() == 1;
  lock.unlock();
  if (first) signal_.Raise();
}

absl::Duration Acknowledger::Step() {
  GiveHeld();
  const absl::Duration now = RealNow();
  if (now >= next_sync_) {
    next_sync_ = now + kSyncPeriod;
    Await({journal_.appended(), Stage::kSynced}).IgnoreError();
  }
  return next_sync_ - now;
}

void Acknowledger::Drain() {
  GiveHeld();
  Await({journal_.appended(), Stage::kSynced}).IgnoreError();
}

void Acknowledger::GiveHeld() {
  {
    const std::lock_guard lock(mutex_);
    held_.swap(arrived_);
  }
  // The last sync may have covered some that came during it.
  Give([this](Gate gate) { return Reached(gate); }, absl::OkStatus());
  for (const Stage stage : {Stage::kWritten, Stage::kSynced}) {
    Gate latest{0, stage};
    for (const Held& held : held_) {
      if (held.gate.stage == stage) latest.position = std::max(latest.position, held.gate.position);
    }
    if (latest.position > 0)
      Give([stage](Gate gate) { return gate.stage == stage; }, Await(latest));
  }
}

void Acknowledger::Give(absl::FunctionRef<bool(Gate)> which, const absl::Status& failure) {
  std::erase_if(held_, [&](Held& held) {
    if (!which(held.gate)) return false;
    if (failure.ok() || Reached(held.gate)) {
      Reply empty;
      held.completion->Complete(std::move(held.status),
                                std::move(held.reply ? *held.reply : empty));
    } else {
      held.completion->Complete(failure, {});
    }
    return true;
  });
}

}  // namespace dormouse::engine
