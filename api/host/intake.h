// Brings instances into memory, within the cap: by loads for calls, and by claims. It has the
// host's Owner, and registers another if the lease ends.

#ifndef DORMOUSE_API_HOST_INTAKE_H_
#define DORMOUSE_API_HOST_INTAKE_H_

#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "api/host/residents.h"

namespace dormouse::host {

OwnerOptions OwnerOptionsOf(const HostOptions& options, const Named<WorkflowFactory>& workflows);

class Intake {
 public:
  Intake(Shared& shared, Residents& residents, Owner owner)
      : shared_(shared), residents_(residents), owner_(std::move(owner)) {}

  // Gives each call to its instance, or has it wait for that to be loaded.
  void Route(Calls calls);
  // Gives up the calls that are waiting for `address`.
  Calls TakeWaiting(const Address& address);

  // Starts some of the loads and claims that there is room for, and asks for room for the rest.
  // Returns whether it could start more.
  bool Pump();

  // Asks whether there is anything to claim, though a wait would tell in time.
  void Doubt();
  // Whether it awaits no answer that could bring work, but for the wait for something to claim.
  bool at_rest() const;
  // The outcome of the last attempt to find work.
  const absl::Status& trouble() const { return trouble_; }

  // Refuses the calls that are waiting, and takes no more.
  void Stop();
  // Ends the lease, and with it every call to the store that is waiting, as soon as that can cost
  // no claimed instance an attempt. Returns whether it has begun to.
  bool Unregister();

 private:
  // The calls for an address that leads to no resident.
  struct Search {
    Calls calls{};
    bool loading = false;
    bool abroad = false;      // Another host has the instance. It counts as `loading`.
    bool forwarding = false;  // That host has the first call, and the rest must not overtake it.
  };

  void Load(const Address& address);
  void Seek(const Address& address, const std::string& type, bool create);
  void Found(const Address& address, const std::string& type, absl::Time asked, OwnerId owner,
             absl::StatusOr<Loaded>& loaded);
  void TurnAway(Calls& call, const absl::Status& why);

  // In intake_peers.cc. `why` is the store's refusal, and `holder` the address of another host.
  bool Intercept(const Address& address, Calls& call);
  bool IsElsewhere(const absl::Status& why) const;
  void Pursue(const Address& address, Calls calls, const absl::Status& why);
  void Approach(const Address& address, const absl::Status& why, const std::string& holder);
  void Forward(const Address& address, const absl::Status& why, const std::string& holder);
  void Pause(const Address& address, const absl::Status& why);
  void Resume(const Address& address);

  void Claim();
  void AwaitWork();
  void AskForWork(absl::Duration wait, Loop::Task answered);
  void NoteTrouble(const absl::Status& status, OwnerId owner);
  void Register();
  uint64_t room() const;

  Shared& shared_;
  Residents& residents_;
  Owner owner_;

  absl::flat_hash_map<Address, Search> searches_;
  std::deque<Address> unplaced_;  // Searches that wait for room. Some may have ended.
  uint64_t loads_ = 0;
  uint64_t claiming_ = 0;  // The most that the claim under way can bring.
  uint64_t last_claimed_ = 0;
  uint64_t questions_ = 0;  // Others that at_rest must wait for.
  bool runnable_ = false;
  bool awaiting_work_ = false;
  bool claims_first_ = false;
  bool pausing_ = false;  // After trouble.
  bool registering_ = false;
  bool stopping_ = false;
  bool unregistered_ = false;
  absl::Status trouble_;
};

}  // namespace dormouse::host

#endif  // DORMOUSE_API_HOST_INTAKE_H_
