#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_SMALL_TMPFS_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_SMALL_TMPFS_H_

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "tests/support/testing.h"

namespace dormouse::test {

// A tmpfs in a mount namespace of its own, which a child process holds and which ends with it.
// This process reaches it through /proc, from every thread.
class SmallTmpfs {
 public:
  explicit SmallTmpfs(uint64_t bytes);
  SmallTmpfs(const SmallTmpfs&) = delete;
  SmallTmpfs& operator=(const SmallTmpfs&) = delete;
  ~SmallTmpfs();

  // Why the system would not mount it, or empty if it did.
  const std::string& refusal() const { return refusal_; }
  std::string path() const;

 private:
  ScratchDirectory mount_point_;
  int socket_ = -1;  // The child lives until this is closed.
  pid_t child_ = -1;
  std::string refusal_;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_SMALL_TMPFS_H_
