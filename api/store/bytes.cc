#include "dormouse/bytes.h"

#include <bit>
#include <new>

namespace dormouse {
namespace {

thread_local bool spare_gone = false;  // Other thread-locals may free Bytes later still.

// Each save frees one state and makes another of much the same size. From about 1 KiB, glibc does
// both by its slow path, through memory that is not in the cache. So each thread keeps the last.
class Spare {
 public:
  Spare() = default;
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() {
    ::operator delete(memory_);
    spare_gone = true;
  }

  static void* Allocate(size_t size) {
    if (!Suits(size) || Mine().capacity_ != CapacityFor(size))
      return ::operator new(CapacityFor(size));
    Mine().capacity_ = 0;
    return std::exchange(Mine().memory_, nullptr);
  }

  static void Free(void* memory, size_t size) {
    if (Suits(size)) {
      Mine().capacity_ = CapacityFor(size);
      std::swap(Mine().memory_, memory);
    }
    ::operator delete(memory);
  }

 private:
  static bool Suits(size_t size) { return size >= 1024 && size <= 64 << 10 && !spare_gone; }
  // Rounded up by at most a sixteenth, so that near sizes can share.
  static size_t CapacityFor(size_t size) {
    if (size < 1024 || size > 64 << 10) return size;
    const size_t step = std::bit_floor(size) / 16;
    return (size + step - 1) & ~(step - 1);
  }
  static Spare& Mine() {
    thread_local Spare spare;
    return spare;
  }

  void* memory_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace

Bytes::Bytes(std::string_view bytes) { bytes.copy(Allocate(bytes.size()).data(), bytes.size()); }

std::span<char> Bytes::Allocate(size_t size) {
  if (size == 0) return {};
  buffer_ = new (Spare::Allocate(sizeof(Buffer) + size)) Buffer{.references = 1, .size = size};
  return {reinterpret_cast<char*>(buffer_ + 1), size};
}

void Bytes::Unreference() noexcept {
  if (buffer_->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    Spare::Free(buffer_, sizeof(Buffer) + buffer_->size);
  }
}

}  // namespace dormouse
