// All that a store holds, in one form, whether it came from the model, a Reader or a back end.

#ifndef DORMOUSE_TESTS_SUPPORT_MODEL_CONTENTS_H_
#define DORMOUSE_TESTS_SUPPORT_MODEL_CONTENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "dormouse/backend.h"
#include "dormouse/whole.h"
#include "tests/support/model/model.h"

namespace dormouse::test {

// It leaves out what the model cannot know: events, and the numbers of messages.
struct Contents {
  std::vector<WholeInstance> instances{};  // By id.
  std::vector<EarlyMessage> early{};       // By key and arrival.
  std::vector<DeadLetter> dead_letters{};  // By arrival.
  std::vector<RememberedId> remembered{};  // By address and message id.
  // When a Reader takes the owners of a crashed store to have died. Not one of the Fields.
  std::optional<absl::Time> last_event{};

  static void Fields(auto& self, auto&& visit) {
    visit("instance", self.instances);
    visit("early", self.early);
    visit("dead_letter", self.dead_letters);
    visit("remembered", self.remembered);
  }
};

Contents ContentsOf(const Model& model);
// As of the reader's moment, by which some messages may have expired.
absl::StatusOr<Contents> ContentsOf(const Reader& reader);
// Only what is Served.
absl::StatusOr<Contents> ContentsOf(Backend& store);

// What a store's calls show: no more of an instance than Get, and of early messages their count.
Contents Served(Contents contents);

// A hash of every field. Comparing these is many times quicker than comparing descriptions.
uint64_t Fingerprint(const Contents& contents);
uint64_t Fingerprint(const WholeInstance& instance);

// The first few entries that only one of them has.
std::string Difference(const Contents& expected, const Contents& found);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_MODEL_CONTENTS_H_
