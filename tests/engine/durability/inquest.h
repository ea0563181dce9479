// Examines what a crash has left. Everything here throws at the first broken promise.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_INQUEST_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_INQUEST_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "dormouse/options.h"
#include "tests/engine/durability/history.h"
#include "tests/support/model/contents.h"
#include "tests/support/model/model.h"

namespace dormouse::test {

class Inquest {
 public:
  // `states` has the model after each step. It may grow, and must outlive this. `settings` are
  // those that the model's answers depend on.
  Inquest(const std::vector<Model>& states, StoreSettings settings);

  // Requires of the store on `disk` that Verify finds no fault, that a Reader sees all of one state
  // in `window` and nothing else, that recovery then serves that same state, and that the next
  // fence is new. Returns the last step with that state. It alters the disk.
  size_t ExamineStore(const std::shared_ptr<SimulatedDisk>& disk, Window window,
                      const Promises& promises);

  // Requires that each backup that was promised is there, and that each that is there restores to
  // a store which passes the examination above. Returns how many it restored: none if it has seen
  // the very same files before.
  int ExamineBackups(const std::shared_ptr<SimulatedDisk>& disk, const Promises& promises);

  // The step from which a workload can carry on, once the store on `disk` has been recovered at
  // `now`. Two steps that look alike to a Reader may not after that. It alters the disk.
  size_t StepToResume(const std::shared_ptr<SimulatedDisk>& disk, Window window, absl::Time now);

 private:
  // What a Reader saw.
  struct Sighting {
    Sighting(const Contents& contents, absl::Time at)
        : fingerprint(Fingerprint(contents)), died(contents.last_event.value_or(at)), now(at) {}

    uint64_t fingerprint;
    absl::Time died;
    absl::Time now;
  };

  size_t Examine(const std::shared_ptr<SimulatedDisk>& disk, const std::string& path,
                 const std::vector<Window>& windows, const Promises& promises);
  void ExamineBackup(const SimulatedDisk& disk, uint64_t number, Promises promises);
  size_t Match(const Contents& found, const std::vector<Window>& windows, absl::Time now);
  bool Fits(const Sighting& seen, size_t step);
  // The store at `now`, if it had got as far as `step` and its owners then died at `died`.
  Contents Expected(size_t step, absl::Time died, absl::Time now) const;
  uint64_t FingerprintOf(size_t step, absl::Time died, absl::Time now);

  const std::vector<Model>& states_;
  const StoreSettings settings_;
  std::map<std::tuple<size_t, absl::Time, absl::Time>, uint64_t> fingerprints_;
  std::set<uint64_t> backups_seen_;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_INQUEST_H_
