#include "format/spool.h"

#include <algorithm>

namespace dormouse::format {

void Spool::Drain(std::span<char> output) {
  size_ -= output.size();
  const auto take = [&output](std::string_view source, size_t& drained) {
    const size_t count = source.copy(output.data(), output.size(), drained);
    output = output.subspan(count);
    drained += count;
    return drained == source.size();
  };
  for (; shared_drained_ < shared_.size(); ++shared_drained_, piece_drained_ = 0) {
    const Shared& next = shared_[shared_drained_];
    if (!take(std::string_view(small_).substr(0, next.before), small_drained_) ||
        !take(next.bytes.view(), piece_drained_)) {
      return;
    }
  }
  if (take(std::string_view(small_).substr(0, small_size_), small_drained_)) Reset();
}

void Spool::Grow(size_t more) { small_.resize(std::max(small_size_ + more, 2 * small_.size())); }

void Spool::Reset() {
  constexpr size_t kLargestKept = 1 << 20;
  small_size_ = 0;
  if (small_.size() > kLargestKept) std::string().swap(small_);
  shared_.clear();
  small_drained_ = 0;
  shared_drained_ = 0;
}

}  // namespace dormouse::format
