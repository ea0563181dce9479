// `dormouse batch`: a JSON command a line in, a JSON reply a line out.

#ifndef DORMOUSE_TOOLS_CLI_BATCH_H_
#define DORMOUSE_TOOLS_CLI_BATCH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "dormouse/options.h"

namespace dormouse::cli {

// As typed on the command line.
struct BatchOptions {
  std::string store{};
  std::optional<std::string> manual_clock{};
  std::vector<std::string> settings{};  // Each is NAME=VALUE.
  // The default has room for the base64 of the largest state that a new store takes.
  uint64_t max_line_bytes = 128 << 20;
  bool through_server = false;
};

// The names that `settings` may have.
std::vector<std::string> SettingNames();

// Answers the commands on standard input until it ends, then closes the store. A refused command is
// only a reply. This fails for a bad option (`invalid`), or if it cannot open or close the store,
// read a command or write a reply. The batch's settings override `options` and `locks`.
absl::Status RunBatch(const BatchOptions& batch, const Options& options = {},
                      const LockSettings& locks = {});

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_BATCH_H_
