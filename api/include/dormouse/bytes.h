#ifndef DORMOUSE_BYTES_H_
#define DORMOUSE_BYTES_H_

#include <atomic>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace dormouse {

// An immutable byte string whose copies share one buffer. The store keeps the buffer that a save
// gives it and hands the same one to the next load. Copies may be used from different threads.
class Bytes {
 public:
  Bytes() = default;

  // Each copies its argument. They are implicit so that `.state = "text"` reads naturally.
  Bytes(std::string_view bytes);
  Bytes(const std::string& bytes) : Bytes(std::string_view(bytes)) {}
  Bytes(const char* text) : Bytes(std::string_view(text)) {}

  // Avoids that copy: `fill(std::span<char>)` writes all `size` bytes in place.
  template <class Fill>
  static Bytes Build(size_t size, Fill&& fill) {
    Bytes bytes;
    std::forward<Fill>(fill)(bytes.Allocate(size));
    return bytes;
  }

  Bytes(const Bytes& other) noexcept : buffer_(other.buffer_) {
    if (buffer_ != nullptr) buffer_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Bytes(Bytes&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  Bytes& operator=(Bytes other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~Bytes() {
    if (buffer_ != nullptr) Unreference();
  }

  // Aligned to 8 bytes at least, unless empty.
  const char* data() const {
    return buffer_ == nullptr ? "" : reinterpret_cast<const char*>(buffer_ + 1);
  }
  size_t size() const { return buffer_ == nullptr ? 0 : buffer_->size; }
  bool empty() const { return buffer_ == nullptr; }
  std::string_view view() const { return {data(), size()}; }

  friend bool operator==(const Bytes& a, const Bytes& b) {
    return a.buffer_ == b.buffer_ || a.view() == b.view();
  }

 private:
  // The bytes follow this header in the same allocation.
  struct Buffer {
    std::atomic<size_t> references;
    size_t size;
  };

  std::span<char> Allocate(size_t size);
  void Unreference() noexcept;

  Buffer* buffer_ = nullptr;
};

}  // namespace dormouse

#endif  // DORMOUSE_BYTES_H_
