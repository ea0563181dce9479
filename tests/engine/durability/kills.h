// Kills a process that is writing to real files, again and again, and audits what it leaves.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_KILLS_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_KILLS_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

#include "tests/support/testing.h"

namespace dormouse::test {

// A ledger_writer, of the store "store" in `scratch`, with its report in "report" there. Destroying
// it sends SIGKILL.
class WriterProcess {
 public:
  // The settings are as SetByName reads them.
  WriterProcess(const ScratchDirectory& scratch, int saves_in_flight, const std::string& durability,
                const std::string& memory_budget);
  WriterProcess(const WriterProcess&) = delete;
  WriterProcess& operator=(const WriterProcess&) = delete;
  ~WriterProcess();

  // Throws if the writer has ended, which it does only if something is wrong.
  void Await(const std::function<bool()>& condition);

 private:
  pid_t process_ = 0;  // Zero once it has been waited for.
};

struct KillTally {
  uint64_t kills = 0;
  uint64_t while_opening = 0;
  uint64_t saves = 0;  // That were acknowledged.
};

// All on one new store. Throws at the first broken promise.
void KillWriters(uint64_t seed, int kills, const std::string& durability,
                 const std::string& memory_budget, KillTally& tally);

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_KILLS_H_
