#ifndef DORMOUSE_ENGINE_STORE_OWNERS_H_
#define DORMOUSE_ENGINE_STORE_OWNERS_H_

#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "dormouse/clock.h"
#include "engine/store/committer.h"
#include "engine/store/leases.h"
#include "engine/store/waiters.h"

namespace dormouse::engine {

struct Moment {
  format::Micros wall;
  absl::Duration monotonic;
};

// Keeps the catalog's owners, their leases and their waiting calls in step with the clock.
// REQUIRES: the mutex that guards the image.
class Owners {
 public:
  Owners(Clock& clock, const rules::Catalog& catalog, Committer& committer, Waiters& waiters)
      : clock_(clock), catalog_(catalog), committer_(committer), waiters_(waiters) {}

  static Moment Read(Clock& clock);
  // Reads the clock and ends the leases that have lapsed, so no rule sees one that should not be
  // live. Reading it under the mutex means that no time spent waiting comes out of a lease.
  Moment Now();

  // Follows up a command that has been accepted. `next_number` is as its rule left it.
  void NoteAccepted(const Command& command, uint64_t next_number, const Moment& now);
  // For opening and closing, when the leases do not matter.
  void EndAll(format::OwnerState how);

  const Leases& leases() const { return leases_; }

 private:
  void Forget(OwnerId owner);

  Clock& clock_;
  const rules::Catalog& catalog_;
  Committer& committer_;
  Waiters& waiters_;
  Leases leases_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_OWNERS_H_
