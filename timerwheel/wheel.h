// A hierarchical timer wheel that is exact to the microsecond over all of int64_t. It has no clock,
// thread or callback, and needs only the standard library.
//
// A time is read as 11 digits of 6 bits. A level has a slot for each value of one digit, and a mask
// of the slots in use, so empty time is skipped in one instruction. A slot keeps its timers
// unsorted, in chunks of 32. When the first slot comes due, it is searched if it is a single chunk.
// Otherwise it cascades, a few chunks a call, into a finer level. So a timer is copied at most once
// for each level, and one that is moved or cancelled in good time is never sorted at all.
//
// Unlike in the classic wheel, a finer level hangs from the slot that it divides, and is freed when
// it empties. While time runs forward that makes the usual single chain of levels around the
// present. But no timer's place depends on the present, so nothing wraps or overflows, and a step
// back or a timer in the past is no special case: it starts a second chain.
//
// A timer takes about 26 bytes. Of those, 22 are freed as slots empty, and the 4 of its handle are
// kept for reuse.

#ifndef DORMOUSE_TIMERWHEEL_WHEEL_H_
#define DORMOUSE_TIMERWHEEL_WHEEL_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>

#include "timerwheel/table.h"

namespace dormouse::timerwheel {

// Valid from Arm until the timer is cancelled or fired. After that it may name another timer.
enum class Handle : uint32_t { kNone = 0 };

// Holds up to 2^31 timers. Times are microseconds from any epoch. Not thread-safe.
class Wheel {
 public:
  struct Progress {
    size_t fired;    // How many payloads were written.
    bool caught_up;  // Whether no timer that is due remains.
  };

  explicit Wheel(int64_t now_us);
  // A wheel that was moved from may only be assigned to or destroyed.
  Wheel(Wheel&&) noexcept;
  Wheel& operator=(Wheel&&) noexcept;
  ~Wheel();

  // Each takes constant time. `due_us` may be in the past. `handle` must be valid.
  Handle Arm(int64_t due_us, uint64_t payload);
  void Move(Handle handle, int64_t due_us);
  void Cancel(Handle handle);

  // Removes timers that are due at or before `now_us` and writes their payloads to `fired`,
  // earliest first; equal times come in any order. `now_us` may jump either way by any amount.
  //
  // A call cascades at most 64 + 4 * fired.size() timers, so it may stop with few or none fired:
  // call again until it has caught up. Any other call may come in between.
  Progress Advance(int64_t now_us, std::span<uint64_t> fired) {
    now_us_ = now_us;
    if (now_us < next_due_us_) return {.fired = 0, .caught_up = true};
    return Collect(fired);
  }

  // A time before which no timer is due, or nothing if there is none. Once Advance has caught up it
  // is later than that call's `now_us`. Moves and cancels can leave it early, but sleeping until it
  // and catching up, over and over, reaches the next timer within 13 rounds.
  std::optional<int64_t> NextDue() const {
    return size_ == 0 ? std::nullopt : std::optional(next_due_us_);
  }

  size_t size() const { return size_; }
  // What the wheel has asked of the allocator.
  size_t memory_bytes() const;

 private:
  struct Timer;
  struct Chunk;
  struct Slot;
  struct Level;

  static constexpr int64_t kLatest = std::numeric_limits<int64_t>::max();

  Progress Collect(std::span<uint64_t> fired);
  bool Fire(const Level& level, Slot& slot, std::span<uint64_t> fired, size_t& count);
  void Cascade(Level& level, Slot& slot);
  void Insert(Level& start, Timer timer, uint32_t handle, int64_t focus_us);
  void Divide(Level& level, Slot& slot);
  void Append(Level& level, Slot& slot, Timer timer, uint32_t handle);
  void Store(Chunk& chunk, uint32_t index, Timer timer, uint32_t handle);
  uint64_t Take(uint32_t handle);
  void Erase(Chunk& chunk, uint32_t index);
  void DropChunk(Slot& slot);
  void Prune(Level* level, Slot* slot);

  int64_t now_us_;
  int64_t next_due_us_ = kLatest;
  size_t size_ = 0;
  size_t chunk_count_ = 0;
  size_t level_count_ = 1;
  std::unique_ptr<Level> top_;
  // A handle leads to a place, which is a chunk's id and an index in half the bytes of a pointer.
  internal::Table<uint32_t> places_;
  internal::Table<Chunk*> chunks_;
};

}  // namespace dormouse::timerwheel

#endif  // DORMOUSE_TIMERWHEEL_WHEEL_H_
