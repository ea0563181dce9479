// The life of one instance in memory, from the grant of its lock to the end of it. Events go in and
// orders come out: there is no thread, clock or store here.
//
// Steps may run while a save is on its way to the disk, but the next save waits for its answer. So
// none can commit on top of one that was refused, and all the steps that ran meanwhile share one.

#ifndef DORMOUSE_API_HOST_MACHINE_H_
#define DORMOUSE_API_HOST_MACHINE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "api/host/agenda.h"
#include "api/host/batch.h"
#include "api/host/notes.h"
#include "api/host/step.h"

namespace dormouse::host {

// Each is noted with the event that answers it.
enum class Order : uint8_t {
  kWait,         // Until the next event or alarm.
  kRun,          // Call the handler for step(). Ran, and before that any number of Checkpoint.
  kResume,       // Return aborted() from the handler's Checkpoint.
  kSave,         // Save changes(). Saved.
  kLook,         // Get the instance. Looked.
  kWatch,        // Refresh the lock, for as long as it takes. Heard.
  kFindReceipt,  // Get the instance receipt(). FoundReceipt.
  // After one of the rest, the machine has no more to say.
  kRelease,  // With error().
  kReleaseUnstarted,
  kTerminate,  // With error().
  kDelete,     // It was created for nothing, or has expired.
  kForget,     // A save has ended the lock.
};

class Machine {
 public:
  // How many steps may share a save, and how many an instance gets while others wait for room.
  static constexpr uint64_t kTurn = 100;

  // The store was asked for `grant` at `asked`. Calls that have their answer go to `answered`.
  Machine(const HostOptions& options, Grant& grant, absl::Time asked, Calls& answered);

  // After any event or alarm, ask until the order is kWait. `crowded` is whether other instances
  // are waiting for room.
  Order Next(const Clock::Reading& now, bool crowded);

  void Add(Calls& calls) { MoveAll(calls, agenda_.calls()); }
  void Ran(const Clock::Reading& now);
  void Checkpoint();
  void Saved(const absl::Status& status);
  void Looked(const absl::StatusOr<Instance>& found);
  void Heard(absl::StatusOr<News> news);
  void FoundReceipt(const absl::StatusOr<Instance>& found);
  // The lock is no use any more, for this reason.
  void Lose(const absl::Status& why);
  // Makes it look for what has come, though a watch would tell it in time.
  void Doubt() { in_doubt_ = true; }
  void Evict() { leaving_ = true; }
  void Stop() { leaving_ = stopping_ = true; }

  // From kRun until Ran, it is the handler's alone, but while that waits in Checkpoint.
  Step& step() { return *step_; }
  const Changes& changes() const { return saving_->changes; }
  bool saves_steps() const { return saving_->steps > 0; }
  InstanceId receipt() { return KeyOf(agenda_.calls().front()); }
  const absl::Status& aborted() const { return aborted_; }
  std::optional<std::string> error() const;
  // Those that it has not begun. Once it has ended, they must find the instance afresh.
  Calls& calls() { return agenda_.calls(); }

  // These hold after a kWait. The alarm rings when either of its times comes.
  Clock::Reading alarm() const;
  bool idle() const { return idle_since_ && !leaving_; }
  // Whether only time, or something new, can give it more to do.
  bool at_rest() const;

 private:
  enum class Phase : uint8_t { kNoStep, kRunning, kCheckpointing, kCheckpointed, kDelayed, kEnded };

  std::optional<Occasion> First(absl::Time now) const;
  Order Proceed(const Clock::Reading& now, bool crowded);
  void Idle(absl::Duration now, bool crowded);
  bool MayBegin() const;
  bool SetsTimer(std::string_view name) const;
  Order Look(absl::Time now);
  Order Begin(Occasion occasion, absl::Time now);
  void Repeat(Bytes reply);
  void Absorb();
  void Finish();
  void DropStep(const absl::Status& why);
  void Fail(const absl::Status& why, bool has_caller);
  void Abort(const absl::Status& why);
  Order Save();
  Order Leave();
  void AddVerdict();

  const HostOptions& options_;
  Calls& answered_;
  const InstanceId id_;
  const absl::Time created_;
  const std::string type_;
  Agenda agenda_;
  Notes notes_;

  Phase phase_ = Phase::kNoStep;
  std::optional<Step> step_;  // In kNoStep, one that must be the first.
  uint64_t steps_ = 0;
  absl::Duration resume_at_;
  std::optional<absl::Duration> idle_since_;
  Batch unsaved_;
  std::optional<Batch> saving_;

  absl::Time informed_until_;                    // It knows of every message that came before this.
  absl::Time due_until_ = absl::InfinitePast();  // The store has said that this timer is due.
  uint64_t steps_at_look_ = 0;
  bool in_doubt_ = false;
  bool asking_ = false;  // A kLook or a kFindReceipt is unanswered.
  bool watching_ = false;
  bool cancel_requested_;

  bool stored_;         // The store has a state for it,
  bool initialized_;    // or will have, with what is being saved or is yet to be.
  bool recovered_;      // It stays runnable until it is saved.
  bool suspect_;        // Earlier claims have ended without a save.
  bool worth_keeping_;  // Even without a state: it has messages or an error.

  UnhandledAction on_failure_;
  bool leaving_ = false;
  bool stopping_ = false;
  bool verdict_due_ = false;  // `on_failure_` is yet to be added to a save.
  bool expired_ = false;      // It is a receipt, and its time is up.
  bool lock_tested_ = false;
  bool unlocked_ = false;
  absl::Status failure_;  // The workflow's own.
  absl::Status aborted_;  // Why no more steps can be saved.
  bool lost_ = false;     // Nor can anything else.
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_MACHINE_H_
