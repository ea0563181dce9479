#ifndef DORMOUSE_TIMERWHEEL_TABLE_H_
#define DORMOUSE_TIMERWHEEL_TABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace dormouse::timerwheel::internal {

// Plain values under small ids, which start at 1 and are reused. It grows a page at a time, so
// growing copies no value, and it never shrinks.
template <class T>
class Table {
 public:
  uint32_t Add(T value) {
    uint32_t id = first_free_;
    if (id != 0) {
      first_free_ = At(id).next_free;
    } else {
      id = ++highest_;
      if (id / kPageSize == pages_.size()) pages_.push_back(std::make_unique<Page>());
    }
    At(id).value = value;
    return id;
  }

  void Remove(uint32_t id) {
    At(id).next_free = first_free_;
    first_free_ = id;
  }

  T& operator[](uint32_t id) { return At(id).value; }

  size_t memory_bytes() const {
    return pages_.size() * sizeof(Page) + pages_.capacity() * sizeof(pages_[0]);
  }

 private:
  union Cell {
    T value;
    uint32_t next_free;
  };
  static constexpr uint32_t kPageSize = 4096 / sizeof(Cell);
  using Page = std::array<Cell, kPageSize>;

  Cell& At(uint32_t id) { return (*pages_[id / kPageSize])[id % kPageSize]; }

  std::vector<std::unique_ptr<Page>> pages_;
  uint32_t first_free_ = 0;
  uint32_t highest_ = 0;
};

}  // namespace dormouse::timerwheel::internal

#endif  // DORMOUSE_TIMERWHEEL_TABLE_H_
