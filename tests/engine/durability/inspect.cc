#include "tests/engine/durability/inspect.h"

#include <utility>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "engine/offline/offline.h"

namespace dormouse::test {

absl::StatusOr<std::unique_ptr<Reader>> OpenReader(const std::shared_ptr<io::FileSystem>& files,
                                                   const std::string& path, Clock& clock) {
  DM_ASSIGN_OR_RETURN(auto capture, offline::CaptureStore(files, path, clock));
  return offline::ReaderOf(std::move(capture));
}

absl::StatusOr<Contents> ReadVerified(const std::shared_ptr<io::FileSystem>& files,
                                      const std::string& path, Clock& clock) {
  DM_ASSIGN_OR_RETURN(const auto capture, offline::CaptureStore(files, path, clock));
  DM_ASSIGN_OR_RETURN(const Verification verified, offline::Verify(*capture));
  if (verified.fault_count > 0) {
    return MakeError(Error::kCorrupt, "Verify says: " + verified.faults.at(0));
  }
  DM_ASSIGN_OR_RETURN(const auto reader, offline::ReaderOf(capture));
  return ContentsOf(*reader);
}

void Abandon(std::unique_ptr<Backend> store, SimulatedDisk& disk) {
  disk.SetHook([](Operation operation, const std::string& path) {
    const bool fail = operation == Operation::kWrite && path.ends_with(".log");
    return fail ? MakeError(Error::kIoError, "abandoned") : absl::OkStatus();
  });
  store.reset();
  disk.SetHook(nullptr);
}

}  // namespace dormouse::test
