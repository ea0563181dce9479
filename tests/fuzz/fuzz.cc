// fuzz --target=NAME [LIBFUZZER_OPTION...] CORPUS
//
// One libFuzzer program for all of our decoders. It first adds to CORPUS seeds from a real store.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <span>
#include <string>
#include <string_view>

#include "absl/strings/str_format.h"
#include "engine/io/file_system.h"
#include "tests/fuzz/targets.h"
#include "tests/support/testing.h"

namespace dormouse::fuzz {
namespace {

const Target* chosen = nullptr;

void Choose(std::span<char*> arguments) {
  static const std::array targets{JournalTarget(), RecordsTarget(), GzipTarget(), BatchTarget(),
                                  DumpTarget()};
  for (const Target& target : targets) {
    if (arguments.size() > 2 && arguments[1] == "--target=" + target.name) chosen = &target;
  }
  if (chosen == nullptr) {
    std::cerr << "Usage: fuzz --target=NAME [LIBFUZZER_OPTION...] CORPUS\nThe names:";
    for (const Target& target : targets) std::cerr << " " << target.name;
    std::cerr << "\n";
    std::exit(2);
  }
  // A file in its place is an input to run again.
  const std::string corpus = arguments.back();
  const auto files = io::PosixFileSystem();
  if (!files->MakeDirectory(corpus).ok()) return;
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    const std::string path = absl::StrFormat("%s/seed-%d", corpus, ++number);
    test::Must(test::Must(files->Open(path, io::OpenMode::kCreate))->Write(0, seed));
  }
}

}  // namespace
}  // namespace dormouse::fuzz

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  dormouse::fuzz::Choose({*argv, static_cast<size_t>(*argc)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  dormouse::fuzz::chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
