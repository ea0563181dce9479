// Fixtures for tests that run the real `dormouse` program in a scratch directory.

#ifndef DORMOUSE_TESTS_TOOLS_CLI_FIXTURE_H_
#define DORMOUSE_TESTS_TOOLS_CLI_FIXTURE_H_

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "dormouse/admin.h"
#include "tests/support/testing.h"
#include "tests/tools/cli/shell.h"

namespace dormouse::test {

std::string ContentsOf(const std::string& path);
std::vector<std::string> LinesOf(const std::string& text);

class Program : public ::testing::Test {
 protected:
  // Returns what the command printed, to either stream.
  std::string Expect(int exit_code, const std::string& command, const std::string& part = "");
  // The same, with a terminal for all three streams, at which `typed` is typed.
  std::string OnTerminal(int exit_code, const std::string& command, const std::string& typed = "");

  void WriteFile(const std::string& name, const std::string& contents);
  // The contents and the time of writing of each file under `directory`.
  std::map<std::string, std::string> FilesOf(const std::string& directory);

  ScratchDirectory scratch_;
};

// The instances of the store `s`. The first two digits tell them apart.
inline constexpr const char* kSleeper = "6f1c0a52-9d3e-4b7a-8c41-2e5f7b9d0a13";  // Has everything.
inline constexpr const char* kOverdue = "6e000000-0000-4000-8000-000000000002";
inline constexpr const char* kPaused = "a0000000-0000-4000-8000-000000000003";  // Has hostile text.
inline constexpr const char* kDone = "b0000000-0000-4000-8000-000000000004";
inline constexpr const char* kBlank = "c0000000-0000-4000-8000-000000000005";  // Uninitialized.

// Starts with a closed store `s`, which also has an early message, remembered ids and two dead
// letters: one sent to kDone, and one to the key `nobody`.
class Stocked : public Program {
 protected:
  void SetUp() override;

  // A process that has `s` open. As web-1 it has locked kOverdue and saved it the state "live",
  // which only the journal has. Destroying the result kills it.
  std::unique_ptr<Shell> StartWriter();

  WholeInstance Get(const char* id, const std::string& store = "s");
  StoreInfo Info(const std::string& store = "s");
  // The first two digits of the ids that `list s` gives, sorted: "6e 6f".
  std::string Listed(const std::string& options);
  // Adds instances of the type `crowd`.
  void AddCrowd(int count);
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_TOOLS_CLI_FIXTURE_H_
