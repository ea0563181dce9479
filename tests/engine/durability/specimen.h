// A small store with every kind of record, and its records as they lie on the disk.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_SPECIMEN_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_SPECIMEN_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/admin.h"
#include "format/keys.h"
#include "tests/support/faults/simulated_disk.h"

namespace dormouse::test {

// When the last thing happens to a specimen.
inline constexpr absl::Time kSpecimenTime = absl::FromUnixSeconds(1'893'456'100);

// A disk with a store at kStorePath, whose process has died, and one backup at kBackupsPath. The
// database and the journal each have every kind of record. The journal's last sync adds only an
// event.
std::shared_ptr<SimulatedDisk> MakeSpecimen();

// What an instance of a specimen starts with, unless it has some special state for good.
inline std::string FirstStateOf(InstanceId id) { return "the state of " + id.ToString(); }

// The settings and then each entry, as lines of JSON.
std::string Transcript(const Reader& reader);

struct StoredRecords {
  struct Row {
    format::Family family{};
    std::string key{};
    std::string value{};
  };
  std::vector<Row> rows{};             // Of the database.
  std::vector<std::string> changes{};  // Those of the journal that the database lacks.
};
// It alters the database's files, as an opening would.
StoredRecords ReadStoredRecords(const std::shared_ptr<io::FileSystem>& files,
                                const std::string& path);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_SPECIMEN_H_
