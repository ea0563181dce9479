#include "timerwheel/wheel.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <utility>

namespace dormouse::timerwheel {
namespace {

constexpr int kDigitBits = 6;
constexpr int kTopShift = 60;
constexpr uint32_t kSlots = 1 << kDigitBits;
constexpr uint32_t kChunkSize = 32;

// The digits of a time from `shift` up. With the sign bit flipped, they sort as the times do.
uint64_t Prefix(int64_t time_us, int shift) {
  return (static_cast<uint64_t>(time_us) ^ (uint64_t{1} << 63)) >> shift;
}

}  // namespace

struct Wheel::Timer {
  int64_t due_us;
  uint64_t payload;
};

struct Wheel::Chunk {
  std::unique_ptr<Chunk> next;
  Level* level;
  Slot* slot;
  uint32_t id;
  std::array<uint32_t, kChunkSize> handles;  // Apart from the timers, to save their padding.
  std::array<Timer, kChunkSize> timers;
};

// May have both chunks and a finer level. New timers then go to the finer level.
struct Wheel::Slot {
  // One by one, as a long list would overflow the stack.
  ~Slot() {
    while (head != nullptr) head = std::move(head->next);
  }

  uint32_t last_index() const { return (count - 1) % kChunkSize; }

  std::unique_ptr<Chunk> head;  // The only chunk that may be partly full.
  std::unique_ptr<Level> finer;
  int64_t bound_us = kLatest;  // No timer in the chunks is due earlier.
  uint32_t count = 0;          // Of the timers in the chunks.
};

// Only the top level is ever empty.
struct Wheel::Level {
  Level(int digit_shift, Level* parent_level, Slot* divided)
      : shift(digit_shift), parent(parent_level), parent_slot(divided) {}

  const int shift;
  Level* const parent;
  Slot* const parent_slot;
  uint64_t occupied = 0;
  std::array<Slot, kSlots> slots;
};

Wheel::Wheel(int64_t now_us)
    : now_us_(now_us), top_(std::make_unique<Level>(kTopShift, nullptr, nullptr)) {}
Wheel::Wheel(Wheel&&) noexcept = default;
Wheel& Wheel::operator=(Wheel&&) noexcept = default;
Wheel::~Wheel() = default;

Handle Wheel::Arm(int64_t due_us, uint64_t payload) {
  const uint32_t id = places_.Add(0);
  Insert(*top_, {due_us, payload}, id, now_us_);
  next_due_us_ = std::min(next_due_us_, due_us);
  ++size_;
  return Handle{id};
}

void Wheel::Move(Handle handle, int64_t due_us) {
  const auto id = static_cast<uint32_t>(handle);
  Insert(*top_, {due_us, Take(id)}, id, now_us_);
  next_due_us_ = std::min(next_due_us_, due_us);
}

void Wheel::Cancel(Handle handle) {
  const auto id = static_cast<uint32_t>(handle);
  Take(id);
  places_.Remove(id);
  --size_;
}

size_t Wheel::memory_bytes() const {
  return level_count_ * sizeof(Level) + chunk_count_ * sizeof(Chunk) + places_.memory_bytes() +
         chunks_.memory_bytes();
}

Wheel::Progress Wheel::Collect(std::span<uint64_t> fired) {
  size_t count = 0;
  size_t cascades_left = 2 + 4 * fired.size() / kChunkSize;
  while (size_ > 0) {
    // The earliest timer is in the first slot of some level on this path.
    Level* level = top_.get();
    Slot* slot = nullptr;
    int64_t bound_us = kLatest;
    for (;; level = slot->finer.get()) {
      slot = &level->slots[std::countr_zero(level->occupied)];
      bound_us = std::min(bound_us, slot->bound_us);
      if (slot->count > 0 && slot->bound_us <= now_us_) break;
      if (slot->finer == nullptr) {
        next_due_us_ = bound_us;
        return {.fired = count, .caught_up = true};
      }
    }
    if (slot->finer != nullptr || (slot->count > kChunkSize && level->shift > 0)) {
      if (cascades_left-- == 0) return {.fired = count, .caught_up = false};
      Cascade(*level, *slot);
    } else if (!Fire(*level, *slot, fired, count)) {
      return {.fired = count, .caught_up = false};
    }
  }
  next_due_us_ = kLatest;
  return {.fired = count, .caught_up = true};
}

// Fires what is due in a slot that is a single chunk or a single microsecond. Returns false if it
// runs out of room in `fired`, of which `count` are in use.
bool Wheel::Fire(const Level& level, Slot& slot, std::span<uint64_t> fired, size_t& count) {
  const bool all_equal = level.shift == 0;
  // Erasing the last timer may free the slot, so it is not looked at again.
  for (uint32_t left = slot.count; left > 0; --left) {
    Chunk& chunk = *slot.head;
    uint32_t first = slot.last_index();
    int64_t first_us = chunk.timers[first].due_us;
    for (uint32_t i = 0; i < first && !all_equal; ++i) {
      first_us = std::min(first_us, chunk.timers[i].due_us);
    }
    slot.bound_us = first_us;
    if (first_us > now_us_) break;
    if (count == fired.size()) return false;
    while (chunk.timers[first].due_us != first_us) --first;
    fired[count++] = chunk.timers[first].payload;
    places_.Remove(chunk.handles[first]);
    Erase(chunk, first);
    --size_;
  }
  return true;
}

// Moves one chunk's timers to finer levels.
void Wheel::Cascade(Level& level, Slot& slot) {
  if (slot.finer == nullptr) Divide(level, slot);
  const Chunk& chunk = *slot.head;
  const uint32_t count = slot.last_index() + 1;
  // Lets the cache misses on the handles overlap.
  for (uint32_t i = 0; i < count; ++i) __builtin_prefetch(&places_[chunk.handles[i]], 1);
  for (uint32_t i = 0; i < count; ++i) {
    Insert(*slot.finer, chunk.timers[i], chunk.handles[i], slot.bound_us);
  }
  slot.count -= count;
  DropChunk(slot);
}

// Puts a timer in the finest level there is for it. A crowded slot that spans `focus_us` would soon
// have to cascade, so it is divided now, and later timers skip that copy.
void Wheel::Insert(Level& start, Timer timer, uint32_t handle, int64_t focus_us) {
  Level* level = &start;
  for (int shift = start.shift;; shift -= kDigitBits) {
    const uint64_t prefix = Prefix(timer.due_us, shift);
    Slot& slot = level->slots[prefix % kSlots];
    level->occupied |= uint64_t{1} << (prefix % kSlots);
    if (slot.finer == nullptr) {
      if (prefix != Prefix(focus_us, shift) || slot.count < kChunkSize || shift == 0) {
        Append(*level, slot, timer, handle);
        return;
      }
      Divide(*level, slot);
    }
    level = slot.finer.get();
  }
}

void Wheel::Divide(Level& level, Slot& slot) {
  slot.finer = std::make_unique<Level>(level.shift - kDigitBits, &level, &slot);
  ++level_count_;
}

void Wheel::Append(Level& level, Slot& slot, Timer timer, uint32_t handle) {
  if (slot.count % kChunkSize == 0) {
    auto chunk = std::make_unique_for_overwrite<Chunk>();
    chunk->next = std::move(slot.head);
    chunk->level = &level;
    chunk->slot = &slot;
    chunk->id = chunks_.Add(chunk.get());
    slot.head = std::move(chunk);
    ++chunk_count_;
  }
  slot.bound_us = std::min(slot.bound_us, timer.due_us);
  Store(*slot.head, slot.count++ % kChunkSize, timer, handle);
}

void Wheel::Store(Chunk& chunk, uint32_t index, Timer timer, uint32_t handle) {
  chunk.timers[index] = timer;
  chunk.handles[index] = handle;
  places_[handle] = chunk.id * kChunkSize + index;
}

// Erases a timer, but not its handle, and returns its payload.
uint64_t Wheel::Take(uint32_t handle) {
  const uint32_t place = places_[handle];
  Chunk& chunk = *chunks_[place / kChunkSize];
  const uint32_t index = place % kChunkSize;
  assert(chunk.handles[index] == handle);
  const uint64_t payload = chunk.timers[index].payload;
  Erase(chunk, index);
  return payload;
}

// The slot's last timer fills the hole, which keeps its chunks full.
void Wheel::Erase(Chunk& chunk, uint32_t index) {
  Level* const level = chunk.level;
  Slot& slot = *chunk.slot;
  const Chunk& head = *slot.head;
  const uint32_t last = slot.last_index();
  if (&chunk != &head || index != last) Store(chunk, index, head.timers[last], head.handles[last]);
  --slot.count;
  if (last == 0) {
    DropChunk(slot);
    Prune(level, &slot);
  }
}

void Wheel::DropChunk(Slot& slot) {
  chunks_.Remove(slot.head->id);
  slot.head = std::move(slot.head->next);
  --chunk_count_;
  if (slot.head == nullptr) slot.bound_us = kLatest;
}

// If the slot is empty, marks it so, and frees each level that this leaves empty.
void Wheel::Prune(Level* level, Slot* slot) {
  while (slot->head == nullptr && slot->finer == nullptr) {
    level->occupied &= ~(uint64_t{1} << (slot - level->slots.data()));
    if (level->occupied != 0 || level->parent == nullptr) return;
    slot = level->parent_slot;
    level = level->parent;
    slot->finer.reset();
    --level_count_;
  }
}

}  // namespace dormouse::timerwheel
