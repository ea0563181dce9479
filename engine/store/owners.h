#ifndef DORMOUSE_ENGINE_STORE_OWNERS_H_
#define DORMOUSE_ENGINE_STORE_OWNERS_H_

#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "dormouse/clock.h"
#include "engine/store/committer.h"
#include "engine/store/leases.h"
#include "engine/store/meter.h"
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
  Owners(Clock& clock, const rules::Catalog& catalog, Committer& committer, Leases& leases,
         Waiters& waiters, Meter& meter)
      : clock_(clock),
        catalog_(catalog),
        committer_(committer),
        leases_(leases),
        waiters_(waiters),
        meter_(meter) {}

  static Moment Read(Clock& clock);
  // Reads the clock and ends the leases that have lapsed, so no rule sees one that should not be
  // live. Reading it under the mutex means that no time spent waiting comes out of a lease.
  Moment Now();

  // Follows up a command that has been accepted.
  void NoteAccepted(const Command& command, const rules::Decision& decision, const Moment& now);
  // For opening and closing, when the leases do not matter.
  void EndLocal(format::OwnerState how);
  // For opening: gives each remote owner a fresh lease.
  void ResumeRemote();
  void Report(Stats& stats);

 private:
  void Forget(OwnerId owner);

  Clock& clock_;
  const rules::Catalog& catalog_;
  Committer& committer_;
  Leases& leases_;
  Waiters& waiters_;
  Meter& meter_;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_OWNERS_H_
