#ifndef DORMOUSE_ENGINE_STORE_DECIDER_H_
#define DORMOUSE_ENGINE_STORE_DECIDER_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "dormouse/backend.h"
#include "engine/cache/reader.h"
#include "engine/rules/decision.h"
#include "engine/store/call.h"
#include "engine/store/event_feed.h"

namespace dormouse::engine {

// What came of one try at a call.
struct Outcome {
  absl::Status status{};
  rules::Decision decision{};
  format::Change change{};
  std::vector<Event> events{};  // If anyone is listening.
  uint64_t next_number = 0;
  // If set, `change` is a step that must come before the call can be decided, and may be empty.
  bool preliminary = false;
};

// Takes a call to its rule, along with what the rule needs from the queues. Changes nothing but
// what is in memory. REQUIRES: the mutex that guards the image.
class Decider {
 public:
  Decider(cache::Image& image, uint64_t claim_bytes, const EventFeed& feed)
      : image_(image), claim_bytes_(claim_bytes), feed_(feed) {}

  // Fills in `outcome`, whose `next_number` has been set. It is void if `reader` has missed.
  void Decide(const Call& call, format::Micros now, cache::Reader& reader, Outcome& outcome);

  // A Rule that puts back in their queues some instances whose holders have ended.
  static void Sweep(rules::Draft& draft, cache::Reader& reader, rules::Decision& decision);

 private:
  struct Try {
    const Call& call;
    rules::Draft& draft;
    cache::Reader& reader;
    Outcome& outcome;
  };

  bool CatchUp(Try& attempt, absl::FunctionRef<bool()> found_enough);
  absl::Status FindWork(Try& attempt, OwnerId owner, uint64_t max);
  std::vector<KindStats> Survey(Try& attempt, bool only_unserved);
  absl::Status FindActivatable(Try& attempt);
  absl::Status GatherStats(Try& attempt);

  cache::Image& image_;
  const uint64_t claim_bytes_;
  const EventFeed& feed_;
};

// The reply to a command that was not refused. It needs no mutex.
void BuildReply(const Command& command, rules::Decision& decision, Reply& reply);

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_DECIDER_H_
