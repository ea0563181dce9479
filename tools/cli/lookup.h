// Finding the one instance that an id, the start of an id or a key names.

#ifndef DORMOUSE_TOOLS_CLI_LOOKUP_H_
#define DORMOUSE_TOOLS_CLI_LOOKUP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "tools/cli/command.h"

namespace dormouse::cli {

// As typed. Exactly one must be given.
struct InstanceName {
  std::optional<std::string> either{};
  std::optional<std::string> id{};  // Or the start of one.
  std::optional<std::string> key{};

  void Declare(Command& command);
  bool given() const { return either || id || key; }
};

struct Found {
  Summary instance{};
  std::optional<std::string> key{};  // If that is what named it.
};

// A key that has been freed, such as 1042, may happen to start the id of a stranger. So for a
// change, `either` must have 8 digits to count as the start of an id.
enum class Purpose : uint8_t { kRead, kChange };

// Refuses: `not_found`, and `invalid` if the name fits several, which it lists on standard error.
absl::StatusOr<Found> Find(const Reader& reader, const InstanceName& name, Purpose purpose);

// The text with which an id would start, if `text` could be the start of one.
std::optional<std::string> AsPrefix(const std::string& text);

// Up to one more than kMaxCandidates. REQUIRES: `prefix` came from AsPrefix.
inline constexpr size_t kMaxCandidates = 10;
absl::StatusOr<std::vector<Summary>> FindByPrefix(const Reader& reader, const std::string& prefix);

absl::StatusOr<std::optional<Summary>> FindById(const Reader& reader, InstanceId id);
absl::StatusOr<std::optional<Summary>> FindByKey(const Reader& reader, const std::string& key);

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_LOOKUP_H_
