// How a ledger_writer tells the process that will kill it how far it has got.

#ifndef DORMOUSE_TESTS_ENGINE_DURABILITY_REPORT_H_
#define DORMOUSE_TESTS_ENGINE_DURABILITY_REPORT_H_

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "dormouse/id.h"

namespace dormouse::test::ledger {

enum class Stage : uint8_t { kStarting, kOpening, kWriting };

// What the writers have been told. It is in shared memory, so it is exact at the moment of a kill.
struct Report {
  std::atomic<Stage> stage;
  std::atomic<int64_t> submitted;
  std::atomic<int64_t> acknowledged;
  std::atomic<Fence> fence;  // The highest.
};

// Maps the file at `path`, which starts as zeros. Null if that fails.
inline std::shared_ptr<Report> MapReport(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return nullptr;
  void* memory = ftruncate(file, sizeof(Report)) == 0
                     ? mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<Report*>(memory), [](Report* report) { munmap(report, sizeof(Report)); }};
}

}  // namespace dormouse::test::ledger

#endif  // DORMOUSE_TESTS_ENGINE_DURABILITY_REPORT_H_
