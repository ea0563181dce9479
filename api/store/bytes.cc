#include "dormouse/bytes.h"

#include <algorithm>
#include <new>

namespace dormouse {

Bytes::Bytes(std::string_view bytes) { std::ranges::copy(bytes, Allocate(bytes.size()).begin()); }

std::span<char> Bytes::Allocate(size_t size) {
  if (size == 0) return {};
  buffer_ = new (::operator new(sizeof(Buffer) + size)) Buffer{.references = 1, .size = size};
  return {reinterpret_cast<char*>(buffer_ + 1), size};
}

void Bytes::Unreference() noexcept {
  if (buffer_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) ::operator delete(buffer_);
}

}  // namespace dormouse
