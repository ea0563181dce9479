// A file named on the command line, or standard input.

#ifndef DORMOUSE_TOOLS_CLI_INPUT_H_
#define DORMOUSE_TOOLS_CLI_INPUT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace dormouse::cli {

class Input {
 public:
  // "-" is standard input. So is no path, unless it is a terminal, where that would seem a hang.
  static absl::StatusOr<std::unique_ptr<Input>> Open(const std::optional<std::string>& path);
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  ~Input();

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  // 0 unless it is a file.
  uint64_t size() const;

  // Past `max_bytes`, gives `too_large`, which names `setting`.
  absl::StatusOr<std::string> ReadAll(const char* setting, uint64_t max_bytes) const;

 private:
  Input(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}

  const int descriptor_;
  const std::string name_;
};

}  // namespace dormouse::cli

#endif  // DORMOUSE_TOOLS_CLI_INPUT_H_
