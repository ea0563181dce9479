// The bytes of one file on a SimulatedDisk, whose header states the model. Not thread-safe.

#ifndef DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_FILE_H_
#define DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_FILE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <span>
#include <string_view>
#include <vector>

namespace dormouse::test {

// Decides, from a seed, what becomes of each unsynced change.
class PowerCut {
 public:
  explicit PowerCut(uint64_t seed);

  bool Keeps() { return random_() % 100 < keep_percent_; }
  bool Garbles() { return random_() % 100 < garble_percent_; }
  char Noise() { return static_cast<char>(random_()); }

 private:
  std::mt19937_64 random_;
  uint64_t keep_percent_ = 0;
  uint64_t garble_percent_ = 0;
};

// Copies share their sectors, which never change once made.
class SimulatedFile {
 public:
  static constexpr size_t kSectorBytes = 512;

  uint64_t size() const { return visible_.size; }
  uint64_t used_bytes() const { return visible_.used_bytes; }

  size_t Read(uint64_t offset, std::span<char> buffer) const;
  // False if it needs more new space than `room`. What fits is written all the same.
  bool Write(uint64_t offset, std::string_view bytes, uint64_t room);
  // False, with nothing changed, if it needs more new space than `room`.
  bool Allocate(uint64_t size, uint64_t room);
  void Truncate(uint64_t size);
  void Sync();
  void FailSync() { dirty_.clear(); }
  void Suffer(PowerCut& cut);

 private:
  using Sector = std::array<char, kSectorBytes>;

  struct Image {
    const Sector& Get(size_t index) const;
    bool TakesSpace(size_t index) const;
    void Set(size_t index, std::shared_ptr<const Sector> sector);
    void Resize(uint64_t new_size);
    void FillHoles(uint64_t end);

    // Null, or past the end, where nothing has been written. Zero past `size`.
    std::vector<std::shared_ptr<const Sector>> sectors;
    size_t allocated = 0;  // So many sectors from the start take space, written or not.
    uint64_t size = 0;
    uint64_t used_bytes = 0;
  };

  void SyncSize();

  Image visible_;
  Image durable_;
  // Since the last sync:
  std::map<size_t, size_t> dirty_;  // Each sector written, and how many leading bytes are safe.
  uint64_t least_size_ = 0;
  uint64_t allocated_size_ = 0;
};

}  // namespace dormouse::test

#endif  // DORMOUSE_TESTS_SUPPORT_FAULTS_SIMULATED_FILE_H_
