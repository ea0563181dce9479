// Work on a store's files from outside: reading, building, checking, mending and restoring.
//
// All that takes the path of an existing store refuses `not_found`, `invalid` (a directory that
// holds something else), `newer_format` and `corrupt`. All that makes a new one needs a directory
// that is absent or empty, else `already_exists`, and after a failure or a crash leaves no store.

#ifndef DORMOUSE_ADMIN_H_
#define DORMOUSE_ADMIN_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/backup.h"
#include "dormouse/clock.h"
#include "dormouse/options.h"
#include "dormouse/query.h"
#include "dormouse/stats.h"
#include "dormouse/whole.h"

namespace dormouse {

// Hears now and then how far long work has got. It may be empty.
using Progress = std::function<void(uint64_t done, uint64_t total)>;

enum class OwnerState : uint8_t { kLive, kUnregistered, kClosed, kLapsed, kDied };
constexpr auto Names(OwnerState /*tag*/) {
  return std::array{"live", "unregistered", "closed", "lapsed", "died"};
}

// One that has ended holds nothing, but is listed until its `locks` have been tidied away.
struct OwnerInfo {
  OwnerId id{};  // Not one of the Fields.
  std::string machine{};
  std::string address{};
  std::vector<std::string> types{};
  std::vector<std::string> versions{};
  OwnerState state{};
  uint64_t locks = 0;

  static void Fields(auto& self, auto&& visit) {
    visit("machine", self.machine);
    visit("address", self.address);
    visit("types", self.types);
    visit("versions", self.versions);
    visit("state", self.state);
    visit("locks", self.locks);
  }
};

struct StoreInfo {
  uint32_t format = 0;
  absl::Time now{};                        // The moment that the Reader shows.
  std::optional<absl::Time> last_event{};  // Of any instance.
  std::optional<int64_t> open_in_process{};
  bool crashed = false;      // Nobody has it open, and it was not closed.
  StoreSettings settings{};  // Every field has a value.
  std::vector<KindStats> kinds{};
  std::vector<OwnerInfo> owners{};  // By machine.
  uint64_t instances = 0;
  uint64_t locked = 0;
  uint64_t early_messages = 0;
  uint64_t dead_letters = 0;
  uint64_t disk_bytes = 0;
  uint64_t journal_bytes = 0;  // Of those.

  static void Fields(auto& self, auto&& visit) {
    visit("format", self.format);
    visit("now", self.now);
    visit("last_event", self.last_event);
    visit("open_in_process", self.open_in_process);
    visit("crashed", self.crashed);
    visit("settings", self.settings);
    visit("kinds", self.kinds);
    visit("owners", self.owners);
    visit("instances", self.instances);
    visit("locked", self.locked);
    visit("early_messages", self.early_messages);
    visit("dead_letters", self.dead_letters);
    visit("disk_bytes", self.disk_bytes);
    visit("journal_bytes", self.journal_bytes);
  }
};

// One moment of a store, with all that had been acknowledged before Open was called. The store may
// be closed, crashed, read-only or open in any process. A Reader alters no file and holds up no
// writer, but keeps a descriptor and the disk space of each of the database's files. If no process
// has the store open, all locks but remote owners' have been lost, as the next opening will find.
// Thread-safe.
class Reader {
 public:
  // Takes time and memory by the length of the journal, as Store::Open does.
  static absl::StatusOr<std::unique_ptr<Reader>> Open(const std::string& path,
                                                      Clock& clock = *Clock::System());
  virtual ~Reader() = default;

  virtual const StoreInfo& info() const = 0;

  // As in dormouse/store.h.
  virtual absl::StatusOr<WholeInstance> Get(InstanceId id) const = 0;
  virtual absl::StatusOr<Listing> List(const Filter& filter, const Paging& paging) const = 0;
  virtual absl::StatusOr<uint64_t> Count(const Filter& filter) const = 0;
  virtual absl::StatusOr<DeadLetterListing> DeadLetters(const Paging& paging) const = 0;
  virtual absl::StatusOr<Explanation> Explain(InstanceId id) const = 0;

  // Without kBlobs, `state`, `metadata`, `key_values` and `messages` are left empty and unread.
  enum class With : uint8_t { kRecord, kBlobs };
  // The instances from `from` on, in order of id: `limit` of them, or fewer once they have reached
  // 4 MiB, and none only at the end. Several times quicker than a Get for each.
  virtual absl::StatusOr<std::vector<WholeInstance>> Scan(InstanceId from, size_t limit,
                                                          With with) const = 0;

  // These stop at the first error from `visit`, and return it. The order depends only on the
  // entries: instances by id, early messages by key and arrival, dead letters by arrival, and
  // remembered ids by address.
  using Visitor = std::function<absl::Status(Entry&&)>;
  virtual absl::Status ForEach(const Visitor& visit) const = 0;
  virtual absl::Status ForEachButInstances(const Visitor& visit) const = 0;
};

// The process that has the store open, if any. Far quicker than a Reader.
absl::StatusOr<std::optional<int64_t>> OpenInProcess(const std::string& path);

// Builds a new store from entries in any order, in flat memory. Use it from one thread at a time.
class Loader {
 public:
  // The settings that have no value get their defaults. The limits among them do not apply here.
  static absl::StatusOr<std::unique_ptr<Loader>> Create(const std::string& path,
                                                        const StoreSettings& settings = {});
  // Unless Finish has succeeded, removes all that it made.
  virtual ~Loader() = default;

  // `invalid` or `too_large` if no store could hold `entry`. It names the field.
  static absl::Status Check(const Entry& entry);

  // A refusal from Check changes nothing. An instance with `locked_by` comes in unlocked and
  // `recovered`. `pending_timer` and `message_count` are worked out afresh.
  virtual absl::Status Add(const Entry& entry) = 0;

  // Makes the store exist, durably. Refuses, naming it, what was added twice: `already_exists` (an
  // id or a message's number) or `key_taken`. It must be the last call.
  virtual absl::Status Finish() = 0;
};

struct Verification {
  uint64_t instances = 0;
  uint64_t messages = 0;
  uint64_t fault_count = 0;           // The store is whole only if this is 0.
  std::vector<std::string> faults{};  // The first 100.

  static void Fields(auto& self, auto&& visit) {
    visit("instances", self.instances);
    visit("messages", self.messages);
    visit("fault_count", self.fault_count);
    visit("faults", self.faults);
  }
};

// Checks every checksum, and every index and count against the records, as a Reader. Damage is a
// fault in the answer, and never a refusal.
absl::StatusOr<Verification> Verify(const std::string& path, const Progress& progress = {});

struct Loss {
  std::optional<InstanceId> id{};  // The instance that it concerns, if that is known.
  std::string what{};              // What is gone, and what the new store has in its place.

  static void Fields(auto& self, auto&& visit) {
    visit("id", self.id);
    visit("what", self.what);
  }
};

struct Salvage {
  uint64_t instances = 0;  // In the new store.
  uint64_t messages = 0;
  uint64_t losses = 0;

  static void Fields(auto& self, auto&& visit) {
    visit("instances", self.instances);
    visit("messages", self.messages);
    visit("losses", self.losses);
  }
};

// Builds a new store at `to` from all that can still be read at `path`, which it does not alter,
// and tells `on_loss` of the rest. An instance that has lost any part comes in suspended.
// Refuses: `in_use`.
absl::StatusOr<Salvage> Repair(const std::string& path, const std::string& to,
                               const std::function<void(const Loss&)>& on_loss,
                               const Progress& progress = {});

// As Store::Backup, of what a Reader would see.
absl::StatusOr<BackupInfo> Backup(const std::string& path, const std::string& directory,
                                  const BackupOptions& options = {});

// The backups in `directory`, oldest first.
absl::StatusOr<std::vector<BackupInfo>> ListBackups(const std::string& directory);

// Makes a new store at `path` from the backup with this number, or else the latest, and verifies
// it. The locks in it are lost, and it grants none of the owners or fences of the original.
absl::StatusOr<BackupInfo> Restore(const std::string& directory, const std::string& path,
                                   std::optional<uint64_t> number = {},
                                   const Progress& progress = {});

// Gives back the disk space of all that has been replaced or deleted. Refuses: `in_use`.
absl::Status Compact(const std::string& path);

// Removes a store's own files, damaged or not, and its directory if that leaves it empty. Returns
// the paths of what it left. Refuses: `in_use`.
absl::StatusOr<std::vector<std::string>> Destroy(const std::string& path);

}  // namespace dormouse

#endif  // DORMOUSE_ADMIN_H_
