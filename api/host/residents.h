// The instances in memory. It carries out the orders of their machines, on the dispatcher's thread.

#ifndef DORMOUSE_API_HOST_RESIDENTS_H_
#define DORMOUSE_API_HOST_RESIDENTS_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "api/host/loop.h"
#include "api/host/machine.h"
#include "api/host/pool.h"

namespace dormouse::host {

// An id or a key.
struct Address {
  friend bool operator==(const Address&, const Address&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const Address& address) {
    return Hash::combine(std::move(hash), address.id, address.key);
  }

  InstanceId id{};
  std::string key{};
};

// What the parts of one host share.
struct Shared {
  Store& store;
  const HostOptions options;
  const Named<WorkflowFactory> workflows;  // Under their hashed names too.
  Loop loop{options};
  Calls answered{};
  std::atomic<bool> stopping = false;  // Set by any thread.
};

class Residents {
 public:
  // `waiting_for` is told of each address that comes to lead to a resident, and returns the calls
  // that were waiting for it.
  Residents(Shared& shared, Pool& pool, std::function<Calls(const Address&)> waiting_for)
      : shared_(shared), pool_(pool), waiting_for_(std::move(waiting_for)) {}

  // Takes an instance that the store was asked for at `asked`, and `calls` for it.
  void Admit(Loaded& loaded, absl::Time asked, Calls& calls);
  // Takes `calls`, if the address leads to a resident.
  bool Has(const Address& address) const { return by_address_.contains(address); }
  bool Offer(const Address& address, Calls& calls);
  // The same, for an Errand::kRelease. If the resident is unloaded for it, Drive returns it.
  bool Yield(const Address& address, Calls& call);

  // Does all that can be done now for those that have had an event or an alarm. Returns the calls
  // that were waiting for instances which have gone.
  Calls Drive();
  // The same calls, which must be routed before any that arrives later.
  Calls TakeReturned() { return std::exchange(returned_, {}); }
  bool needs_driving() const { return !touched_.empty(); }
  absl::Duration UntilNextAlarm() const;

  // Unloads idle instances until `places` are being freed. If there are too few, others go as soon
  // as they are idle or have had their turn.
  void MakeRoom(uint64_t places);
  void DoubtAll();
  void StopAll();

  uint64_t size() const { return all_.size(); }
  uint64_t running() const { return running_; }  // Steps, started or not.
  uint64_t steps() const { return steps_; }      // Ever begun.
  bool at_rest() const { return restless_ == 0; }
  const absl::Status& failure_at_stop() const { return failure_at_stop_; }

 private:
  struct Resident;
  using Handle = std::shared_ptr<Resident>;
  // By one of the two clocks, as the time since its epoch.
  using Alarms = absl::btree_set<std::pair<absl::Duration, Resident*>>;

  void Index(Resident& resident, const Address& address);
  void Touch(Resident& resident);
  void Ring(Alarms& alarms, absl::Duration Resident::* alarm, absl::Duration now);
  static void SetAlarm(Alarms& alarms, Resident& resident, absl::Duration& alarm,
                       absl::Duration to);
  void Obey(Resident& resident, Order order);
  template <class Start, class Done>
  void Ask(Resident& resident, Start start, Done done);
  void Run(Resident& resident);
  void Saved(Resident& resident, const absl::Status& status);
  void File(Resident& resident);
  void Forget(Resident& resident);

  Shared& shared_;
  Pool& pool_;
  const std::function<Calls(const Address&)> waiting_for_;

  std::list<Handle> all_;
  std::list<Resident*> idle_;  // The longest idle first.
  absl::flat_hash_map<Address, Resident*> by_address_;
  Alarms wall_alarms_;
  Alarms monotonic_alarms_;
  std::vector<Handle> touched_;
  Calls returned_;

  uint64_t running_ = 0;
  uint64_t steps_ = 0;
  uint64_t restless_ = 0;
  uint64_t evicted_ = 0;  // And not yet gone.
  bool crowded_ = false;
  bool stopping_ = false;
  absl::Status failure_at_stop_;
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_RESIDENTS_H_
