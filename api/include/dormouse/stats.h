#ifndef DORMOUSE_STATS_H_
#define DORMOUSE_STATS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "dormouse/histogram.h"
#include "dormouse/instance.h"

namespace dormouse {

// The instances of one type, version and affinity.
struct KindStats {
  std::string type{};
  std::string version{};
  std::optional<std::string> affinity{};
  Named<uint64_t> by_status{};  // By the status's name. Those with none are left out.
  uint64_t uninitialized = 0;
  // Since when the one that has waited longest has been runnable.
  std::optional<absl::Time> runnable_since{};
  bool activatable = false;  // One is runnable, and no live owner serves it.

  static void Fields(auto& self, auto&& visit) {
    visit("type", self.type);
    visit("version", self.version);
    visit("affinity", self.affinity);
    visit("by_status", self.by_status);
    visit("uninitialized", self.uninitialized);
    visit("runnable_since", self.runnable_since);
    visit("activatable", self.activatable);
  }
};

// An owner that is live.
struct LeaseStats {
  std::string machine{};
  std::string address{};
  std::vector<std::string> types{};
  std::vector<std::string> versions{};
  bool remote = false;
  uint64_t locks = 0;
  std::optional<absl::Duration> time_left{};  // None if it lasts as long as the store's process.

  static void Fields(auto& self, auto&& visit) {
    visit("machine", self.machine);
    visit("address", self.address);
    visit("types", self.types);
    visit("versions", self.versions);
    visit("remote", self.remote);
    visit("locks", self.locks);
    visit("time_left", self.time_left);
  }
};

// Counts of what has happened, and distributions, run from Store::Open.
struct Stats {
  std::vector<KindStats> kinds{};    // Sorted.
  std::vector<LeaseStats> leases{};  // By machine.
  uint64_t instances = 0;
  uint64_t locked = 0;
  uint64_t owners = 0;          // Those that are live.
  uint64_t early_messages = 0;  // Waiting for an instance to add their keys.
  uint64_t dead_letters = 0;

  // How long the instance that has waited longest has been runnable. No timer that could be claimed
  // is more overdue than this.
  absl::Duration oldest_overdue{};
  // From a timer's due time, or from its save if that was later, to its first claim.
  Distribution timer_lateness_us{};
  // From call to answer, for one call in 16.
  Distribution load_us{};
  Distribution save_us{};

  uint64_t lost_leases = 0;  // Those that lapsed, and those that opening found left by a crash.
  uint64_t clock_steps = 0;
  uint64_t busy_answers = 0;
  uint64_t recoveries = 0;  // From failures of the disk.

  absl::Duration write_back_lag{};  // About how old the oldest change is that only the journal has.
  uint64_t unwritten_bytes = 0;     // The memory that such changes take.
  // How full the fullest bound on unfinished work is. From 1 on the store is stalled: calls that
  // would change it wait, or are `busy`.
  double pressure = 0;
  bool disk_full = false;
  uint64_t memory_bytes = 0;  // What counts against `memory_budget`.
  uint64_t disk_bytes = 0;
  uint64_t journal_bytes = 0;  // Of those.

  static void Fields(auto& self, auto&& visit) {
    visit("kinds", self.kinds);
    visit("leases", self.leases);
    visit("instances", self.instances);
    visit("locked", self.locked);
    visit("owners", self.owners);
    visit("early_messages", self.early_messages);
    visit("dead_letters", self.dead_letters);
    visit("oldest_overdue", self.oldest_overdue);
    visit("timer_lateness_us", self.timer_lateness_us);
    visit("load_us", self.load_us);
    visit("save_us", self.save_us);
    visit("lost_leases", self.lost_leases);
    visit("clock_steps", self.clock_steps);
    visit("busy_answers", self.busy_answers);
    visit("recoveries", self.recoveries);
    visit("write_back_lag", self.write_back_lag);
    visit("unwritten_bytes", self.unwritten_bytes);
    visit("pressure", self.pressure);
    visit("disk_full", self.disk_full);
    visit("memory_bytes", self.memory_bytes);
    visit("disk_bytes", self.disk_bytes);
    visit("journal_bytes", self.journal_bytes);
  }
};

}  // namespace dormouse

#endif  // DORMOUSE_STATS_H_
