// The owners and locks of a script, under the labels that it chose.

#ifndef DORMOUSE_API_OPS_LABELS_H_
#define DORMOUSE_API_OPS_LABELS_H_

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "dormouse/store.h"

namespace dormouse::ops {

// A label keeps its handle until it is reused, even after the handle has ended. Dropping a handle
// would release it, which the script did not ask for, so one that has lost its label is kept for as
// long as it may be live. Memory follows the labels and the live handles, not the script's length.
class Labels {
 public:
  // An unknown label is `invalid`. The result is good until the next Bind.
  absl::StatusOr<Owner*> FindOwner(const std::string& label);
  absl::StatusOr<Lock*> FindLock(const std::string& label);

  void Bind(const std::string& label, Owner owner);
  void Bind(const std::string& label, Lock lock, OwnerId owner);

  // Tells that `lock` has ended, or that every lock so far on `id` has.
  void Ended(const Lock& lock);
  void Ended(InstanceId id) { held_.erase(id); }

  // How many handles are kept, at most.
  size_t size() const {
    return owners_.size() + unlabelled_owners_.size() + locks_.size() + held_.size();
  }

 private:
  struct Held {
    std::shared_ptr<Lock> lock;
    OwnerId owner;
  };

  // Drops what is kept for owners whose leases have ended. Its cost is spread over the Binds.
  void SweepIfDue();

  absl::flat_hash_map<std::string, Owner> owners_;
  std::vector<Owner> unlabelled_owners_;
  absl::flat_hash_map<std::string, std::shared_ptr<Lock>> locks_;
  // Locks that may be live. Only the latest on an instance can be.
  absl::flat_hash_map<InstanceId, Held> held_;
  size_t sweep_at_ = 0;
};

}  // namespace dormouse::ops

#endif  // DORMOUSE_API_OPS_LABELS_H_
