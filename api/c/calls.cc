// The typed calls, each beside its asynchronous twin.

#include <exception>
#include <optional>
#include <string>
#include <utility>

#include "api/c/handles.h"
#include "api/json/reader.h"
#include "dormouse/status_macros.h"

namespace dormouse::c {
namespace {

Store& Inside(dormouse_store* store) { return Need(store, "store").script.store; }
Owner& Inside(dormouse_owner* owner) { return Need(owner, "owner").owner; }
Lock& Inside(dormouse_lock* lock) { return Need(lock, "lock").loaded.lock; }

Home HomeOf(const dormouse_store* store) { return store; }
Home HomeOf(const auto* handle) { return handle->home; }

// Runs `call`, which locks an instance, on what `owner` holds.
dormouse_code Locking(dormouse_owner* owner, dormouse_lock** lock, char** message, auto&& call) {
  return Guard(message, [&] {
    dormouse_lock*& out = Out(lock, "lock");
    Owner& inside = Inside(owner);
    return Yield(call(inside), owner->home, out);
  });
}

template <class T>
dormouse_pending* NewPending(Pending<T>&& pending, Home home) {
  return new dormouse_pending{.call = Call<T>{std::move(pending)}, .home = home};
}

// Runs `call`, which returns a Pending, on what `handle` holds.
dormouse_code Begin(auto* handle, dormouse_pending** pending, char** message, auto&& call) {
  return Guard(message, [&] {
    dormouse_pending*& out = Out(pending, "pending");
    auto& inside = Inside(handle);
    out = NewPending(call(inside), HomeOf(handle));
    return absl::OkStatus();
  });
}

const Changes& ToChanges(const dormouse_changes* changes) {
  if (Need(changes, "changes").failure) std::rethrow_exception(changes->failure);
  return changes->changes;
}

std::optional<std::string> ToError(dormouse_slice error) {
  if (error.data == nullptr && error.size == 0) return std::nullopt;
  return ToString(error, "error");
}

NewInstance ToNewInstance(const dormouse_id* id, dormouse_slice type) {
  return {.id = ToId(id), .type = ToString(type, "type")};
}

absl::StatusOr<OwnerOptions> ToOwnerOptions(const char* options) {
  return json::FromJson<OwnerOptions>(&Need(options, "options"));
}

}  // namespace

extern "C" {

dormouse_code dormouse_post(dormouse_store* store, const dormouse_id* id, dormouse_slice key,
                            dormouse_slice payload, dormouse_slice message_id, int64_t ttl,
                            int32_t* duplicate, char** message) {
  if (duplicate != nullptr) *duplicate = 0;
  return Guard(message, [&] {
    return Yield(Inside(store).Post(ToOutgoing(id, key, payload, message_id, ttl)), duplicate);
  });
}

dormouse_code dormouse_post_async(dormouse_store* store, const dormouse_id* id, dormouse_slice key,
                                  dormouse_slice payload, dormouse_slice message_id, int64_t ttl,
                                  dormouse_pending** pending, char** message) {
  return Begin(store, pending, message, [&](Store& self) {
    return self.PostAsync(ToOutgoing(id, key, payload, message_id, ttl));
  });
}

dormouse_code dormouse_register(dormouse_store* store, const char* options, dormouse_owner** owner,
                                char** message) {
  return Guard(message, [&]() -> absl::Status {
    dormouse_owner*& out = Out(owner, "owner");
    DM_ASSIGN_OR_RETURN(OwnerOptions read, ToOwnerOptions(options));
    return Yield(Inside(store).Register(std::move(read)), store, out);
  });
}

dormouse_code dormouse_register_async(dormouse_store* store, const char* options,
                                      dormouse_pending** pending, char** message) {
  return Guard(message, [&]() -> absl::Status {
    dormouse_pending*& out = Out(pending, "pending");
    DM_ASSIGN_OR_RETURN(OwnerOptions read, ToOwnerOptions(options));
    out = NewPending(Inside(store).RegisterAsync(std::move(read)), store);
    return absl::OkStatus();
  });
}

dormouse_code dormouse_renew(dormouse_owner* owner, char** message) {
  return Guard(message, [&] { return Inside(owner).Renew(); });
}

dormouse_code dormouse_renew_async(dormouse_owner* owner, dormouse_pending** pending,
                                   char** message) {
  return Begin(owner, pending, message, [](Owner& self) { return self.RenewAsync(); });
}

dormouse_code dormouse_unregister(dormouse_owner* owner, char** message) {
  return Guard(message, [&] { return Inside(owner).Unregister(); });
}

dormouse_code dormouse_unregister_async(dormouse_owner* owner, dormouse_pending** pending,
                                        char** message) {
  return Begin(owner, pending, message, [](Owner& self) { return self.UnregisterAsync(); });
}

dormouse_code dormouse_create(dormouse_owner* owner, const dormouse_id* id, dormouse_slice type,
                              uint32_t flags, int64_t timeout, dormouse_lock** lock,
                              char** message) {
  return Locking(owner, lock, message, [&](Owner& self) {
    return self.Create(ToId(id), ToString(type, "type"), ToLoadOptions(flags, timeout));
  });
}

dormouse_code dormouse_create_async(dormouse_owner* owner, const dormouse_id* id,
                                    dormouse_slice type, uint32_t flags, int64_t timeout,
                                    dormouse_pending** pending, char** message) {
  return Begin(owner, pending, message, [&](Owner& self) {
    return self.CreateAsync(ToId(id), ToString(type, "type"), ToLoadOptions(flags, timeout));
  });
}

dormouse_code dormouse_load(dormouse_owner* owner, const dormouse_id* id, uint32_t flags,
                            int64_t timeout, dormouse_lock** lock, char** message) {
  return Locking(owner, lock, message,
                 [&](Owner& self) { return self.Load(ToId(id), ToLoadOptions(flags, timeout)); });
}

dormouse_code dormouse_load_async(dormouse_owner* owner, const dormouse_id* id, uint32_t flags,
                                  int64_t timeout, dormouse_pending** pending, char** message) {
  return Begin(owner, pending, message, [&](Owner& self) {
    return self.LoadAsync(ToId(id), ToLoadOptions(flags, timeout));
  });
}

dormouse_code dormouse_load_by_key(dormouse_owner* owner, dormouse_slice key, uint32_t flags,
                                   int64_t timeout, dormouse_lock** lock, char** message) {
  return Locking(owner, lock, message, [&](Owner& self) {
    return self.LoadByKey(ToString(key, "key"), ToLoadOptions(flags, timeout));
  });
}

dormouse_code dormouse_load_by_key_async(dormouse_owner* owner, dormouse_slice key, uint32_t flags,
                                         int64_t timeout, dormouse_pending** pending,
                                         char** message) {
  return Begin(owner, pending, message, [&](Owner& self) {
    return self.LoadByKeyAsync(ToString(key, "key"), ToLoadOptions(flags, timeout));
  });
}

dormouse_code dormouse_load_or_create(dormouse_owner* owner, dormouse_slice key,
                                      const dormouse_id* id, dormouse_slice type, uint32_t flags,
                                      int64_t timeout, dormouse_lock** lock, char** message) {
  return Locking(owner, lock, message, [&](Owner& self) {
    return self.LoadOrCreate(ToString(key, "key"), ToNewInstance(id, type),
                             ToLoadOptions(flags, timeout));
  });
}

dormouse_code dormouse_load_or_create_async(dormouse_owner* owner, dormouse_slice key,
                                            const dormouse_id* id, dormouse_slice type,
                                            uint32_t flags, int64_t timeout,
                                            dormouse_pending** pending, char** message) {
  return Begin(owner, pending, message, [&](Owner& self) {
    return self.LoadOrCreateAsync(ToString(key, "key"), ToNewInstance(id, type),
                                  ToLoadOptions(flags, timeout));
  });
}

dormouse_code dormouse_claim(dormouse_owner* owner, size_t max, int64_t wait, dormouse_lock** locks,
                             size_t* count, char** message) {
  return Guard(message, [&] {
    size_t& out = Out(count, "count");
    Need(locks, "locks");
    Owner& self = Inside(owner);
    return Yield(self.Claim({.max = max, .wait = ToDuration(wait, "wait")}), owner->home, locks,
                 out);
  });
}

dormouse_code dormouse_claim_async(dormouse_owner* owner, size_t max, int64_t wait,
                                   dormouse_pending** pending, char** message) {
  const dormouse_code code = Begin(owner, pending, message, [&](Owner& self) {
    return self.ClaimAsync({.max = max, .wait = ToDuration(wait, "wait")});
  });
  if (code == DORMOUSE_OK) (*pending)->max = max;
  return code;
}

dormouse_code dormouse_wait_runnable(dormouse_owner* owner, int64_t wait, int32_t* runnable,
                                     char** message) {
  return Guard(message, [&] {
    Out(runnable, "runnable");
    return Yield(Inside(owner).WaitRunnable(ToDuration(wait, "wait")), runnable);
  });
}

dormouse_code dormouse_wait_runnable_async(dormouse_owner* owner, int64_t wait,
                                           dormouse_pending** pending, char** message) {
  return Begin(owner, pending, message,
               [&](Owner& self) { return self.WaitRunnableAsync(ToDuration(wait, "wait")); });
}

dormouse_code dormouse_save(dormouse_lock* lock, const dormouse_changes* changes, char** message) {
  return Guard(message, [&] { return Inside(lock).Save(ToChanges(changes)); });
}

dormouse_code dormouse_save_async(dormouse_lock* lock, const dormouse_changes* changes,
                                  dormouse_pending** pending, char** message) {
  return Begin(lock, pending, message,
               [&](Lock& self) { return self.SaveAsync(ToChanges(changes)); });
}

dormouse_code dormouse_release(dormouse_lock* lock, dormouse_slice error, char** message) {
  return Guard(message, [&] { return Inside(lock).Release(ToError(error)); });
}

dormouse_code dormouse_release_async(dormouse_lock* lock, dormouse_slice error,
                                     dormouse_pending** pending, char** message) {
  return Begin(lock, pending, message,
               [&](Lock& self) { return self.ReleaseAsync(ToError(error)); });
}

dormouse_code dormouse_release_unstarted(dormouse_lock* lock, char** message) {
  return Guard(message, [&] { return Inside(lock).ReleaseUnstarted(); });
}

dormouse_code dormouse_release_unstarted_async(dormouse_lock* lock, dormouse_pending** pending,
                                               char** message) {
  return Begin(lock, pending, message, [](Lock& self) { return self.ReleaseUnstartedAsync(); });
}

dormouse_code dormouse_refresh(dormouse_lock* lock, int64_t wait, dormouse_news** news,
                               char** message) {
  return Guard(message, [&] {
    dormouse_news*& out = Out(news, "news");
    return Yield(Inside(lock).Refresh(ToDuration(wait, "wait")), out);
  });
}

dormouse_code dormouse_refresh_async(dormouse_lock* lock, int64_t wait, dormouse_pending** pending,
                                     char** message) {
  return Begin(lock, pending, message,
               [&](Lock& self) { return self.RefreshAsync(ToDuration(wait, "wait")); });
}

}  // extern "C"
}  // namespace dormouse::c
