#ifndef DORMOUSE_ENGINE_OFFLINE_SORTER_H_
#define DORMOUSE_ENGINE_OFFLINE_SORTER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "engine/io/file_system.h"

namespace dormouse::offline {

// Sorts keys with values in bounded memory, by way of a file that has no name.
class Sorter {
 public:
  // The file is made at `path`, if it is needed, and removed at once.
  Sorter(io::FileSystem& files, std::string path, size_t memory_bytes);
  ~Sorter();

  absl::Status Add(std::string_view key, std::string_view value);

  // Ends the adding, and goes to the first key. Equal keys come together, in any order.
  absl::Status Start();
  bool done() const { return heap_.empty(); }
  // These last until Next. They REQUIRE: !done().
  std::string_view key() const;
  std::string_view value() const;
  absl::Status Next();

 private:
  class Run;
  struct Slot {
    uint64_t lead;  // The first 8 bytes of the key, which spare most comparisons a trip to memory.
    size_t offset;
  };

  void Sort();
  absl::Status Spill();

  io::FileSystem& files_;
  const std::string path_;
  const size_t memory_bytes_;
  std::string arena_;
  std::vector<Slot> slots_;
  std::unique_ptr<io::File> file_;
  uint64_t file_size_ = 0;
  std::vector<std::unique_ptr<Run>> heap_;
};

}  // namespace dormouse::offline

#endif  // DORMOUSE_ENGINE_OFFLINE_SORTER_H_
