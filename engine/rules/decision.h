// What a rule reads and what it answers. Rules do no I/O, read no clock and change nothing.

#ifndef DORMOUSE_ENGINE_RULES_DECISION_H_
#define DORMOUSE_ENGINE_RULES_DECISION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "dormouse/bytes.h"
#include "dormouse/id.h"
#include "engine/rules/catalog.h"
#include "format/change.h"
#include "format/record.h"

namespace dormouse::rules {

// The store as it is now. Each Find gives null for what does not exist, and also for what is not in
// memory. In that case the view notes the miss, the rule's answer is thrown away, and it is run
// again once the data is there. So a rule should ask for all that it can before it gives up.
class View {
 public:
  virtual const format::Record* FindRecord(InstanceId id) = 0;
  virtual const Bytes* FindState(InstanceId id) = 0;
  virtual const Bytes* FindRow(const format::RowKey& row) = 0;

 protected:
  ~View() = default;
};

struct Context {
  View& view;
  const Catalog& catalog;
  format::Micros now;
  uint64_t next_number;  // For a new fence, owner or kind. A rule advances it past those it takes.
};

// An instance as a rule saw it, cheap to take. Describe turns it into a reply.
struct Sighting {
  InstanceId id{};
  format::Record record{};
  Bytes state{};
  std::vector<Bytes> values{};  // Those of its metadata, then those of its keys.
  std::string type{};
  std::string version{};
  std::optional<std::string> holder{};
};

// What sort of change a command makes. It decides what the answer waits for, and whether the change
// goes ahead when memory or the disk is short.
enum class Effect : uint8_t {
  kRead,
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
  format::Change change{};
  absl::InlinedVector<Sighting, 1> sightings{};
};

}  // namespace dormouse::rules

#endif  // DORMOUSE_ENGINE_RULES_DECISION_H_
