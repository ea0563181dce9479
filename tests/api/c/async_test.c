// The asynchronous twins, awaited and through the descriptor.

#include <poll.h>

#include "tests/api/c/check.h"

// Makes a call whose answer has no value, and expects OK.
#define COMMITS(...)               \
  do {                             \
    dormouse_pending* commit;      \
    OK(__VA_ARGS__, &commit);      \
    OK(dormouse_await, commit);    \
    dormouse_pending_free(commit); \
  } while (0)

static dormouse_lock* TakeLock(dormouse_pending* pending) {
  dormouse_lock *lock, *again;
  OK(dormouse_await_lock, pending, &lock);
  INVALID("answer", dormouse_await_lock, pending, &again);
  dormouse_pending_free(pending);
  return lock;
}

static int32_t TakeFlag(dormouse_pending* pending) {
  int32_t flag;
  OK(dormouse_await_flag, pending, &flag);
  dormouse_pending_free(pending);
  return flag;
}

// The next tag, got as an event loop would.
static uint64_t NextTag(const Scene* scene) {
  struct pollfd descriptor = {.fd = dormouse_descriptor(scene->store), .events = POLLIN};
  for (;;) {
    uint64_t tag;
    size_t count;
    OK(dormouse_poll, scene->store, 1, &tag, &count);
    if (count == 1) return tag;
    const int readable = poll(&descriptor, 1, PATIENCE / 1000);
    assert(readable == 1);
  }
}

static void EachTwinDoesItsJob(const Scene* scene) {
  const dormouse_id first = Id(1), second = Id(2);
  dormouse_pending* pending;
  dormouse_owner* owner;
  OK(dormouse_register_async, scene->store, "{\"machine\":\"b\",\"types\":[\"order\"]}", &pending);
  OK(dormouse_await_owner, pending, &owner);
  dormouse_pending_free(pending);
  COMMITS(dormouse_renew_async, owner);

  OK(dormouse_create_async, owner, &first, T("order"), 0, 0, &pending);
  dormouse_lock* lock = TakeLock(pending);
  dormouse_changes_state(scene->changes, T("state"));
  dormouse_changes_add_key(scene->changes, T("k"), NONE);
  COMMITS(dormouse_save_async, lock, scene->changes);
  COMMITS(dormouse_release_async, lock, T("failed"));
  dormouse_lock_free(lock);

  OK(dormouse_load_by_key_async, owner, T("k"), 0, 0, &pending);
  lock = TakeLock(pending);
  assert(Is(dormouse_lock_instance(lock)->last_error, "failed"));
  dormouse_pending* refresh;
  dormouse_news* news;
  OK(dormouse_refresh_async, lock, DORMOUSE_FOREVER, &refresh);
  assert(!dormouse_ready(refresh));
  for (int32_t duplicate = 0; duplicate <= 1; ++duplicate) {
    OK(dormouse_post_async, scene->store, &first, NONE, T("hello"), T("m"), 0, &pending);
    const int32_t flag = TakeFlag(pending);
    assert(flag == duplicate);
  }
  OK(dormouse_await_news, refresh, &news);
  dormouse_pending_free(refresh);
  assert(news->messages.count == 1 && Is(news->messages.items[0].payload, "hello"));
  dormouse_news_free(news);

  OK(dormouse_load_async, owner, &first, DORMOUSE_IF_LOCKED_WAIT, PATIENCE, &pending);
  assert(!dormouse_ready(pending));
  dormouse_lock_free(lock);
  dormouse_lock_free(TakeLock(pending));
  OK(dormouse_wait_runnable_async, owner, PATIENCE, &pending);
  const int32_t runnable = TakeFlag(pending);
  assert(runnable);

  dormouse_lock* locks[2];
  size_t count;
  OK(dormouse_claim_async, owner, 2, PATIENCE, &pending);
  INVALID("capacity", dormouse_await_claim, pending, 1, locks, &count);
  INVALID("another", dormouse_await, pending);
  OK(dormouse_await_claim, pending, 2, locks, &count);
  dormouse_pending_free(pending);
  assert(count == 1);
  COMMITS(dormouse_release_unstarted_async, locks[0]);
  dormouse_lock_free(locks[0]);
  Ask(scene, "{\"op\":\"list\"}", "\"attempts\":0");

  OK(dormouse_load_or_create_async, owner, T("new"), &second, T("child"), 0, 0, &pending);
  lock = TakeLock(pending);
  assert(Is(dormouse_lock_instance(lock)->type, "child"));
  COMMITS(dormouse_unregister_async, owner);
  OK(dormouse_save_async, lock, scene->changes, &pending);
  FAILS(DORMOUSE_LEASE_EXPIRED, "", dormouse_await, pending);
  dormouse_pending_free(pending);
  dormouse_lock_free(lock);
  dormouse_owner_free(owner);
}

static void PipelinedSavesAreEachPolledOnce(const Scene* scene) {
  enum { kSaves = 200 };
  dormouse_pending* saves[kSaves];
  dormouse_changes_state(scene->changes, T("state"));
  dormouse_changes_unlock(scene->changes);
  for (size_t i = 0; i < kSaves; ++i) {
    dormouse_lock* const lock = Create(scene, (uint8_t)(i + 1));
    OK(dormouse_save_async, lock, scene->changes, &saves[i]);
    dormouse_lock_free(lock);
    OK(dormouse_watch, scene->store, saves[i], i);
  }
  for (int i = 0; i < kSaves; ++i) {
    const uint64_t tag = NextTag(scene);
    assert(tag < kSaves && dormouse_ready(saves[tag]));
    OK(dormouse_await, saves[tag]);
    OK(dormouse_await, saves[tag]);
    dormouse_pending_free(saves[tag]);
    saves[tag] = NULL;
  }
  Ask(scene, "{\"op\":\"count\",\"initialized\":true,\"locked\":false}", "\"count\":200");
}

static void ATimerWakesTheLoop(const Scene* scene) {
  dormouse_lock* lock = Create(scene, 1);
  dormouse_changes_state(scene->changes, T("asleep"));
  dormouse_changes_set_timer(scene->changes, T("t"), START + SECOND);
  Unload(scene, lock);

  dormouse_pending* claim;
  size_t count;
  OK(dormouse_claim_async, scene->owner, 1, DORMOUSE_FOREVER, &claim);
  OK(dormouse_watch, scene->store, claim, UINT64_MAX);
  INVALID("already", dormouse_watch, scene->store, claim, 0);
  INVALID("dormouse_poll", dormouse_await_claim, claim, 1, &lock, &count);
  Ask(scene, "{\"op\":\"clock\",\"advance\":\"1s\"}", "true");
  assert(NextTag(scene) == UINT64_MAX);
  OK(dormouse_await_claim, claim, 1, &lock, &count);
  assert(count == 1 && dormouse_lock_instance(lock)->reasons == DORMOUSE_REASON_TIMER);
  INVALID("answer", dormouse_await_claim, claim, 1, &lock, &count);
  dormouse_pending_free(claim);
  dormouse_lock_free(lock);
}

static void AFreedCallGivesItsLockBack(const Scene* scene) {
  const dormouse_id id = Id(1);
  dormouse_pending* pending;
  OK(dormouse_create_async, scene->owner, &id, T("order"), 0, 0, &pending);
  OK(dormouse_watch, scene->store, pending, 7);
  dormouse_pending_free(pending);
  assert(NextTag(scene) == 7);
  dormouse_lock_free(Load(scene, 1));
}

static void ClosingAnswersWhatIsWatched(const Scene* scene) {
  dormouse_pending* pending;
  dormouse_store* other;
  OK(dormouse_wait_runnable_async, scene->owner, DORMOUSE_FOREVER, &pending);
  OK(dormouse_open, "other", NULL, &other);
  INVALID("another store", dormouse_watch, other, pending, 7);
  dormouse_store_free(other);
  OK(dormouse_watch, scene->store, pending, 7);
  OK(dormouse_close, scene->store);
  assert(NextTag(scene) == 7);
  FAILS(DORMOUSE_CLOSED, "", dormouse_await_flag, pending, NULL);
  dormouse_pending_free(pending);
}

void TestAsync(void) {
  RUN(EachTwinDoesItsJob);
  RUN(PipelinedSavesAreEachPolledOnce);
  RUN(ATimerWakesTheLoop);
  RUN(AFreedCallGivesItsLockBack);
  RUN(ClosingAnswersWhatIsWatched);
}
