#include "api/remote/conversation.h"

#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "dormouse/errors.h"

namespace dormouse::remote {

class Conversation::Job final : public Completion {
 public:
  Job(std::shared_ptr<Conversation> conversation, uint64_t its_tag)
      : tag(its_tag), conversation_(std::move(conversation)) {}

  void Complete(absl::Status status, Reply&& reply) override {
    const std::unique_ptr<Job> self(this);
    conversation_->Answer(*this, std::move(status), reply);
    conversation_->Leave(is_long);
  }
  bool impatient() const override { return conversation_->impatient_; }

  const uint64_t tag;
  OwnerId locker{};
  bool waits = false;
  bool is_long = false;
  bool takes_snapshot = false;

 private:
  const std::shared_ptr<Conversation> conversation_;
};

void Conversation::Open() {
  {
    const std::lock_guard lock(mutex_);
    open_ = true;
  }
  if (framing_ == Framing::kMany && !draining_) {
    pipe_->Append(
        [&](std::string& message) { AppendGreeting(served_->options.max_request_bytes, message); });
  }
  Leave();
}

void Conversation::Drain() {
  {
    const std::lock_guard lock(mutex_);
    draining_ = impatient_ = true;
    ++under_way_;
  }
  Leave();
}

void Conversation::GiveWayTo(std::shared_ptr<Conversation> next) {
  {
    const std::lock_guard lock(mutex_);
    next_ = std::move(next);
  }
  pipe_->Cancel();
  Drain();
  EndWaits();
}

void Conversation::EndWaits() {
  impatient_ = true;
  if (waiting_ > 0) served_->backend->EndWaits();
}

void Conversation::Leave(bool is_long) {
  std::unique_lock lock(mutex_);
  long_ -= is_long ? 1 : 0;
  if (--under_way_ > long_ || !(draining_ || heard_all_)) return;
  if (under_way_ == 0) {
    pipe_->Finish(
        !fault_.ok() || !draining_
            ? fault_
            : absl::AbortedError("the server is stopping; calls with no answer had no effect"));
  }
  const std::shared_ptr<Conversation> next = draining_ ? std::move(next_) : nullptr;
  lock.unlock();
  if (next != nullptr) next->Open();
}

bool Conversation::OnMessage(std::string_view message) {
  {
    const std::lock_guard lock(mutex_);
    if (draining_) return true;
    if (!open_ || pipe_->unsent() > served_->options.max_unsent_bytes) return false;
    ++under_way_;
  }
  const absl::Status fault = ReadCalls(
      framing_, message, served_->options.max_request_bytes,
      [this](uint64_t tag, absl::Status status, Command&& command) {
        Take(tag, std::move(status), std::move(command));
      },
      [this] { EndWaits(); });
  if (!fault.ok()) {
    std::unique_lock lock(mutex_);
    fault_ = fault;
    lock.unlock();
    Drain();
    EndWaits();
  }
  Leave();
  return true;
}

void Conversation::OnLastMessage() {
  {
    const std::lock_guard lock(mutex_);
    heard_all_ = true;
    ++under_way_;
  }
  Leave();
}

void Conversation::OnEnd(const absl::Status& /*status*/) {
  std::unique_lock lock(mutex_);
  ended_ = true;
  const absl::flat_hash_set<SnapshotId> snapshots = std::exchange(snapshots_, {});
  lock.unlock();
  Drain();
  EndWaits();
  served_->snapshots -= snapshots.size();
  for (const SnapshotId snapshot : snapshots) Forget(command::DropSnapshot{snapshot});
}

void Conversation::Take(uint64_t tag, absl::Status status, Command&& command) {
  Job& job = *new Job(shared_from_this(), tag);
  job.is_long = IsAny<command::Purge, command::Backup>(command);
  {
    const std::lock_guard lock(mutex_);
    ++under_way_;
    long_ += job.is_long ? 1 : 0;
  }
  if (status.ok()) status = Admit(command, job);
  if (!status.ok()) return job.Complete(std::move(status), {});
  served_->backend->Submit(std::move(command), job, Caller::kRemote);
}

absl::Status Conversation::Admit(Command& command, Job& job) {
  const ServerOptions& options = served_->options;
  if (const OwnerId* locker = LockerOf(command)) job.locker = *locker;
  if (const absl::Duration* wait = WaitOf(command);
      wait != nullptr && *wait > absl::ZeroDuration()) {
    job.waits = true;
    ++waiting_;
    if (++served_->waiting_calls > options.max_waiting_calls) {
      return MakeError(Error::kBusy,
                       absl::StrFormat("%d calls are waiting, which is max_waiting_calls",
                                       options.max_waiting_calls));
    }
  } else if (auto* registered = std::get_if<command::Register>(&command)) {
    registered->remote = served_->owners_are_remote;
  } else if (IsAny<command::TakeSnapshot>(command)) {
    job.takes_snapshot = true;
    if (++served_->snapshots > options.max_snapshots) {
      return MakeError(
          Error::kTooLarge,
          absl::StrFormat("%d snapshots are open, which is max_snapshots", options.max_snapshots));
    }
  } else if (const auto* drop = std::get_if<command::DropSnapshot>(&command)) {
    const std::lock_guard lock(mutex_);
    served_->snapshots -= snapshots_.erase(drop->snapshot);
  } else if (const auto* backup = std::get_if<command::Backup>(&command)) {
    if (served_->on_tcp && backup->directory != options.backup_directory) {
      return MakeError(
          Error::kInvalid,
          "on TCP, a backup must go to the server's backup_directory, which is " +
              (options.backup_directory.empty() ? "not set" : options.backup_directory));
    }
  }
  return absl::OkStatus();
}

void Conversation::Answer(const Job& job, absl::Status status, const Reply& reply) {
  if (job.waits) {
    --waiting_;
    --served_->waiting_calls;
  }
  if (job.takes_snapshot) {
    std::unique_lock lock(mutex_);
    const bool kept =
        status.ok() && !ended_ && snapshots_.insert(std::get<SnapshotId>(reply)).second;
    lock.unlock();
    if (!kept) --served_->snapshots;
    if (!kept && status.ok()) Forget(command::DropSnapshot{std::get<SnapshotId>(reply)});
  }
  // The client takes the call to the next server.
  if (job.waits && draining_ && ErrorOf(status) == Error::kClosed) return;
  // A few bytes of calls can ask for gigabytes.
  if (pipe_->unsent() > served_->options.max_unsent_bytes &&
      IsAny<Instance, Grant, std::vector<Grant>, Listing, DeadLetterListing, Happenings>(reply)) {
    status =
        MakeError(Error::kBusy, "the answers that are yet to be read are past max_unsent_bytes");
    ForEachGrant(reply, [&](const Grant& grant) {
      Forget(command::Release{.lock = {job.locker, grant.id, grant.fence}, .unstarted = true});
    });
  }
  pipe_->Append(
      [&](std::string& message) { AppendAnswer(framing_, job.tag, status, reply, message); });
}

void Conversation::Forget(Command&& command) {
  struct Nobody final : Completion {
    void Complete(absl::Status /*status*/, Reply&& /*reply*/) override {}
  };
  static constinit Nobody nobody;
  served_->backend->Submit(std::move(command), nobody, Caller::kAsync);
}

}  // namespace dormouse::remote
