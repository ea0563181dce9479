// What most tests need: matchers for statuses, a scratch directory and seeds.

#ifndef DORMOUSE_TESTS_SUPPORT_TESTING_H_
#define DORMOUSE_TESTS_SUPPORT_TESTING_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace dormouse::test {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <class T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Each takes a Status or a StatusOr.
::testing::AssertionResult IsOk(const absl::Status& status);
::testing::AssertionResult IsError(const absl::Status& status, Error error,
                                   const std::string& message_part = "");

#define EXPECT_OK(result) EXPECT_TRUE(::dormouse::test::IsOk(::dormouse::test::StatusOf(result)))
#define ASSERT_OK(result) ASSERT_TRUE(::dormouse::test::IsOk(::dormouse::test::StatusOf(result)))
// EXPECT_ERROR(result, Error::kLocked) or EXPECT_ERROR(result, Error::kLocked, "web-1").
#define EXPECT_ERROR(result, ...) \
  EXPECT_TRUE(::dormouse::test::IsError(::dormouse::test::StatusOf(result), __VA_ARGS__))

// The value, where a failure would make the rest of the test meaningless. Throws, which fails it.
[[noreturn]] void ThrowStatus(const absl::Status& status);
template <class T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) ThrowStatus(result.status());
  return *std::move(result);
}

inline void Must(const absl::Status& status) {
  if (!status.ok()) ThrowStatus(status);
}
// For checks that also run outside GoogleTest. Throws `otherwise`.
void Require(bool holds, const std::string& otherwise);

// A new directory, removed with all that it holds.
class ScratchDirectory {
 public:
  ScratchDirectory();
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

// Whether this build has a sanitizer, and so is many times slower.
bool Sanitized();

// The seeds of a property test: 1 to `count`, or a quarter of those if Sanitized, or what
// DORMOUSE_SEEDS says ("17" or "100-200").
std::vector<uint64_t> Seeds(uint64_t count);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_TESTING_H_
