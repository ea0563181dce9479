#ifndef DORMOUSE_TESTS_TOOLS_MIGRATION_FILES_H_
#define DORMOUSE_TESTS_TOOLS_MIGRATION_FILES_H_

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/support/testing.h"
#include "tests/tools/cli/shell.h"

namespace dormouse::test {

class WithFiles : public ::testing::Test {
 protected:
  // Returns its path.
  std::string Write(const std::string& name, const std::string& text) {
    const std::filesystem::path path = scratch_ / name;
    std::filesystem::create_directories(path.parent_path());
    EXPECT_TRUE((std::ofstream(path, std::ios::binary) << text << std::flush).good());
    return path;
  }

  // Returns what the command printed, with single spaces.
  std::string Run(int exit_code, const std::string& command) {
    Shell::Outcome outcome = Shell(scratch_.path(), "unset DORMOUSE_CONFIG\n" + command).Finish();
    EXPECT_EQ(outcome.exit_code, exit_code) << command << '\n' << outcome.output;
    std::erase_if(outcome.output, [last = '\n'](char c) mutable {
      return std::exchange(last, c) == ' ' && c == ' ';
    });
    return outcome.output;
  }

  ScratchDirectory scratch_;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_TOOLS_MIGRATION_FILES_H_
