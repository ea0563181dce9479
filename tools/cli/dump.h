// A whole store as JSON Lines. Each line's member `entry` says what it is. The first is `header`,
// and the last is `end`, with the count of each other kind.

#ifndef DORMOUSE_TOOLS_CLI_DUMP_H_
#define DORMOUSE_TOOLS_CLI_DUMP_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/functional/function_ref.h"
#include "api/json/reader.h"
#include "dormouse/admin.h"

namespace dormouse::cli {

// Gives `sink` each line, with its LF, and stops at its first error.
absl::Status Dump(const Reader& reader, absl::FunctionRef<absl::Status(std::string_view)> sink);

struct EntryCounts {
  std::array<uint64_t, std::variant_size_v<Entry>> of{};

  static void Fields(auto& self, auto&& visit) {
    visit("instances", self.of[0]);
    visit("early_messages", self.of[1]);
    visit("dead_letters", self.of[2]);
    visit("remembered_ids", self.of[3]);
  }
};

// Builds a store from the lines of a dump. Unless Finish succeeds, it leaves no store.
class DumpLoader {
 public:
  // Called once the header has been read.
  using Create = std::function<absl::StatusOr<std::unique_ptr<Loader>>(const StoreSettings&)>;
  explicit DumpLoader(Create create) : create_(std::move(create)) {}

  // Skips a blank line. After a refusal, make no more calls.
  absl::Status Add(std::string_view line);
  // Refuses a dump that has been cut short.
  absl::Status Finish();

  const EntryCounts& counts() const { return counts_; }

 private:
  absl::Status Begin(json::ObjectReader& object);
  template <class T>
  absl::Status AddEntry(json::ObjectReader& object);
  absl::Status End(json::ObjectReader& object);

  const Create create_;
  std::unique_ptr<Loader> loader_;
  EntryCounts counts_;
  bool ended_ = false;
};

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_DUMP_H_
