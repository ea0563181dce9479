#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_AUDIT_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_AUDIT_H_

#include <cstdint>
#include <memory>
#include <string>

#include "dormouse/id.h"
#include "engine/io/file_system.h"
#include "tests/support/model/contents.h"

namespace dormouse::test::ledger {

struct Bounds {
  int64_t least = 0;  // The last save that was acknowledged, or seen.
  int64_t most = 0;   // The last that may have happened.
  Fence fence{};      // The highest that was granted.
};

// Throws unless these are exactly the saves up to some one, whose number it returns.
int64_t LastSaveIn(const Contents& contents);

// Verifies the store at `path`, and opens it. Throws unless it holds exactly the saves up to one
// within `bounds`, whose number it returns, with their keys and timers, and grants only new fences.
int64_t Audit(const std::shared_ptr<io::FileSystem>& files, const std::string& path,
              const Bounds& bounds);

}  // namespace dormouse::test::ledger

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_AUDIT_H_
