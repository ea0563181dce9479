// The contract of a store, written to be plainly right: ordered maps, linear scans, and no disk,
// thread or clock. It shares no logic with the engine. It leaves out events and `retention`.
//
// To add a command: an overload of Check (checks.cc), of Model::Do and of Print (describe.cc), and
// a row in Generator::NextCommand.

#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_MODEL_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_MODEL_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "dormouse/clock.h"
#include "tests/support/model/choices.h"
#include "tests/support/model/record.h"

namespace dormouse::test {

// Nothing in it waits: a call that could gives the answer that it would give at its deadline.
// A listing is one page whatever its limit, with instances in the order of their ids. Of an
// Explanation it gives the two flags, and of Stats the fields up to `oldest_overdue`.
class Model {
 public:
  struct Lease {
    OwnerOptions options{};
    absl::Duration end{};  // On the monotonic clock.
    uint64_t ordinal = 0;  // In order of registration.
  };

  // A message that is kept for a time.
  struct Kept {
    Message message{};
    absl::Time until{};

    static void Fields(auto& self, auto&& visit) {
      visit("message", self.message);
      visit("until", self.until);
    }
  };

  // Owners that are still there died with their process, and lose their locks now.
  void Open(const Options& options, Clock::Reading now);
  void Close();
  // Call it after each move of the clock.
  void SetTime(Clock::Reading now);
  Outcome Apply(const Command& command, const Choices& choices);

  const StoreSettings& settings() const { return settings_; }
  const std::map<InstanceId, Record>& records() const { return records_; }
  const std::map<OwnerId, Lease>& leases() const { return leases_; }  // The live ones.
  const std::vector<Kept>& early() const { return early_; }
  const std::vector<Kept>& remembered() const { return remembered_; }
  const std::map<uint64_t, DeadLetter>& dead_letters() const { return dead_letters_; }
  const std::map<SnapshotId, std::shared_ptr<const Model>>& snapshots() const { return snapshots_; }
  const Numbering& numbering() const { return numbering_; }
  Clock::Reading now() const { return now_; }

  // What outlasts an opening.
  static void Fields(auto& self, auto&& visit) {
    visit("records", self.records_);
    visit("early", self.early_);
    visit("remembered", self.remembered_);
    visit("dead_letters", self.dead_letters_);
  }

 private:
  enum class Ending : uint8_t { kReleased, kUnstarted, kLost };

  // Each Do is given a command that has passed Check and whose owner, if it needs one, is live.

  // model.cc
  Outcome Do(const command::Register& command);
  Outcome Do(const command::Renew& command);
  Outcome Do(const command::Unregister& command);
  void StartLease(Lease& lease) const;
  void EndLease(OwnerId owner, Ending ending);
  void CatchUp(Clock::Reading now);

  // model_locks.cc
  Outcome Do(const command::Create& command);
  Outcome Do(const command::Load& command);
  Outcome Do(const command::LoadByKey& command);
  Outcome Do(const command::Claim& command);
  Outcome Do(const command::WaitRunnable& command);
  Outcome Do(const command::Release& command);
  Outcome Do(const command::Refresh& command);
  Outcome Create(OwnerId owner, const NewInstance& instance, const std::vector<std::string>& keys);
  Outcome Load(OwnerId owner, InstanceId id, const LoadOptions& options);
  Grant TakeLock(OwnerId owner, Record& record);
  void EndLock(Record& record, Ending ending) const;
  Record* Held(const LockToken& lock);
  // Those that `owner` could claim, in the order that it would.
  std::vector<InstanceId> Runnable(OwnerId owner) const;

  // model_saves.cc
  Outcome Do(const command::Save& command);
  // Makes the `changes` that are to the instance's own fields, in a copy of them.
  absl::StatusOr<Instance> Changed(const Instance& before, const Changes& changes) const;
  absl::Status ChangeKeys(const Changes& changes, Instance& data) const;
  absl::Status CheckGrowth(const Instance& before, const Instance& after) const;
  void Complete(Record& record);
  Record* HolderOf(const std::string& key);

  // model_messages.cc
  Outcome Do(const command::Post& command);
  Outcome Do(const command::Repost& command);
  void Send(const Outgoing& outgoing);
  Message Arrive(const Outgoing& outgoing);
  bool IsDuplicate(const Outgoing& outgoing) const;
  void Remember(const Message& message);
  // These two give the cause if they cannot, and have then changed nothing.
  std::optional<Undeliverable> Deliver(const Message& message, absl::Duration ttl);
  std::optional<Undeliverable> Append(const Message& message, Record& record) const;
  void CollectEarly(std::vector<std::string> keys, Record& record);
  void Bury(const Message& message, Undeliverable cause, absl::Time died);
  void BuryInbox(Record& record, Undeliverable cause);
  void Expire();

  // model_control.cc
  Outcome Do(const command::Control& command);
  Outcome Do(const command::Purge& command);
  static Outcome Do(const command::Rejoin& /*command*/) { return Reply(); }
  static Outcome Do(const command::Follow& /*command*/) { return Happenings(); }
  static Outcome Do(const command::Backup& /*command*/) { return BackupInfo(); }
  void Delete(InstanceId id);

  // model_queries.cc
  Outcome Do(const command::Get& command) const;
  Outcome Do(const command::List& command) const;
  Outcome Do(const command::Count& command) const;
  Outcome Do(const command::DeadLetters& command) const;
  Outcome Do(const command::TakeSnapshot& command);
  Outcome Do(const command::DropSnapshot& command);
  Outcome Do(const command::Explain& command) const;
  Outcome Do(const command::Activatable& command) const;
  Outcome Do(const command::Stats& command) const;
  std::vector<Summary> Matching(const Filter& filter) const;
  bool IsActivatable(const Record& record) const;

  StoreSettings settings_ = StoreSettings::Defaults();
  uint64_t memory_budget_ = 0;
  Clock::Reading now_{};
  std::map<InstanceId, Record> records_;
  std::map<OwnerId, Lease> leases_;
  uint64_t registrations_ = 0;
  // The `number` of each message in the model is its serial.
  std::vector<Kept> early_;       // Those that wait for a key, oldest first.
  std::vector<Kept> remembered_;  // Those whose repeats are duplicates.
  std::map<uint64_t, DeadLetter> dead_letters_;
  Numbering numbering_;
  std::map<SnapshotId, std::shared_ptr<const Model>> snapshots_;
  Choices choices_;  // Those of the command under way that it has not used yet.
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_MODEL_H_
