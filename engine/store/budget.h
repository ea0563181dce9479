#ifndef DORMOUSE_ENGINE_STORE_BUDGET_H_
#define DORMOUSE_ENGINE_STORE_BUDGET_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "engine/journal/journal.h"

namespace dormouse::engine {

// Every size that follows from Options::memory_budget.
struct Budget {
  explicit Budget(uint64_t total)
      : block_cache(std::max<uint64_t>(total / 8, 256 << 10)),
        image(total / 32 * 19),
        unwritten(total / 8 * 5),
        write_back(total / 32 * 13),
        unsynced(std::max<uint64_t>(total / 4, 1 << 20)),
        backlog(std::max<uint64_t>(total / 16, 1 << 20)),
        claim(total / 8),
        journal(2 * std::clamp<uint64_t>(total, 512 << 10, 1 << 30)),
        segment(std::clamp<uint64_t>(std::bit_floor(total / 16), journal::Journal::kSmallestSegment,
                                     32 << 20)) {}

  uint64_t block_cache;
  // Resident instances and queues. What this and the block cache leave of the budget is for the
  // memtables, compaction, and the allocator, whose threads do not share what they have freed.
  uint64_t image;
  uint64_t unwritten;   // Changes that are not yet flushed, in the image or the memtables.
  uint64_t write_back;  // One starts when those take this much.
  uint64_t unsynced;    // What the journal has yet to sync.
  uint64_t backlog;     // Saves that are waiting for a read.
  uint64_t claim;       // The states that one claim returns.
  // On disk. A write-back starts after this much journal at the latest, which may reach twice as
  // much.
  uint64_t journal;
  uint64_t segment;
};

}  // namespace dormouse::engine

#endif  // DORMOUSE_ENGINE_STORE_BUDGET_H_
