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
  // Refuses: `lock_lost`, `key_taken`, `key_not_found`, then `too_large` if the instance would
  // grow past a limit on its timers, keys or properties.
  absl::Status Save(Changes changes);
  Commit SaveAsync(Changes changes);

  // Unlocks without saving, and records `error`, cut to 64 KiB, as the instance's last. Releasing a
  // lock that has ended is OK and does nothing.
  absl::Status Release(std::optional<std::string> error = {});
  Commit ReleaseAsync(std::optional<std::string> error = {});

 private:
  friend class internal::Session;
  Lock(std::shared_ptr<internal::Session> session, LockToken token);

  std::shared_ptr<internal::Session> session_;
  LockToken token_;
  uint32_t saves_ = 0;
  bool may_be_held_ = false;
};

// An instance, and the lock on it.
struct Loaded : Grant {
  Lock lock;
};

// One running host, whose locks share a lease. It unregisters itself. Thread-safe. Once the lease
// has lapsed or ended, every call gives `lease_expired`: register again.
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
  // Refuses: `not_found`, `completed`, `locked`, `not_ready`.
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
  // instance is runnable when it is initialized, not completed, not locked, and has a Reason.
  // Returns as soon as there is one, or none once `options.wait` has passed.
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

// Thread-safe. Owners and locks may outlive it; their calls then give `closed`.
class Store {
 public:
  // Opens the store in the directory `path`, and recovers it if it crashed. Makes a new one if the
  // directory is absent or empty; its parent must exist. Locks that were held at a crash are lost,
  // which makes their instances runnable at once. Refuses: `invalid` (an option, or a directory
  // that holds something else), `not_found`, `newer_format`, `in_use`, `corrupt`.
  static absl::StatusOr<Store> Open(const std::string& path, const Options& options = {});

  // Wraps any back end. `polled` is as in Options.
  static absl::StatusOr<Store> Wrap(std::unique_ptr<Backend> backend, bool polled = false);

  Store(Store&& other) noexcept = default;
  Store& operator=(Store&& other) noexcept;
  ~Store();

  // Two registrations are two owners, whatever their names.
  absl::StatusOr<Owner> Register(OwnerOptions options);
  Pending<Owner> RegisterAsync(OwnerOptions options);

  // Reads an instance without locking it. Refuses: `not_found`.
  absl::StatusOr<Instance> Get(InstanceId id);
  Pending<Instance> GetAsync(InstanceId id);

  // Takes the lock from its holder, whose next save gives `lock_lost`. The instance is then
  // runnable, as `recovered`. Does nothing to an unlocked one. Refuses: `not_found`, `completed`.
  absl::Status Unlock(InstanceId id);
  Commit UnlockAsync(InstanceId id);

  // For an event loop on a `polled` store. The descriptor is readable while callbacks are ready,
  // and Poll runs them and returns how many. To hear of runnable work, keep a ClaimAsync or a
  // WaitRunnableAsync pending.
  int descriptor() const;
  size_t Poll();

  // Finishes the calls under way, ends waiting ones with `closed`, runs the remaining callbacks,
  // releases every lock and closes the files. The destructor does the same and drops the status.
  absl::Status Close();

 private:
  explicit Store(std::shared_ptr<internal::Session> session);

  std::shared_ptr<internal::Session> session_;
};

}  // namespace dormouse

#endif  // DORMOUSE_STORE_H_
