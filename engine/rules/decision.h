// What a rule answers, besides the change in its Draft.

#ifndef DORMOUSE_ENGINE_RULES_DECISION_H_
#define DORMOUSE_ENGINE_RULES_DECISION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "dormouse/backend.h"
#include "format/record.h"

namespace dormouse::rules {

// An instance as a rule saw it, cheap to take. Describe turns it into a reply.
struct Sighting {
  InstanceId id{};
  format::Record record{};
  std::string type{};
  std::string version{};
  std::optional<std::string> affinity{};
  std::optional<std::string> holder{};

  // Its blobs, if they were asked for.
  Bytes state{};
  std::vector<Bytes> values{};  // Those of its metadata, then those of its keys.
  std::vector<Message> messages{};
};

// What sort of change a command makes. It decides what the answer waits for, and whether the change
// goes ahead when memory or the disk is short.
enum class Effect : uint8_t {
  kRead,     // None: its draft is thrown away.
  kRelease,  // Ends a lock or an owner.
  kLock,
  kCreate,
  kClaim,
  kTidy,  // Changes data, and needs no room to speak of.
  kSave,
};

struct Decision {
  Effect effect = Effect::kRead;
  InstanceId subject{};  // The one instance that the command is about, if it is known.
  // For a command that can wait: whether there is nothing to tell yet.
  bool nothing_yet = false;
  absl::InlinedVector<Sighting, 1> sightings{};
  std::unique_ptr<Reply> reply{};  // Where the reply is not made of sightings.

  void Answer(auto&& value) {
    reply = std::make_unique<Reply>(std::forward<decltype(value)>(value));
  }
};

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_DECISION_H_
