#include "tests/engine/durability/kills.h"

#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <random>
#include <stdexcept>
#include <vector>

#include "absl/time/clock.h"
#include "tests/engine/durability/audit.h"
#include "tests/engine/durability/report.h"
#include "tests/support/testing.h"

namespace dormouse::test {

using ledger::Stage;

WriterProcess::WriterProcess(const ScratchDirectory& scratch, int saves_in_flight,
                             const std::string& durability, const std::string& memory_budget) {
  std::vector<std::string> words = {LEDGER_WRITER,      scratch / "store",
                                    scratch / "report", std::to_string(saves_in_flight),
                                    durability,         memory_budget};
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  Require(posix_spawn(&process_, argv[0], nullptr, nullptr, argv.data(), environ) == 0,
          "cannot run " + words[0]);
}

WriterProcess::~WriterProcess() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

void WriterProcess::Await(const std::function<bool()>& condition) {
  while (waitpid(process_, nullptr, WNOHANG) == 0) {
    if (condition()) return;
    absl::SleepFor(absl::Microseconds(200));
  }
  process_ = 0;
  throw std::runtime_error("the writer ended by itself");
}

void KillWriters(uint64_t seed, int kills, const std::string& durability,
                 const std::string& memory_budget, KillTally& tally) {
  std::mt19937_64 random(seed);
  const ScratchDirectory scratch;
  const std::shared_ptr<ledger::Report> report = ledger::MapReport(scratch / "report");
  Require(report != nullptr, "cannot map the report");
  int64_t found = 0;  // The last save that the last audit found.
  for (int count = 0; count < kills; ++count) {
    report->stage = Stage::kStarting;
    const bool early = random() % 3 == 0;
    const int64_t goal = found + 1 + static_cast<int64_t>(random() % 100);
    const uint64_t longest_delay = uint64_t{1000} << random() % 6;
    {
      WriterProcess writer(scratch, random() % 3 == 0 ? 1 : 32, durability, memory_budget);
      // The moment is counted from some progress, so that a slow machine does not kill every writer
      // before it has done anything.
      writer.Await(
          [&] { return early ? report->stage != Stage::kStarting : report->acknowledged >= goal; });
      const absl::Time moment = absl::Now() + absl::Microseconds(random() % longest_delay);
      writer.Await([&] { return absl::Now() >= moment; });
    }

    // Most audits are of a copy, which leaves the next writer a crashed store to recover.
    std::string audited = scratch / "store";
    if (random() % 4 != 0 && std::filesystem::exists(audited)) {
      audited = scratch / "copy";
      std::filesystem::remove_all(audited);
      std::filesystem::copy(scratch / "store", audited, std::filesystem::copy_options::recursive);
    }
    found = ledger::Audit(
        io::PosixFileSystem(), audited,
        {std::max(found, report->acknowledged.load()), report->submitted, report->fence});
    ++tally.kills;
    if (report->stage == Stage::kOpening) ++tally.while_opening;
  }
  tally.saves += report->acknowledged;
}

}  // namespace dormouse::test
