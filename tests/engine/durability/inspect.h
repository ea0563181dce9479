// Ways to look at a store, and to have done with one, that the tests here share.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_INSPECT_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_INSPECT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "dormouse/admin.h"
#include "dormouse/backend.h"
#include "engine/io/file_system.h"
#include "tests/support/faults/simulated_disk.h"
#include "tests/support/model/contents.h"

namespace dormouse::test {

absl::StatusOr<std::unique_ptr<Reader>> OpenReader(const std::shared_ptr<io::FileSystem>& files,
                                                   const std::string& path, Clock& clock);

// What a Reader sees. If Verify finds a fault, `corrupt` with the first.
absl::StatusOr<Contents> ReadVerified(const std::shared_ptr<io::FileSystem>& files,
                                      const std::string& path, Clock& clock);

// Ends `store` without the cost of a last write-back, by failing its journal.
void Abandon(std::unique_ptr<Backend> store, SimulatedDisk& disk);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_INSPECT_H_
