#include "engine/offline/sorter.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "dormouse/errors.h"
#include "dormouse/status_macros.h"
#include "format/flat.h"
#include "format/keys.h"

namespace dormouse::offline {
namespace {

// A pair is these, its key and its value.
struct Sizes {
  uint32_t key = 0;
  uint32_t value = 0;

  explicit Sizes(const char* pair) { std::memcpy(static_cast<void*>(this), pair, sizeof *this); }
  Sizes(size_t key_size, size_t value_size)
      : key(static_cast<uint32_t>(key_size)), value(static_cast<uint32_t>(value_size)) {}
  size_t all() const { return sizeof(Sizes) + key + value; }
};

std::string_view KeyAt(const char* pair) { return {pair + sizeof(Sizes), Sizes(pair).key}; }

constexpr size_t kBufferBytes = 128 << 10;
constexpr auto kLater = [](const auto& a, const auto& b) { return a->key() > b->key(); };

}  // namespace

// A sorted stretch of the file, or the sorted slots in memory.
class Sorter::Run {
 public:
  Run(io::File& file, uint64_t begin, uint64_t end) : file_(&file), next_(begin), end_(end) {}
  Run(std::span<const Slot> slots, const char* arena) : slots_(slots), arena_(arena) {}

  std::string_view key() const { return key_; }
  std::string_view value() const {
    return {key_.data() + key_.size(), Sizes(key_.data() - sizeof(Sizes)).value};
  }

  // False at the end.
  absl::StatusOr<bool> Advance() {
    if (!slots_.empty()) {
      key_ = KeyAt(arena_ + slots_.front().offset);
      slots_ = slots_.subspan(1);
      return true;
    }
    if (used_ == buffer_.size() && next_ == end_) return false;
    DM_RETURN_IF_ERROR(Have(sizeof(Sizes)));
    const size_t size = Sizes(&buffer_[used_]).all();
    DM_RETURN_IF_ERROR(Have(size));
    key_ = KeyAt(&buffer_[used_]);
    used_ += size;
    return true;
  }

 private:
  absl::Status Have(size_t size) {
    if (buffer_.size() - used_ >= size) return absl::OkStatus();
    // Afresh, so that no run keeps the room that one large value took.
    std::string buffer = buffer_.substr(std::exchange(used_, 0));
    const size_t kept = buffer.size();
    buffer.resize(kept + std::min<uint64_t>(std::max(size - kept, kBufferBytes), end_ - next_));
    DM_ASSIGN_OR_RETURN(const size_t count, file_->Read(next_, std::span(buffer).subspan(kept)));
    next_ += count;
    buffer_.swap(buffer);
    return kept + count >= size ? absl::OkStatus()
                                : MakeError(Error::kIoError, "a temporary file has been cut short");
  }

  std::string_view key_;
  std::span<const Slot> slots_;
  const char* arena_ = nullptr;
  io::File* file_ = nullptr;
  uint64_t next_ = 0;
  uint64_t end_ = 0;
  std::string buffer_;
  size_t used_ = 0;
};

Sorter::Sorter(io::FileSystem& files, std::string path, size_t memory_bytes)
    : files_(files), path_(std::move(path)), memory_bytes_(memory_bytes) {}

Sorter::~Sorter() = default;

absl::Status Sorter::Add(std::string_view key, std::string_view value) {
  const Sizes sizes(key.size(), value.size());
  if (!slots_.empty() && arena_.size() + sizes.all() + slots_.size() * sizeof(Slot) > memory_bytes_)
    DM_RETURN_IF_ERROR(Spill());
  if (arena_.capacity() < memory_bytes_) arena_.reserve(memory_bytes_);
  std::array<char, 8> lead{};
  key.copy(lead.data(), lead.size());
  slots_.push_back({format::NumberAt({lead.data(), lead.size()}, 0), arena_.size()});
  arena_.append(format::BytesOf(sizes)).append(key).append(value);
  return absl::OkStatus();
}

void Sorter::Sort() {
  const auto before = [arena = arena_.data()](const Slot& a, const Slot& b) {
    return a.lead != b.lead ? a.lead < b.lead : KeyAt(arena + a.offset) < KeyAt(arena + b.offset);
  };
  if (!std::ranges::is_sorted(slots_, before)) std::ranges::sort(slots_, before);
}

absl::Status Sorter::Spill() {
  if (file_ == nullptr) {
    DM_ASSIGN_OR_RETURN(file_, files_.Open(path_, io::OpenMode::kCreate));
    DM_RETURN_IF_ERROR(files_.Remove(path_));
  }
  Sort();
  const uint64_t begin = file_size_;
  std::string buffer;
  for (const Slot& slot : slots_) {
    buffer.append(arena_, slot.offset, Sizes(&arena_[slot.offset]).all());
    if (buffer.size() < kBufferBytes && &slot != &slots_.back()) continue;
    DM_RETURN_IF_ERROR(file_->Write(file_size_, buffer));
    file_size_ += buffer.size();
    buffer.clear();
  }
  heap_.push_back(std::make_unique<Run>(*file_, begin, file_size_));
  slots_.clear();
  arena_.clear();
  return absl::OkStatus();
}

absl::Status Sorter::Start() {
  Sort();
  if (!slots_.empty()) heap_.push_back(std::make_unique<Run>(slots_, arena_.data()));
  for (const auto& run : heap_) DM_RETURN_IF_ERROR(run->Advance().status());
  std::ranges::make_heap(heap_, kLater);
  return absl::OkStatus();
}

std::string_view Sorter::key() const { return heap_.front()->key(); }
std::string_view Sorter::value() const { return heap_.front()->value(); }

absl::Status Sorter::Next() {
  std::ranges::pop_heap(heap_, kLater);
  DM_ASSIGN_OR_RETURN(const bool more, heap_.back()->Advance());
  if (more) {
    std::ranges::push_heap(heap_, kLater);
  } else {
    heap_.pop_back();
  }
  return absl::OkStatus();
}

}  // namespace dormouse::offline
