// What the contract leaves to a store. The model adopts these, so both take the same commands.

#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_CHOICES_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_CHOICES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "dormouse/backend.h"

namespace dormouse::test {

using Outcome = absl::StatusOr<Reply>;

struct Choices {
  OwnerId owner{};
  SnapshotId snapshot{};
  // One for each grant. Their count also says where a claim of large states was cut short.
  std::vector<Fence> fences{};
  std::vector<uint64_t> numbers{};  // Of the messages in the reply.
  // All that is left after a purge that stopped at its `max`. No reply tells of these.
  std::set<InstanceId> spared_instances{};
  std::set<uint64_t> spared_letters{};

  static Choices Of(const Outcome& outcome);
};

// A post does not say which number its message got. So the model gives each a serial of its own,
// and learns the store's number from the first reply that has the message.
class Numbering {
 public:
  uint64_t NextSerial() { return ++last_serial_; }
  std::optional<uint64_t> NumberOf(uint64_t serial) const;
  // Turns the serials in `reply` into numbers. It adopts no number that would be out of order.
  void Translate(Reply& reply, const Choices& choices);

 private:
  void Learn(uint64_t serial, uint64_t number);

  uint64_t last_serial_ = 0;
  std::map<uint64_t, uint64_t> numbers_;  // By serial.
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_CHOICES_H_
