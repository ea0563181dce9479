// Dormouse from C, and from any language that can call C. Link with -ldormouse.
//
// A call here means what its namesake in dormouse/store.h means, and has the same refusals.
// docs/c.md is the guide.
//
// Errors. A call that can fail returns a code and takes `message` last. Unless that is NULL, it
// receives NULL on success, and on failure a text to give to dormouse_free. After a failure, every
// other result is NULL or 0. A NULL argument is DORMOUSE_INVALID unless its call allows it.
//
// Ownership. The library copies what it is given before the call returns. Each handle is the
// caller's until it gives it to the matching `_free`, which accepts NULL. Handles may be freed in
// any order; those that outlive their store answer DORMOUSE_CLOSED.
//
// Threads. A store and an owner may be used by many threads at once, and any other handle by one at
// a time. No handle is tied to a thread, and none may be freed while a call is using it. The
// library never calls back.
//
// Compatibility. While the SONAME stays, numbers and signatures stay, and so do structs, except
// that dormouse_instance and dormouse_news may gain fields at their ends. New codes may appear.

#ifndef DORMOUSE_DORMOUSE_H_
#define DORMOUSE_DORMOUSE_H_

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming)

// ---- Codes. dormouse/errors.h has the meanings of all but the last two.

typedef int32_t dormouse_code;
enum {
  DORMOUSE_OK = 0,
  DORMOUSE_INVALID = 1,
  DORMOUSE_TOO_LARGE = 2,
  DORMOUSE_LEASE_EXPIRED = 3,
  DORMOUSE_ALREADY_EXISTS = 4,
  DORMOUSE_NOT_FOUND = 5,
  DORMOUSE_COMPLETED = 6,
  DORMOUSE_SUSPENDED = 7,
  DORMOUSE_WRONG_HOST = 8,
  DORMOUSE_LOCKED = 9,
  DORMOUSE_NOT_READY = 10,
  DORMOUSE_LOCK_LOST = 11,
  DORMOUSE_KEY_NOT_FOUND = 12,
  DORMOUSE_KEY_COMPLETED = 13,
  DORMOUSE_KEY_TAKEN = 14,
  DORMOUSE_BUSY = 15,
  DORMOUSE_NO_SPACE = 16,
  DORMOUSE_OUTCOME_UNKNOWN = 17,
  DORMOUSE_IO_ERROR = 18,
  DORMOUSE_IN_USE = 19,
  DORMOUSE_CORRUPT = 20,
  DORMOUSE_NEWER_FORMAT = 21,
  DORMOUSE_CLOSED = 22,
  // These stand for C++ exceptions. After either, the call may or may not have taken effect.
  DORMOUSE_NO_MEMORY = 100,
  DORMOUSE_INTERNAL = 101
};

// Such as "lock_lost" or "ok". NULL if `code` is none of the above. Not to be freed.
const char* dormouse_code_name(dormouse_code code);

// Such as "0.1.0". Not to be freed.
const char* dormouse_version(void);

// Frees a message or a JSON reply.
void dormouse_free(char* text);

// ---- Values. A time is microseconds since 1970 UTC, a duration is microseconds, a flag is 0 or 1.

#define DORMOUSE_FOREVER INT64_MAX                 // As a duration.
#define DORMOUSE_DEFAULT_TTL INT64_C(86400000000)  // Of a message: 24 hours.

// Any bytes, with no terminator. `data` may be NULL if `size` is 0.
typedef struct dormouse_slice {
  const char* data;
  size_t size;
} dormouse_slice;

static inline dormouse_slice dormouse_text(const char* text) {
  const dormouse_slice slice = {text, text ? strlen(text) : 0};
  return slice;
}

// A UUID, big-endian as in RFC 9562: the bytes are in the order of its text, so that
// 00112233-4455-6677-8899-aabbccddeeff is 0x00, 0x11, ... 0xff. A .NET Guid in memory, and
// Guid.ToByteArray(), have another order: ask for `bigEndian: true`.
typedef struct dormouse_id {
  uint8_t bytes[16];
} dormouse_id;

dormouse_code dormouse_id_random(dormouse_id* id, char** message);
dormouse_code dormouse_id_parse(const char* text, dormouse_id* id, char** message);
// Writes 36 characters and a NUL.
dormouse_code dormouse_id_format(const dormouse_id* id, char text[37], char** message);

enum {
  DORMOUSE_KIND_NONE = 0,
  DORMOUSE_KIND_BOOL = 1,     // In `integer`.
  DORMOUSE_KIND_INTEGER = 2,  // In `integer`.
  DORMOUSE_KIND_REAL = 3,     // In `real`.
  DORMOUSE_KIND_TEXT = 4,     // In `bytes`.
  DORMOUSE_KIND_TIME = 5,     // In `integer`.
  DORMOUSE_KIND_BYTES = 6     // In `bytes`.
};

typedef struct dormouse_value {
  int32_t kind;
  int64_t integer;
  double real;
  dormouse_slice bytes;
} dormouse_value;

typedef struct dormouse_entry {
  dormouse_slice name;
  dormouse_value value;
} dormouse_entry;

typedef struct dormouse_entries {
  const dormouse_entry* items;
  size_t count;
} dormouse_entries;

typedef struct dormouse_message {
  uint64_t number;
  dormouse_id id;      // All zero if it was addressed to a key.
  dormouse_slice key;  // NULL if it was addressed to an id.
  dormouse_slice payload;
  dormouse_slice message_id;
  int64_t arrived;
} dormouse_message;

typedef struct dormouse_messages {
  const dormouse_message* items;
  size_t count;
} dormouse_messages;

enum {
  DORMOUSE_STATUS_IDLE = 0,
  DORMOUSE_STATUS_EXECUTING = 1,
  DORMOUSE_STATUS_CLOSED = 2,
  DORMOUSE_STATUS_FAULTED = 3,
  DORMOUSE_STATUS_CANCELED = 4
};

enum {
  DORMOUSE_REASON_CANCEL = 1,
  DORMOUSE_REASON_EXECUTING = 2,
  DORMOUSE_REASON_MESSAGE = 4,
  DORMOUSE_REASON_RECOVERED = 8,
  DORMOUSE_REASON_TIMER = 16
};

// An instance as it was when it was locked: Grant in dormouse/instance.h.
typedef struct dormouse_instance {
  dormouse_id id;
  uint64_t fence;
  dormouse_slice state;  // The store's own buffer, not a copy.
  dormouse_slice type;
  dormouse_slice version;
  int32_t status;    // A DORMOUSE_STATUS_.
  uint32_t reasons;  // A sum of DORMOUSE_REASON_s.
  uint32_t attempts;
  int32_t initialized;
  int32_t suspended;
  int32_t cancel_requested;
  dormouse_slice suspension_reason;  // These three are NULL if it has none.
  dormouse_slice affinity;
  dormouse_slice last_error;
  int64_t created;
  int64_t updated;
  uint64_t message_count;           // In its inbox,
  dormouse_messages messages;       // of which these are the oldest.
  dormouse_entries timers;          // Each value is a time.
  dormouse_entries due_timers;      // Likewise.
  dormouse_entries keys;            // Each value is bytes, or none.
  dormouse_entries completed_keys;  // Likewise.
  dormouse_entries bookmarks;       // Each value is none.
  dormouse_entries metadata;        // Each value is bytes.
  dormouse_entries properties;
} dormouse_instance;

// What has come for a locked instance: News in dormouse/instance.h.
typedef struct dormouse_news {
  dormouse_messages messages;
  uint64_t message_count;
  int32_t cancel_requested;
  dormouse_slice suspension_reason;  // NULL unless it is suspended.
} dormouse_news;

// ---- Handles.

typedef struct dormouse_store dormouse_store;
typedef struct dormouse_owner dormouse_owner;
typedef struct dormouse_lock dormouse_lock;
typedef struct dormouse_changes dormouse_changes;
typedef struct dormouse_pending dormouse_pending;

void dormouse_store_free(dormouse_store* store);  // Closes it, and drops the outcome.
void dormouse_owner_free(dormouse_owner* owner);  // Unregisters it.
void dormouse_lock_free(dormouse_lock* lock);     // Releases it, if it is still held.
void dormouse_changes_free(dormouse_changes* changes);
void dormouse_news_free(dormouse_news* news);
// Does not cancel the call. Frees whatever the call yields that has not been taken.
void dormouse_pending_free(dormouse_pending* pending);

// ---- A store.

// `options` is NULL, or a JSON object of the Options in dormouse/options.h that can be given as
// text, `create_if_missing`, and `manual_clock`, a time from which only the `clock` op moves on.
dormouse_code dormouse_open(const char* path, const char* options, dormouse_store** store,
                            char** message);

// Ends the calls that are waiting on other threads, too. The handle must still be freed.
dormouse_code dormouse_close(dormouse_store* store, char** message);

// Carries out one command of `dormouse batch` (docs/batch.md) that needs no owner or lock, such as
// {"op":"count","type":"order"}. It blocks. Give the reply to dormouse_free.
dormouse_code dormouse_json(dormouse_store* store, const char* command, char** reply,
                            char** message);

// The address is either `id`, with an empty key, or `key`, with a NULL id. `duplicate` may be NULL.
dormouse_code dormouse_post(dormouse_store* store, const dormouse_id* id, dormouse_slice key,
                            dormouse_slice payload, dormouse_slice message_id, int64_t ttl,
                            int32_t* duplicate, char** message);

// ---- An owner.

// `options` is a JSON object of OwnerOptions, such as {"machine":"web-1","types":["order"]}.
dormouse_code dormouse_register(dormouse_store* store, const char* options, dormouse_owner** owner,
                                char** message);
dormouse_code dormouse_renew(dormouse_owner* owner, char** message);
dormouse_code dormouse_unregister(dormouse_owner* owner, char** message);

// The `flags` of a load or a create. At most one IF_LOCKED replaces the owner's locked action.
// Either way, `timeout` is how long that action may go on.
enum {
  DORMOUSE_ACCEPT_UNINITIALIZED = 1,
  DORMOUSE_ACCEPT_SUSPENDED = 2,
  DORMOUSE_IF_LOCKED_NONE = 16,
  DORMOUSE_IF_LOCKED_BASIC = 32,
  DORMOUSE_IF_LOCKED_AGGRESSIVE = 64,
  DORMOUSE_IF_LOCKED_WAIT = 128
};

dormouse_code dormouse_create(dormouse_owner* owner, const dormouse_id* id, dormouse_slice type,
                              uint32_t flags, int64_t timeout, dormouse_lock** lock,
                              char** message);
dormouse_code dormouse_load(dormouse_owner* owner, const dormouse_id* id, uint32_t flags,
                            int64_t timeout, dormouse_lock** lock, char** message);
dormouse_code dormouse_load_by_key(dormouse_owner* owner, dormouse_slice key, uint32_t flags,
                                   int64_t timeout, dormouse_lock** lock, char** message);
dormouse_code dormouse_load_or_create(dormouse_owner* owner, dormouse_slice key,
                                      const dormouse_id* id, dormouse_slice type, uint32_t flags,
                                      int64_t timeout, dormouse_lock** lock, char** message);

// `locks` has room for `max`. The first `count` are filled.
dormouse_code dormouse_claim(dormouse_owner* owner, size_t max, int64_t wait, dormouse_lock** locks,
                             size_t* count, char** message);
dormouse_code dormouse_wait_runnable(dormouse_owner* owner, int64_t wait, int32_t* runnable,
                                     char** message);

// ---- A lock.

// It, and all that it points to, stays as it is until the lock is freed. NULL if `lock` is.
const dormouse_instance* dormouse_lock_instance(const dormouse_lock* lock);

// Leaves `changes` as they are, to be tried again or reset.
dormouse_code dormouse_save(dormouse_lock* lock, const dormouse_changes* changes, char** message);
// An `error` whose data is NULL is none.
dormouse_code dormouse_release(dormouse_lock* lock, dormouse_slice error, char** message);
dormouse_code dormouse_release_unstarted(dormouse_lock* lock, char** message);
dormouse_code dormouse_refresh(dormouse_lock* lock, int64_t wait, dormouse_news** news,
                               char** message);

// ---- The changes of a save: dormouse/changes.h, which also gives the order in which they act.
//
// The first failure of one of these calls is kept, and a save then gives it and changes nothing.

dormouse_code dormouse_changes_new(dormouse_changes** changes, char** message);
void dormouse_changes_reset(dormouse_changes* changes);  // Makes them as new.

void dormouse_changes_state(dormouse_changes* changes, dormouse_slice state);
void dormouse_changes_status(dormouse_changes* changes, int32_t status);
void dormouse_changes_type(dormouse_changes* changes, dormouse_slice type);
void dormouse_changes_version(dormouse_changes* changes, dormouse_slice version);
void dormouse_changes_affinity(dormouse_changes* changes, dormouse_slice machine);
void dormouse_changes_set_timer(dormouse_changes* changes, dormouse_slice name, int64_t due);
void dormouse_changes_clear_timer(dormouse_changes* changes, dormouse_slice name);
void dormouse_changes_add_key(dormouse_changes* changes, dormouse_slice key, dormouse_slice value);
void dormouse_changes_complete_key(dormouse_changes* changes, dormouse_slice key);
void dormouse_changes_free_key(dormouse_changes* changes, dormouse_slice key);
// The bookmarks that are given replace all that the instance had.
void dormouse_changes_bookmark(dormouse_changes* changes, dormouse_slice name);
void dormouse_changes_no_bookmarks(dormouse_changes* changes);
void dormouse_changes_set_metadata(dormouse_changes* changes, dormouse_slice name,
                                   dormouse_slice value);
void dormouse_changes_remove_metadata(dormouse_changes* changes, dormouse_slice name);
// DORMOUSE_KIND_NONE removes it.
void dormouse_changes_property(dormouse_changes* changes, dormouse_slice name,
                               dormouse_value value);
void dormouse_changes_ack(dormouse_changes* changes, uint64_t count);
void dormouse_changes_ack_cancel(dormouse_changes* changes);
void dormouse_changes_suspend(dormouse_changes* changes, dormouse_slice reason);
void dormouse_changes_resume(dormouse_changes* changes);
void dormouse_changes_spawn(dormouse_changes* changes, const dormouse_id* id, dormouse_slice type,
                            dormouse_slice state, dormouse_slice version);
// As dormouse_post.
void dormouse_changes_send(dormouse_changes* changes, const dormouse_id* id, dormouse_slice key,
                           dormouse_slice payload, dormouse_slice message_id, int64_t ttl);
void dormouse_changes_unlock(dormouse_changes* changes);

// ---- Asynchronous twins, which never sleep or wait for the disk.
//
// DORMOUSE_OK means only that the call has begun. The store's answer, even a refusal, comes from
// the dormouse_await that is named above the twin. The handle that began it may be freed meanwhile.

// dormouse_await
dormouse_code dormouse_save_async(dormouse_lock* lock, const dormouse_changes* changes,
                                  dormouse_pending** pending, char** message);
dormouse_code dormouse_release_async(dormouse_lock* lock, dormouse_slice error,
                                     dormouse_pending** pending, char** message);
dormouse_code dormouse_release_unstarted_async(dormouse_lock* lock, dormouse_pending** pending,
                                               char** message);
dormouse_code dormouse_renew_async(dormouse_owner* owner, dormouse_pending** pending,
                                   char** message);
dormouse_code dormouse_unregister_async(dormouse_owner* owner, dormouse_pending** pending,
                                        char** message);

// dormouse_await_lock
dormouse_code dormouse_create_async(dormouse_owner* owner, const dormouse_id* id,
                                    dormouse_slice type, uint32_t flags, int64_t timeout,
                                    dormouse_pending** pending, char** message);
dormouse_code dormouse_load_async(dormouse_owner* owner, const dormouse_id* id, uint32_t flags,
                                  int64_t timeout, dormouse_pending** pending, char** message);
dormouse_code dormouse_load_by_key_async(dormouse_owner* owner, dormouse_slice key, uint32_t flags,
                                         int64_t timeout, dormouse_pending** pending,
                                         char** message);
dormouse_code dormouse_load_or_create_async(dormouse_owner* owner, dormouse_slice key,
                                            const dormouse_id* id, dormouse_slice type,
                                            uint32_t flags, int64_t timeout,
                                            dormouse_pending** pending, char** message);

// dormouse_await_flag
dormouse_code dormouse_post_async(dormouse_store* store, const dormouse_id* id, dormouse_slice key,
                                  dormouse_slice payload, dormouse_slice message_id, int64_t ttl,
                                  dormouse_pending** pending, char** message);
dormouse_code dormouse_wait_runnable_async(dormouse_owner* owner, int64_t wait,
                                           dormouse_pending** pending, char** message);

// dormouse_await_claim
dormouse_code dormouse_claim_async(dormouse_owner* owner, size_t max, int64_t wait,
                                   dormouse_pending** pending, char** message);

// dormouse_await_news
dormouse_code dormouse_refresh_async(dormouse_lock* lock, int64_t wait, dormouse_pending** pending,
                                     char** message);

// dormouse_await_owner
dormouse_code dormouse_register_async(dormouse_store* store, const char* options,
                                      dormouse_pending** pending, char** message);

// Whether an await would give the answer at once. 0 for NULL.
int32_t dormouse_ready(const dormouse_pending* pending);

// Each blocks until the answer is there. The first repeats it; the others hand it over once. The
// wrong one for a call is DORMOUSE_INVALID, and takes nothing.
dormouse_code dormouse_await(dormouse_pending* pending, char** message);
dormouse_code dormouse_await_lock(dormouse_pending* pending, dormouse_lock** lock, char** message);
// `flag` may be NULL.
dormouse_code dormouse_await_flag(dormouse_pending* pending, int32_t* flag, char** message);
// `capacity` is at least the claim's `max`.
dormouse_code dormouse_await_claim(dormouse_pending* pending, size_t capacity,
                                   dormouse_lock** locks, size_t* count, char** message);
dormouse_code dormouse_await_news(dormouse_pending* pending, dormouse_news** news, char** message);
dormouse_code dormouse_await_owner(dormouse_pending* pending, dormouse_owner** owner,
                                   char** message);

// ---- Event loops.

// Has dormouse_poll give `tag`, once, when the answer is there, even if `pending` has been freed by
// then. From now on an await never blocks: before that poll it is DORMOUSE_INVALID.
dormouse_code dormouse_watch(dormouse_store* store, dormouse_pending* pending, uint64_t tag,
                             char** message);

// Becomes readable when there are new tags. Do not read or close it. -1 for NULL.
int dormouse_descriptor(const dormouse_store* store);

// Gives up to `capacity` tags, and never blocks. Call it until it gives fewer before you wait on
// the descriptor again. After dormouse_close it gives all that remain, and the descriptor is
// silent.
dormouse_code dormouse_poll(dormouse_store* store, size_t capacity, uint64_t* tags, size_t* count,
                            char** message);

// NOLINTEND(readability-identifier-naming)

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // DORMOUSE_DORMOUSE_H_
