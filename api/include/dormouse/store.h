// Dormouse: an embedded store for sleeping workflow instances.
//
// A call that changes data returns OK only once the change would survive a power cut, and no answer
// rests on a change that a crash could take back. Taking or releasing a lock does not wait for the
// disk. A refused call changes nothing; `invalid`, `too_large` and `lease_expired` come first, then
// the refusals listed with the call, in that order. Any call may also give `busy`, `no_space`,
// `outcome_unknown`, `io_error`, `corrupt` or `closed` (dormouse/errors.h).
//
// Each call has an asynchronous twin, which never sleeps or waits for the disk.

#ifndef DORMOUSE_STORE_H_
#define DORMOUSE_STORE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "dormouse/backend.h"
#include "dormouse/errors.h"
#include "dormouse/instance.h"
#include "dormouse/options.h"
#include "dormouse/pending.h"

namespace dormouse {

struct ConnectOptions;

// The right to save one instance. It releases itself. Use it from one thread at a time; its calls
// take effect in the order made. Once it has ended, its saves give `lock_lost`.
class Lock {
 public:
  Lock() = default;  // Holds nothing, like one that was moved from: its saves are `invalid`.
  Lock(Lock&& other) noexcept;
  Lock& operator=(Lock&& other) noexcept;
  ~Lock();

  InstanceId id() const { return token_.id; }
  Fence fence() const { return token_.fence; }

  // Commits all of `changes` or none. A refusal leaves the lock held, even with `unlock`.
  // Refuses: `lock_lost`, `key_taken`, `key_not_found`, `too_large` (it would grow past the limit
  // on keys, timers or properties), `invalid` (`ack`), `already_exists` (a spawn).
  absl::Status Save(Changes changes);
  Commit SaveAsync(Changes changes);

  // Unlocks without saving, and records `error`, cut to 64 KiB, as the instance's last. Releasing a
  // lock that has ended is OK and does nothing.
  absl::Status Release(std::optional<std::string> error = {});
  Commit ReleaseAsync(std::optional<std::string> error = {});

  // Releases an instance that was claimed but not begun, and gives its attempt back.
  absl::Status ReleaseUnstarted();
  Commit ReleaseUnstartedAsync();

  // Returns as soon as there is a message, a request to cancel or a suspension that this lock has
  // not been shown, or else once `wait` has passed. Keep one pending to be told of those, and of
  // the loss of the lock. Refuses: `lock_lost`.
  absl::StatusOr<News> Refresh(absl::Duration wait = absl::ZeroDuration());
  Pending<News> RefreshAsync(absl::Duration wait = absl::ZeroDuration());

 private:
  friend class internal::Session;
  Lock(std::shared_ptr<internal::Session> session, LockToken token);
  absl::Status End(Command&& command, bool ends);
  Commit EndAsync(Command&& command, bool ends);

  std::shared_ptr<internal::Session> session_;
  LockToken token_;
  bool may_be_held_ = false;
};

// An instance, and the lock on it.
struct Loaded : Grant {
  Lock lock;
};

// One running host, whose locks share a lease. It unregisters itself. Thread-safe. Once the lease
// has lapsed or ended, every call but a release gives `lease_expired`: register again.
class Owner {
 public:
  Owner(Owner&& other) noexcept = default;
  Owner& operator=(Owner&& other) noexcept;
  ~Owner();

  OwnerId id() const { return id_; }

  // Makes a locked, uninitialized instance. If an unlocked, uninitialized one has the id, takes it
  // over with all that it has, and gives it `type`.
  // Refuses: `already_exists` (it is initialized or completed), `locked`.
  absl::StatusOr<Loaded> Create(InstanceId id, std::string type, LoadOptions options = {});
  Pending<Loaded> CreateAsync(InstanceId id, std::string type, LoadOptions options = {});

  // Locks an instance and returns it. Locks are not re-entrant.
  // Refuses: `not_found`, `completed`, `suspended`, `wrong_host`, `locked`, `not_ready`.
  absl::StatusOr<Loaded> Load(InstanceId id, LoadOptions options = {});
  Pending<Loaded> LoadAsync(InstanceId id, LoadOptions options = {});

  // The same, by key. Refuses: `key_not_found`, `key_completed`, then as Load.
  absl::StatusOr<Loaded> LoadByKey(std::string key, LoadOptions options = {});
  Pending<Loaded> LoadByKeyAsync(std::string key, LoadOptions options = {});

  // In one step, loads the instance that has `key`, initialized or not, or else creates `instance`
  // holding it. Refuses: `key_completed`, then as Load or as Create.
  absl::StatusOr<Loaded> LoadOrCreate(std::string key, NewInstance instance,
                                      LoadOptions options = {});
  Pending<Loaded> LoadOrCreateAsync(std::string key, NewInstance instance,
                                    LoadOptions options = {});

  // Locks and returns runnable instances that this owner serves, the longest-waiting first. An
  // instance is runnable when it is initialized, not completed, suspended or locked, and has a
  // Reason. Returns as soon as there is one, or none once `options.wait` has passed.
  //
  // Each claim is an attempt. When the nth in a row ends without a save, from the second on, the
  // instance waits 2^(n-2) seconds and is then claimed alone. See also `max_attempts`.
  absl::StatusOr<std::vector<Loaded>> Claim(ClaimOptions options = {});
  Pending<std::vector<Loaded>> ClaimAsync(ClaimOptions options = {});

  // Waits as Claim does, and locks nothing. Returns whether there was anything to claim.
  absl::StatusOr<bool> WaitRunnable(absl::Duration wait);
  Pending<bool> WaitRunnableAsync(absl::Duration wait);

  // Starts the lease afresh, for all its locks. Needed only without `auto_renew`.
  absl::Status Renew();
  Commit RenewAsync();

  // Ends the lease and releases its locks.
  absl::Status Unregister();
  Commit UnregisterAsync();

 private:
  friend class internal::Session;
  Owner(std::shared_ptr<internal::Session> session, OwnerId id);

  std::shared_ptr<internal::Session> session_;
  OwnerId id_;
};

// What can be asked of a store, as it is now or as it was at a Snapshot. Thread-safe.
class Queries {
 public:
  // Reads an instance without locking it. Refuses: `not_found`.
  absl::StatusOr<Instance> Get(InstanceId id);
  Pending<Instance> GetAsync(InstanceId id);

  absl::StatusOr<Listing> List(Filter filter, Paging paging = {});
  Pending<Listing> ListAsync(Filter filter, Paging paging = {});

  absl::StatusOr<uint64_t> Count(Filter filter = {});
  Pending<uint64_t> CountAsync(Filter filter = {});

  absl::StatusOr<DeadLetterListing> DeadLetters(Paging paging = {});
  Pending<DeadLetterListing> DeadLettersAsync(Paging paging = {});

 protected:
  Queries(std::shared_ptr<internal::Session> session, SnapshotId snapshot);
  Queries(Queries&&) noexcept = default;
  ~Queries() = default;
  void Swap(Queries& other) noexcept;

  std::shared_ptr<internal::Session> session_;
  SnapshotId snapshot_;
};

// One consistent moment. It holds no call up, but keeps the disk space of what has changed since.
// If the store has to recover from a failure of its disk, its calls give `invalid`.
class Snapshot : public Queries {
 public:
  Snapshot(Snapshot&& other) noexcept = default;
  Snapshot& operator=(Snapshot&& other) noexcept;
  ~Snapshot();

 private:
  friend class internal::Session;
  Snapshot(std::shared_ptr<internal::Session> session, SnapshotId id);
};

// Thread-safe. Owners, locks and snapshots may outlive it; their calls then give `closed`.
class Store : public Queries {
 public:
  // Opens the store in the directory `path`, and recovers it if it crashed. Makes a new one if the
  // directory is absent or empty; its parent must exist. Locks that were held at a crash are lost,
  // which makes their instances runnable at once. Refuses: `invalid` (an option, or a directory
  // that holds something else), `not_found`, `newer_format`, `in_use`, `corrupt`.
  static absl::StatusOr<Store> Open(const std::string& path, const Options& options = {});

  // Uses the store of a server. Link dormouse::remote, and see dormouse/remote.h.
  static absl::StatusOr<Store> Connect(const std::string& address);
  static absl::StatusOr<Store> Connect(const std::string& address, const ConnectOptions& options);

  // Wraps any back end. `polled` is as in Options.
  static absl::StatusOr<Store> Wrap(std::unique_ptr<Backend> backend, bool polled = false);

  Store(Store&& other) noexcept = default;
  Store& operator=(Store&& other) noexcept;
  ~Store();

  // Two registrations are two owners, whatever their names.
  absl::StatusOr<Owner> Register(OwnerOptions options);
  Pending<Owner> RegisterAsync(OwnerOptions options);

  // Appends to an instance's inbox, locked or not. A message to a key that nobody holds waits for
  // an instance to add it. Returns whether it was a duplicate, which comes before any refusal.
  // Refuses: `not_found`, `completed`, `key_completed`, `key_not_found` (only with a `ttl` of
  // zero), `too_large` (the inbox is full).
  absl::StatusOr<bool> Post(Outgoing message);
  Pending<bool> PostAsync(Outgoing message);

  // Posts the dead letter with this number afresh, to `id` if given and else to its own address,
  // and removes it. It is never a duplicate. Refuses: `not_found`, then as Post.
  absl::Status Repost(uint64_t number, std::optional<InstanceId> id = {});
  Commit RepostAsync(uint64_t number, std::optional<InstanceId> id = {});

  // Refuses: `not_found`, `completed` (but for kDelete), `locked` (kTerminate and kDelete,
  // unforced).
  absl::Status Control(Action action, InstanceId id, ControlOptions options = {});
  Commit ControlAsync(Action action, InstanceId id, ControlOptions options = {});

  // Removes what is finished with, in small steps, while other calls go on. It is the one call that
  // a failure or a crash can leave partly done: call it again.
  absl::StatusOr<Purged> Purge(PurgeFilter filter);
  Pending<Purged> PurgeAsync(PurgeFilter filter);

  // Takes time by how much has changed since the last snapshot or write-back. List, Count and
  // DeadLetters on the Store each take one of their own.
  absl::StatusOr<Snapshot> TakeSnapshot();
  Pending<Snapshot> TakeSnapshotAsync();

  // Refuses: `not_found`.
  absl::StatusOr<Explanation> Explain(InstanceId id);
  Pending<Explanation> ExplainAsync(InstanceId id);

  // The types, sorted, that have a runnable instance which no live owner serves. If there is none,
  // looks again every `detection_period` until `wait` has passed.
  absl::StatusOr<std::vector<std::string>> Activatable(absl::Duration wait = absl::ZeroDuration());
  Pending<std::vector<std::string>> ActivatableAsync(absl::Duration wait = absl::ZeroDuration());

  absl::StatusOr<dormouse::Stats> Stats();
  Pending<dormouse::Stats> StatsAsync();

  // The events after `cursor`, up to 1,024, as a listener hears them: as soon as there is one, or
  // none once `wait` has passed. A cursor of 0 stands for now. Events are gathered until 10 s after
  // the last such call, and the latest 65,536 are kept; any gap is shown by a `missed`.
  absl::StatusOr<Happenings> Follow(uint64_t cursor, absl::Duration wait);
  Pending<Happenings> FollowAsync(uint64_t cursor, absl::Duration wait);

  // Adds to `directory` a durable backup of all that was acknowledged before the call, while other
  // calls go on. It copies only the files that no earlier backup there has. Makes the directory if
  // need be. dormouse/admin.h restores. Refuses: `invalid` (the directory holds something else),
  // `in_use` (by another backup or a restore).
  absl::StatusOr<BackupInfo> Backup(std::string directory, BackupOptions options = {});
  Pending<BackupInfo> BackupAsync(std::string directory, BackupOptions options = {});

  // For an event loop on a `polled` store. The descriptor is readable while callbacks are ready,
  // and Poll runs them and returns how many. To hear of runnable work, keep a ClaimAsync or a
  // WaitRunnableAsync pending.
  int descriptor() const;
  size_t Poll();

  // For a server. Null if the Store has been moved from.
  std::shared_ptr<Backend> backend() const;

  // Finishes the calls under way, ends waiting ones with `closed`, runs the remaining callbacks,
  // releases every lock and closes the files. The destructor does the same and drops the status.
  absl::Status Close();

 private:
  explicit Store(std::shared_ptr<internal::Session> session);
};

}  // namespace dormouse

#endif  // DORMOUSE_STORE_H_
