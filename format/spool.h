#ifndef DORMOUSE_FORMAT_SPOOL_H_
#define DORMOUSE_FORMAT_SPOOL_H_

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dormouse/bytes.h"

namespace dormouse::format {

// A byte string that holds large pieces by reference, so that whoever appends them, under a mutex,
// leaves the copying to whoever drains them.
class Spool {
 public:
  void Append(std::string_view bytes) {
    // Not string::append, so that the many appends of a known size compile to a store each.
    if (small_size_ + bytes.size() > small_.size()) Grow(bytes.size());
    std::memcpy(small_.data() + small_size_, bytes.data(), bytes.size());
    small_size_ += bytes.size();
    size_ += bytes.size();
  }
  void Share(const Bytes& bytes) {
    if (bytes.size() < kSmallestShared) return Append(bytes.view());
    shared_.push_back({small_size_, bytes});
    size_ += bytes.size();
  }

  // The bytes not yet drained.
  size_t size() const { return size_; }

  // Moves the first bytes into `output`. REQUIRES: output.size() <= size().
  void Drain(std::span<char> output);

 private:
  static constexpr size_t kSmallestShared = 512;

  struct Shared {
    size_t before;  // Where it belongs in small_.
    Bytes bytes;
  };

  void Grow(size_t more);
  void Reset();

  std::string small_;
  size_t small_size_ = 0;  // How much of it is in use.
  std::vector<Shared> shared_;
  size_t size_ = 0;
  size_t small_drained_ = 0;
  size_t shared_drained_ = 0;
  size_t piece_drained_ = 0;  // Of shared_[shared_drained_].
};

}  // namespace dormouse::format

#endif  // DORMOUSE_FORMAT_SPOOL_H_
