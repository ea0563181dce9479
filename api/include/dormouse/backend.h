// The one way into a store. Hosts use dormouse/store.h, which wraps this; only a new back end, or
// a test that must hold stale locks, needs it.

#ifndef DORMOUSE_BACKEND_H_
#define DORMOUSE_BACKEND_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "dormouse/backup.h"
#include "dormouse/changes.h"
#include "dormouse/events.h"
#include "dormouse/id.h"
#include "dormouse/instance.h"
#include "dormouse/options.h"
#include "dormouse/query.h"
#include "dormouse/stats.h"

namespace dormouse {

struct LockToken {
  OwnerId owner{};
  InstanceId id{};
  Fence fence{};
};

// The call of the same name in dormouse/store.h says what each does. Its reply is noted here.
namespace command {

struct Register {  // OwnerId
  OwnerOptions options{};
  // It is in another process, so it must renew whatever `auto_renew` says. It outlives a close or a
  // crash, with its locks and a fresh lease.
  bool remote = false;
};
// After a remote owner has lost some replies: renews its lease, and releases as unstarted each of
// its locks that is not listed. REQUIRES: none of its calls that lock is under way.
struct Rejoin {
  OwnerId owner{};
  std::vector<Fence> held{};
};
struct Renew {
  OwnerId owner{};
};
struct Unregister {
  OwnerId owner{};
};
struct Create {  // Grant
  OwnerId owner{};
  NewInstance instance{};
  LoadOptions options{};
};
struct Load {  // Grant
  OwnerId owner{};
  InstanceId id{};
  LoadOptions options{};
};
struct LoadByKey {  // Grant
  OwnerId owner{};
  std::string key{};
  std::optional<NewInstance> or_create{};
  LoadOptions options{};
};
struct Claim {  // std::vector<Grant>
  OwnerId owner{};
  ClaimOptions options{};
};
struct WaitRunnable {  // bool
  OwnerId owner{};
  absl::Duration wait{};
};
struct Save {
  LockToken lock{};
  Changes changes{};
  // These make it safe to repeat, even after a crash. Unless 0, `request` rises with each save of
  // the owner. A repeat of one that was committed is OK and does nothing, and a repeat of one that
  // was not is `busy` if a later one under the same lock was. The owner has the answers to all its
  // requests below `settled`, and will repeat none of them; at most 65,536 others may be committed.
  uint64_t request = 0;
  uint64_t settled = 0;
};
struct Release {
  LockToken lock{};
  std::optional<std::string> error{};
  bool unstarted = false;
};
struct Refresh {  // News
  LockToken lock{};
  absl::Duration wait{};
  // After a lost reply: the number of the last message that the holder has had under this lock, or
  // 0. All that follows it is news again, as is a request to cancel or a suspension.
  std::optional<uint64_t> resume_after{};
};
struct Post {  // bool
  Outgoing message{};
};
struct Repost {
  uint64_t number = 0;
  std::optional<InstanceId> id{};
};
struct Control {
  Action action{};
  InstanceId id{};
  ControlOptions options{};
};
struct Explain {  // Explanation
  InstanceId id{};
};
struct Activatable {  // std::vector<std::string>
  absl::Duration wait{};
};
struct Get {  // Instance
  InstanceId id{};
  SnapshotId snapshot{};
};
struct List {  // Listing
  Filter filter{};
  Paging paging{};
  SnapshotId snapshot{};
};
struct Count {  // uint64_t
  Filter filter{};
  SnapshotId snapshot{};
};
struct DeadLetters {  // DeadLetterListing
  Paging paging{};
  SnapshotId snapshot{};
};
struct TakeSnapshot {};  // SnapshotId
struct DropSnapshot {
  SnapshotId snapshot{};
};
struct Purge {  // Purged
  PurgeFilter filter{};
};
struct Stats {};  // dormouse::Stats
struct Follow {   // Happenings
  uint64_t cursor = 0;
  absl::Duration wait{};
};
struct Backup {  // BackupInfo
  std::string directory{};
  BackupOptions options{};
};

}  // namespace command

using Command =
    std::variant<command::Register, command::Renew, command::Unregister, command::Create,
                 command::Load, command::LoadByKey, command::Claim, command::WaitRunnable,
                 command::Save, command::Release, command::Refresh, command::Post, command::Repost,
                 command::Control, command::Explain, command::Activatable, command::Get,
                 command::List, command::Count, command::DeadLetters, command::TakeSnapshot,
                 command::DropSnapshot, command::Purge, command::Stats, command::Backup,
                 command::Rejoin, command::Follow>;

using Reply = std::variant<std::monostate, bool, uint64_t, OwnerId, SnapshotId, Instance, Grant,
                           std::vector<Grant>, News, Explanation, std::vector<std::string>, Listing,
                           DeadLetterListing, Purged, Stats, BackupInfo, Happenings>;

class Completion {
 public:
  // Called exactly once, inside Submit or later on a thread of the back end, with no mutex held.
  // It may submit with Caller::kAsync, and must not block. `reply` is empty unless `status` is OK.
  virtual void Complete(absl::Status status, Reply&& reply) = 0;
  // Once this holds, the command is told `closed` rather than wait for a lock, work or news. It may
  // be called with a mutex held. Call Backend::EndWaits after it has changed.
  virtual bool impatient() const { return false; }

 protected:
  ~Completion() = default;
};

enum class Caller : uint8_t {
  kAsync,     // Submit neither sleeps nor waits for the disk.
  kBlocking,  // The caller is about to wait anyway, so Submit may read and sync on its thread.
  kRemote,  // As kAsync, for a caller that outlives our crash: locks too are durable when answered.
};

// Thread-safe. Commands that name the same instance by id take effect in the order submitted, and
// so do posts to the same key. A snapshot has all that was answered before it was asked for.
class Backend {
 public:
  virtual ~Backend() = default;

  // `completion` must outlive its Complete. Returns true only if the command has been accepted
  // already, though it may not be durable yet.
  virtual bool Submit(Command&& command, Completion& completion, Caller caller) = 0;

  // Soon completes each waiting command whose completion has become impatient.
  virtual void EndWaits() {}

  // Where the store's files are, or empty if it has none on this machine.
  virtual std::string directory() const { return ""; }

  // Completes every command. Later ones give `closed`.
  virtual absl::Status Close() = 0;
};

}  // namespace dormouse

#endif  // DORMOUSE_BACKEND_H_
