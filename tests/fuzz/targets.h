#ifndef DORMOUSE_TESTS_FUZZ_TARGETS_H_
#define DORMOUSE_TESTS_FUZZ_TARGETS_H_

#include <string>
#include <string_view>
#include <vector>

namespace dormouse::fuzz {

struct Target {
  std::string name;
  // Well-formed inputs to start from.
  std::vector<std::string> (*seeds)();
  // Throws if a property fails to hold. The sanitizers find the rest.
  void (*run)(std::string_view input);
};

// disk_targets.cc
Target JournalTarget();
Target RecordsTarget();
Target GzipTarget();

// line_targets.cc
Target BatchTarget();
Target DumpTarget();

}  // namespace dormouse::fuzz

#endif  // DORMOUSE_TESTS_FUZZ_TARGETS_H_
