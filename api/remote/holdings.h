// A client's owners and their locks: what it must renew, and tell the server after losing answers.
// There is no thread or clock here.

#ifndef DORMOUSE_API_REMOTE_HOLDINGS_H_
#define DORMOUSE_API_REMOTE_HOLDINGS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "dormouse/backend.h"

namespace dormouse::remote {

class Holdings {
 public:
  // The caller of `command` has been told this.
  void Answered(const Command& command, const absl::Status& status, const Reply& reply,
                absl::Duration now);
  // It may have taken effect, but its answer is lost.
  void Unheard(const Command& command);
  // Makes a Refresh tell again what an unheard one may have.
  void Prepare(Command& command);

  bool HasEnded(const LockToken& lock) const;
  bool HoldsLocks(OwnerId owner) const;
  std::vector<OwnerId> owners() const;

  // One for each owner that may have locks which nobody would release.
  std::vector<command::Rejoin> Rejoins() const;

  std::vector<OwnerId> TakeDueRenewals(absl::Duration now);
  void MakeRenewalsDue();
  absl::Duration next_renewal() const;

 private:
  struct Held {
    uint64_t last_message = 0;
    bool news_unheard = false;
    bool abandoned = false;  // Its release failed.
  };
  struct Tenure {
    absl::Duration period{};  // Infinite unless it renews itself.
    absl::Duration renew_at{};
    bool adrift = false;
    absl::flat_hash_map<Fence, Held> locks{};
  };

  Held* Find(const LockToken& lock);
  void Settle(const LockToken& lock, const absl::Status& status, bool ends);

  absl::flat_hash_map<OwnerId, Tenure> owners_;
};

}  // namespace dormouse::remote

#endif  // DORMOUSE_API_REMOTE_HOLDINGS_H_
