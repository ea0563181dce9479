#include "tests/support/testing.h"

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <system_error>

namespace dormouse::test {

::testing::AssertionResult IsOk(const absl::Status& status) {
  if (status.ok()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << status;
}

::testing::AssertionResult IsError(const absl::Status& status, Error error,
                                   const std::string& message_part) {
  if (ErrorOf(status) == error && absl::StrContains(status.message(), message_part)) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "expected " << NameOf(error) << " with \"" << message_part << "\", got " << status;
}

void ThrowStatus(const absl::Status& status) { throw std::runtime_error(status.ToString()); }

void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

ScratchDirectory::ScratchDirectory()
    : path_(std::filesystem::temp_directory_path() / "dormouse-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

bool Sanitized() {
#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  return true;
#endif
#endif
  return false;
}

std::vector<uint64_t> Seeds(uint64_t count) {
  uint64_t first = 1;
  uint64_t last = Sanitized() ? (count + 3) / 4 : count;
  if (const char* chosen = std::getenv("DORMOUSE_SEEDS")) {
    const std::string range = chosen;
    first = std::stoull(range);
    last = std::stoull(range.substr(range.find('-') + 1));
  }
  std::vector<uint64_t> seeds;
  for (uint64_t seed = first; seed <= last; ++seed) seeds.push_back(seed);
  return seeds;
}

}  // namespace dormouse::test
