// make_fixture DIRECTORY
//
// Writes a specimen of this release's format, with what a Reader must find in it and in its backup.
// docs/durability.md says when and how to commit one.

#include <exception>
#include <iostream>
#include <string>

#include "engine/offline/offline.h"
#include "engine/store/directory.h"
#include "tests/engine/durability/inspect.h"
#include "tests/engine/durability/specimen.h"
#include "tests/support/faults/store_files.h"
#include "tests/support/testing.h"

namespace dormouse::test {
namespace {

void MakeFixture(const std::string& directory) {
  const auto disk = MakeSpecimen();
  Must(disk->Remove(engine::ReservePath(kStorePath)));  // Only zeros, which an opening makes again.
  const auto real = io::PosixFileSystem();
  CopyTree(*disk, "/", *real, directory);

  ManualClock clock(kSpecimenTime);
  const auto transcribe = [&](const char* name, const std::string& path) {
    Must(io::ReplaceFile(*real, directory, name, Transcript(*Must(OpenReader(disk, path, clock)))));
  };
  transcribe("store.jsonl", kStorePath);
  Must(offline::Restore(disk, kBackupsPath, "/restored"));
  transcribe("backups.jsonl", "/restored");
}

}  // namespace
}  // namespace dormouse::test

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: make_fixture DIRECTORY\n";
    return 2;
  }
  try {
    dormouse::test::MakeFixture(argv[1]);
  } catch (const std::exception& failure) {
    std::cerr << "make_fixture: " << failure.what() << "\n";
    return 1;
  }
}
