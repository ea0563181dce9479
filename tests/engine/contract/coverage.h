#ifndef DORMOUSE_TESTS_ENGINE_CONTRACT_COVERAGE_H_
#define DORMOUSE_TESTS_ENGINE_CONTRACT_COVERAGE_H_

#include <atomic>
#include <map>
#include <string>

#include "tests/support/model/model.h"

namespace dormouse::test {

// What the games reached, so that the test cannot pass by doing little.
struct Coverage {
  // Puts all that answers should show into `seen`, with counts of zero.
  Coverage();

  // Counts an answer on which the store and `model` have just agreed.
  void Count(const Command& command, const Outcome& outcome, const Model& model);

  std::map<std::string, int> seen;
  // Counted only between an open and its close, which may write back whatever the budget.
  std::atomic<int> tables_written = 0;
  std::atomic<int> table_reads = 0;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_CONTRACT_COVERAGE_H_
