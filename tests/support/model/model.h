// The contract of a store, written to be plainly right: ordered maps, linear scans, and no disk,
// thread or clock. It shares no logic with the engine.
//
// To add a command: an overload of Check (checks.h), of Model::Do and of Print (describe.cc), and a
// row in Generator::NextCommand.

#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_MODEL_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_MODEL_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "dormouse/clock.h"

namespace dormouse::test {

using Outcome = absl::StatusOr<Reply>;

// What the contract leaves to a store. The model adopts these, so both take the same commands.
struct Choices {
  OwnerId owner{};
  // One for each grant. Their count also says where a claim of large states was cut short.
  std::vector<Fence> fences{};

  static Choices Of(const Outcome& outcome);
};

// Nothing in it waits: a call that could gives the answer that it would give at its deadline.
class Model {
 public:
  struct Record {
    // The fields that follow from others (`pending_timer`, `locked_by`) are left unset.
    Instance data{};
    std::optional<LockToken> lock{};
    std::optional<absl::Time> lost{};  // Its first loss of a lock since its last save.

    static void Fields(auto& self, auto&& visit) {
      visit("data", self.data);
      visit("lock", self.lock);
      visit("lost", self.lost);
    }
  };

  struct Lease {
    OwnerOptions options{};
    absl::Duration end{};  // On the monotonic clock.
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
  Clock::Reading now() const { return now_; }

 private:
  enum class Ending : uint8_t { kReleased, kLost };

  // Each is given a command that has passed Check and whose owner, if it needs one, is live.
  Outcome Do(const command::Register& command);
  Outcome Do(const command::Renew& command);
  Outcome Do(const command::Unregister& command);
  Outcome Do(const command::Create& command);
  Outcome Do(const command::Load& command);
  Outcome Do(const command::LoadByKey& command);
  Outcome Do(const command::Claim& command);
  Outcome Do(const command::WaitRunnable& command);
  Outcome Do(const command::Save& command);
  Outcome Do(const command::Release& command);
  Outcome Do(const command::Get& command);
  Outcome Do(const command::Unlock& command);

  Outcome Create(OwnerId owner, const NewInstance& instance, const std::vector<std::string>& keys);
  Outcome Load(OwnerId owner, InstanceId id, bool accept_uninitialized);
  absl::Status ChangeKeys(const Changes& changes, Instance& data) const;
  absl::Status CheckGrowth(const Instance& before, const Instance& after) const;

  void StartLease(Lease& lease) const;
  void EndLease(OwnerId owner, Ending ending);
  Grant TakeLock(OwnerId owner, Record& record);
  void EndLock(Record& record, Ending ending) const;

  Record* Held(const LockToken& lock);
  const Instance* HolderOf(const std::string& key) const;
  Instance View(const Record& record) const;
  std::vector<std::string> DueTimers(const Record& record) const;
  std::vector<Reason> Reasons(const Record& record) const;
  // Those that `owner` could claim, in the order that it would.
  std::vector<InstanceId> Runnable(OwnerId owner) const;

  StoreSettings settings_ = StoreSettings::Defaults();
  uint64_t memory_budget_ = 0;
  Clock::Reading now_{};
  std::map<InstanceId, Record> records_;
  std::map<OwnerId, Lease> leases_;
  Choices choices_;  // Those of the command under way that it has not used yet.
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_MODEL_H_
