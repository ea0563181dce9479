// Settings of a store, of one opening, of an owner and of a call.

#ifndef DORMOUSE_OPTIONS_H_
#define DORMOUSE_OPTIONS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "dormouse/clock.h"
#include "dormouse/events.h"
#include "dormouse/id.h"
#include "dormouse/instance.h"

namespace dormouse {

// What happens to the record of an instance that completes.
enum class CompletionAction : uint8_t { kDelete, kKeep };
constexpr auto Names(CompletionAction /*tag*/) { return std::array{"delete", "keep"}; }

// How states are stored. Compression runs in the background, and a store may hold both kinds.
enum class Encoding : uint8_t { kNone, kGzip };
constexpr auto Names(Encoding /*tag*/) { return std::array{"none", "gzip"}; }

// What an acknowledged change survives.
enum class Durability : uint8_t {
  kPower,    // A power cut.
  kProcess,  // The death of the process. It is synced in the background within 100 ms.
};
constexpr auto Names(Durability /*tag*/) { return std::array{"power", "process"}; }

// What a load or a create does on finding the instance locked. All but the first give `locked`
// when the call's timeout passes.
enum class LockedAction : uint8_t {
  kNone,        // Fails at once.
  kBasic,       // Retries after delays that grow exponentially, with jitter.
  kAggressive,  // Retries at a short, fixed interval.
  kWait,        // Queues, first come first served, and is woken by the release.
};
constexpr auto Names(LockedAction /*tag*/) {
  return std::array{"none", "basic", "aggressive", "wait"};
}

// Kept in the store, so that every tool obeys them. One that is given at open replaces the kept
// one. Past a limit the answer is `too_large`; lowering a limit never stops a load.
struct StoreSettings {
  std::optional<CompletionAction> completion{};
  std::optional<Encoding> encoding{};
  // An instance whose claims end this many times running without a save is suspended, with the
  // reason `quarantined`. From 1 to 1,000.
  std::optional<uint64_t> max_attempts{};
  // Purges in the background what is older than this. Infinite, or as text `off`, for never.
  std::optional<absl::Duration> retention{};
  // Queries on these properties use an index. As text, names with commas between them. The opening
  // that changes the list reads every instance.
  std::optional<std::vector<std::string>> indexed_properties{};
  std::optional<uint64_t> max_state_bytes{};
  std::optional<uint64_t> max_value_bytes{};  // A message, or a metadata, key or property value.
  std::optional<uint64_t> max_name_bytes{};   // A key, a type, a version or any name.
  std::optional<uint64_t> max_timers{};       // This and the rest count in one instance.
  std::optional<uint64_t> max_keys{};
  std::optional<uint64_t> max_bookmarks{};
  std::optional<uint64_t> max_properties{};
  std::optional<uint64_t> max_messages{};  // Also those that wait for one key.

  // What a new store starts with.
  static StoreSettings Defaults() {
    return {.completion = CompletionAction::kDelete,
            .encoding = Encoding::kNone,
            .max_attempts = 10,
            .retention = absl::InfiniteDuration(),
            .indexed_properties = std::vector<std::string>(),
            .max_state_bytes = 64 << 20,
            .max_value_bytes = 4 << 20,
            .max_name_bytes = 1 << 10,
            .max_timers = 10'000,
            .max_keys = 10'000,
            .max_bookmarks = 10'000,
            .max_properties = 10'000,
            .max_messages = 100'000};
  }

  static void Fields(auto& self, auto&& visit) {
    visit("completion", self.completion);
    visit("encoding", self.encoding);
    visit("max_attempts", self.max_attempts);
    visit("retention", self.retention);
    visit("indexed_properties", self.indexed_properties);
    visit("max_state_bytes", self.max_state_bytes);
    visit("max_value_bytes", self.max_value_bytes);
    visit("max_name_bytes", self.max_name_bytes);
    visit("max_timers", self.max_timers);
    visit("max_keys", self.max_keys);
    visit("max_bookmarks", self.max_bookmarks);
    visit("max_properties", self.max_properties);
    visit("max_messages", self.max_messages);
  }
};

// One opening of a store.
struct Options {
  StoreSettings settings{};
  Durability durability = Durability::kPower;
  // For everything that the store holds in memory. At least 64 KiB.
  uint64_t memory_budget = 512 << 20;
  // How long a blocking call waits for an overloaded store before it too answers `busy`.
  absl::Duration busy_timeout = absl::Seconds(30);
  // How often the store looks for activatable instances, in real time.
  absl::Duration detection_period = absl::Seconds(5);
  // When false, the store is new and lives in memory alone, outside `memory_budget`, and the path
  // is only its name. Nothing survives its closing.
  bool persistence = true;
  // When false, opening a path that holds no store is `not_found`.
  bool create_if_missing = true;
  // When true, it will close again soon, so another opening waits up to its `busy_timeout` rather
  // than give `in_use`. A guest makes no store.
  bool guest = false;
  // When true, callbacks run only inside Store::Poll. Otherwise a thread of the store runs them.
  bool polled = false;
  std::shared_ptr<Clock> clock = Clock::System();
  // Hears of each event, in order, within 100 ms of its being durable, on a thread of its own. It
  // may use the store but not close it.
  std::function<void(const Event&)> listener{};

  // Those that can be given as text.
  static void Fields(auto& self, auto&& visit) {
    StoreSettings::Fields(self.settings, visit);
    visit("durability", self.durability);
    visit("memory_budget", self.memory_budget);
    visit("busy_timeout", self.busy_timeout);
    visit("detection_period", self.detection_period);
    visit("persistence", self.persistence);
  }
};

// How an owner holds and waits for locks.
struct LockSettings {
  // The lease lapses `lock_renewal_period` + `lock_grace` after its last renewal.
  absl::Duration lock_renewal_period = absl::Seconds(30);
  absl::Duration lock_grace = absl::Seconds(30);
  LockedAction locked_action = LockedAction::kNone;

  static void Fields(auto& self, auto&& visit) {
    visit("lock_renewal_period", self.lock_renewal_period);
    visit("lock_grace", self.lock_grace);
    visit("locked_action", self.locked_action);
  }
};

// What a Host (dormouse/host.h) does with an instance whose handler has thrown.
enum class UnhandledAction : uint8_t { kAbandon, kCancel, kTerminate, kAbandonAndSuspend };
constexpr auto Names(UnhandledAction /*tag*/) {
  return std::array{"abandon", "cancel", "terminate", "abandon_and_suspend"};
}

// How a Host keeps instances in memory. Both times count from an instance's becoming idle, and may
// be infinite.
struct HostSettings {
  absl::Duration time_to_persist = absl::InfiniteDuration();  // Then it is saved, and stays locked.
  absl::Duration time_to_unload = absl::Minutes(1);           // Then it is saved and unlocked.
  UnhandledAction unhandled_action = UnhandledAction::kAbandonAndSuspend;

  static void Fields(auto& self, auto&& visit) {
    visit("time_to_persist", self.time_to_persist);
    visit("time_to_unload", self.time_to_unload);
    visit("unhandled_action", self.unhandled_action);
  }
};

// One running host.
struct OwnerOptions {
  std::string machine{};  // Not empty.
  std::string address{};  // Optional. `locked` quotes it.
  // It claims instances of these types, and of those that are their HashedName. It can load any.
  std::vector<std::string> types{};
  // Unless empty, it claims only these versions: each exact, or with one `*` for any text.
  std::vector<std::string> versions{};
  LockSettings locks{};
  // When true, the lease lasts as long as the Owner. When false, call Owner::Renew.
  bool auto_renew = true;

  static void Fields(auto& self, auto&& visit) {
    visit("machine", self.machine);
    visit("address", self.address);
    visit("types", self.types);
    visit("versions", self.versions);
    LockSettings::Fields(self.locks, visit);
    visit("auto_renew", self.auto_renew);
  }
};

struct NewInstance {
  InstanceId id{};
  std::string type{};

  static void Fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("type", self.type);
  }
};

struct LoadOptions {
  // Loads an instance that has no state yet, which is otherwise `not_ready`.
  bool accept_uninitialized = false;
  bool accept_suspended = false;
  // Replaces the owner's for this call.
  std::optional<LockedAction> locked_action{};
  // How long the locked action may go on.
  absl::Duration timeout = absl::Seconds(30);

  static void Fields(auto& self, auto&& visit) {
    visit("accept_uninitialized", self.accept_uninitialized);
    visit("accept_suspended", self.accept_suspended);
    visit("locked_action", self.locked_action);
    visit("timeout", self.timeout);
  }
};

struct ClaimOptions {
  // At least 1. A claim may return fewer than are runnable: at most 1,024, and fewer still when
  // their blobs would fill a good part of the memory budget.
  uint64_t max = 1;
  // How long to wait when none is runnable. May be absl::InfiniteDuration().
  absl::Duration wait = absl::ZeroDuration();

  static void Fields(auto& self, auto&& visit) {
    visit("max", self.max);
    visit("wait", self.wait);
  }
};

// `invalid`, naming a field whose value is out of its range.
absl::Status CheckRanges(const Options& options);
absl::Status CheckRanges(const LockSettings& settings);
absl::Status CheckRanges(const HostSettings& settings);

// Sets the field called `name` from text: `keep`, `10s`, `1h30m`, `4096`, `64MiB`. An unknown name
// or a bad value is `invalid`, and the message names it.
absl::Status SetByName(Options& options, std::string_view name, std::string_view text);
absl::Status SetByName(LockSettings& settings, std::string_view name, std::string_view text);
absl::Status SetByName(HostSettings& settings, std::string_view name, std::string_view text);

// The settings that have a value, as text that SetByName reads.
Named<std::string> ToText(const StoreSettings& settings);
Named<std::string> ToText(const Options& options);
Named<std::string> ToText(const LockSettings& settings);
Named<std::string> ToText(const HostSettings& settings);

}  // namespace dormouse

#endif  // DORMOUSE_OPTIONS_H_
