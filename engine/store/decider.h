#ifndef DORMOUSE_ENGINE_STORE_DECIDER_H_
#define DORMOUSE_ENGINE_STORE_DECIDER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "dormouse/backend.h"
#include "engine/cache/reader.h"
#include "engine/rules/decision.h"
#include "engine/store/call.h"
#include "engine/store/leases.h"

namespace dormouse::engine {

// What came of one try at a call.
struct Outcome {
  absl::Status status{};
  rules::Decision decision{};
  uint64_t next_number = 0;
  bool runnable = false;  // Whether a Claim or a WaitRunnable found anything.
  // If set, `decision` is a step that must come before the call can be decided, and may be empty.
  bool preliminary = false;
};

// Takes a call to its rule, along with what the rule needs from the queues. Changes nothing but
// what is in memory. REQUIRES: the mutex that guards the image.
class Decider {
 public:
  Decider(cache::Image& image, const Leases& leases, uint64_t claim_bytes)
      : image_(image), leases_(leases), claim_bytes_(claim_bytes) {}

  // Fills in `outcome`, whose `next_number` has been set. It is void if `reader` has missed.
  void Decide(const Call& call, format::Micros now, cache::Reader& reader, Outcome& outcome);

  // When `owner` may next have something to claim, leaving aside timers that are in the wheel.
  format::Micros NextDue(OwnerId owner) const;

 private:
  absl::Status FindWork(const Call& call, OwnerId owner, uint64_t max, rules::Context& context,
                        cache::Reader& reader, Outcome& outcome);
  absl::Status Sweep(rules::Context& context, cache::Reader& reader, Outcome& outcome);

  cache::Image& image_;
  const Leases& leases_;
  const uint64_t claim_bytes_;
};

// The reply to a command that was not refused. It needs no mutex.
void BuildReply(const Command& command, Outcome& outcome, Reply& reply);

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_DECIDER_H_
