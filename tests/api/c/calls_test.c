// The blocking calls: every change must reach the store, and every field come back.

#include <pthread.h>

#include "tests/api/c/check.h"

#define FIRST "\"id\":\"00000000-0000-0000-0000-000000000001\""

static int IsId(dormouse_id id, uint8_t n) {
  const dormouse_id expected = Id(n);
  return memcmp(&id, &expected, sizeof id) == 0;
}

static void IdsAreInTheOrderOfTheirText(const Scene* scene) {
  dormouse_id id, other;
  char text[37];
  dormouse_lock* lock;
  OK(dormouse_id_parse, "{00112233-4455-6677-8899-AABBCCDDEEFF}", &id);
  for (int i = 0; i < 16; ++i) assert(id.bytes[i] == i * 0x11);
  OK(dormouse_id_format, &id, text);
  assert(strcmp(text, "00112233-4455-6677-8899-aabbccddeeff") == 0);
  OK(dormouse_create, scene->owner, &id, T("order"), 0, 0, &lock);
  Ask(scene, "{\"op\":\"list\"}", text);
  dormouse_lock_free(lock);

  OK(dormouse_id_random, &id);
  OK(dormouse_id_random, &other);
  assert(id.bytes[6] >> 4 == 4 && memcmp(&id, &other, sizeof id) != 0);
}

static void ASaveComesBackWhole(const Scene* scene) {
  dormouse_changes* const changes = scene->changes;
  const dormouse_slice binary = {"a\0\xff", 3};
  dormouse_lock* lock = Create(scene, 1);
  const uint64_t fence = dormouse_lock_instance(lock)->fence;
  assert(!dormouse_lock_instance(lock)->initialized);
  assert(dormouse_lock_instance(lock)->affinity.data == NULL);
  dormouse_changes_state(changes, binary);
  dormouse_changes_status(changes, DORMOUSE_STATUS_EXECUTING);
  dormouse_changes_type(changes, T("refund"));
  dormouse_changes_version(changes, T("2"));
  dormouse_changes_affinity(changes, T("web-1"));
  dormouse_changes_set_timer(changes, T("later"), START + 5 * SECOND);
  dormouse_changes_set_timer(changes, T("soon"), START + 1);
  dormouse_changes_add_key(changes, T("bare"), NONE);
  dormouse_changes_add_key(changes, T("done"), T("d"));
  dormouse_changes_add_key(changes, T("valued"), T("v"));
  dormouse_changes_complete_key(changes, T("done"));
  dormouse_changes_bookmark(changes, T("pay"));
  dormouse_changes_bookmark(changes, T("ship"));
  dormouse_changes_set_metadata(changes, T("m"), T("1"));
  dormouse_changes_suspend(changes, T("audit"));
  Ask(scene, "{\"op\":\"clock\",\"advance\":\"1s\"}", "00:00:01Z");
  Unload(scene, lock);

  lock = Load(scene, 1);
  const dormouse_instance* it = dormouse_lock_instance(lock);
  assert(IsId(it->id, 1) && it->fence > fence && it->initialized);
  assert(it->state.size == 3 && memcmp(it->state.data, binary.data, 3) == 0);
  assert(Is(it->type, "refund") && Is(it->version, "2") && Is(it->affinity, "web-1"));
  assert(it->status == DORMOUSE_STATUS_EXECUTING);
  assert(it->reasons == (DORMOUSE_REASON_EXECUTING | DORMOUSE_REASON_TIMER));
  assert(it->suspended && Is(it->suspension_reason, "audit"));
  assert(it->created == START && it->updated == START + SECOND);
  assert(it->timers.count == 2 && Is(it->timers.items[0].name, "later"));
  assert(it->timers.items[0].value.kind == DORMOUSE_KIND_TIME);
  assert(it->timers.items[0].value.integer == START + 5 * SECOND);
  assert(it->due_timers.count == 1 && Is(it->due_timers.items[0].name, "soon"));
  assert(it->due_timers.items[0].value.integer == START + 1);
  assert(it->keys.count == 2 && it->keys.items[0].value.kind == DORMOUSE_KIND_NONE);
  assert(Is(it->keys.items[1].name, "valued") && Is(it->keys.items[1].value.bytes, "v"));
  assert(it->completed_keys.count == 1 && Is(it->completed_keys.items[0].value.bytes, "d"));
  assert(it->bookmarks.count == 2 && Is(it->bookmarks.items[1].name, "ship"));
  assert(it->metadata.count == 1 && Is(it->metadata.items[0].value.bytes, "1"));

  dormouse_changes_state(changes, NONE);
  dormouse_changes_affinity(changes, NONE);
  dormouse_changes_clear_timer(changes, T("soon"));
  dormouse_changes_free_key(changes, T("bare"));
  dormouse_changes_no_bookmarks(changes);
  dormouse_changes_remove_metadata(changes, T("m"));
  dormouse_changes_resume(changes);
  Save(scene, lock);
  assert(memcmp(it->state.data, binary.data, 3) == 0);  // A save leaves the view as it was.
  OK(dormouse_release, lock, T("it broke"));
  dormouse_lock_free(lock);

  lock = Load(scene, 1);
  it = dormouse_lock_instance(lock);
  assert(Is(it->state, "") && it->affinity.data == NULL && Is(it->last_error, "it broke"));
  assert(it->timers.count == 1 && it->keys.count == 1 && it->due_timers.count == 0);
  assert(it->bookmarks.count == 0 && it->metadata.count == 0 && !it->suspended);
  dormouse_lock_free(lock);
}

static void PropertiesKeepTheirKinds(const Scene* scene) {
  const dormouse_value values[] = {{.kind = DORMOUSE_KIND_BOOL, .integer = 1},
                                   {.kind = DORMOUSE_KIND_INTEGER, .integer = INT64_MIN},
                                   {.kind = DORMOUSE_KIND_REAL, .real = 0.5},
                                   {.kind = DORMOUSE_KIND_TEXT, .bytes = {"text", 4}},
                                   {.kind = DORMOUSE_KIND_TIME, .integer = -1},
                                   {.kind = DORMOUSE_KIND_BYTES, .bytes = {"text", 4}}};
  const char* const names[] = {"a", "b", "c", "d", "e", "f"};
  dormouse_lock* lock = Create(scene, 1);
  for (int i = 0; i < 6; ++i) dormouse_changes_property(scene->changes, T(names[i]), values[i]);
  dormouse_changes_property(scene->changes, T("gone"), values[0]);
  Save(scene, lock);
  dormouse_changes_property(scene->changes, T("gone"), (dormouse_value){0});
  Unload(scene, lock);

  lock = Load(scene, 1);
  const dormouse_entries properties = dormouse_lock_instance(lock)->properties;
  assert(properties.count == 6);
  for (int i = 0; i < 6; ++i) {
    const dormouse_value value = properties.items[i].value;
    assert(Is(properties.items[i].name, names[i]) && value.kind == values[i].kind);
    assert(value.integer == values[i].integer && value.real == values[i].real);
    assert(Is(value.bytes, "text") == (values[i].bytes.size != 0));
  }
  dormouse_lock_free(lock);
}

static void ALoadedStateIsNotCopied(const Scene* scene) {
  Scene own = *scene;  // In memory, so that the state is never read back from a file.
  OK(dormouse_open, "memory", "{\"persistence\":false}", &own.store);
  OK(dormouse_register, own.store, "{\"machine\":\"a\",\"types\":[\"order\"]}", &own.owner);
  dormouse_lock* const created = Create(&own, 1);
  dormouse_changes_state(own.changes, T("state"));
  Unload(&own, created);
  dormouse_lock* const first = Load(&own, 1);
  OK(dormouse_release, first, NONE);
  dormouse_lock* const second = Load(&own, 1);
  assert(dormouse_lock_instance(first)->state.data == dormouse_lock_instance(second)->state.data);
  assert(dormouse_lock_instance(second)->last_error.data == NULL);
  dormouse_lock_free(first);
  dormouse_lock_free(second);
  dormouse_owner_free(own.owner);
  dormouse_store_free(own.store);
}

static void MessagesAndSpawnsAreClaimed(const Scene* scene) {
  const dormouse_id child = Id(2);
  dormouse_lock* locks[4];
  size_t count;
  int32_t flag;
  OK(dormouse_wait_runnable, scene->owner, 0, &flag);
  assert(!flag);
  dormouse_lock* const parent = Create(scene, 1);
  dormouse_changes_spawn(scene->changes, &child, T("order"), T("young"), T("3"));
  dormouse_changes_send(scene->changes, &child, NONE, T("go"), T("m1"), DORMOUSE_DEFAULT_TTL);
  Unload(scene, parent);
  OK(dormouse_post, scene->store, &child, NONE, T("go"), T("m1"), 0, &flag);
  assert(flag);
  OK(dormouse_wait_runnable, scene->owner, DORMOUSE_FOREVER, &flag);
  assert(flag);

  OK(dormouse_claim, scene->owner, 4, PATIENCE, locks, &count);
  assert(count == 1);
  OK(dormouse_release_unstarted, locks[0]);
  dormouse_lock_free(locks[0]);
  OK(dormouse_claim, scene->owner, 4, PATIENCE, locks, &count);
  const dormouse_instance* const it = dormouse_lock_instance(locks[0]);
  assert(count == 1 && it->attempts == 1 && Is(it->state, "young") && Is(it->version, "3"));
  assert(it->reasons == (DORMOUSE_REASON_EXECUTING | DORMOUSE_REASON_MESSAGE));
  assert(it->message_count == 1 && it->messages.count == 1);
  const dormouse_message first = it->messages.items[0];
  assert(IsId(first.id, 2) && first.key.data == NULL && first.arrived == START);
  assert(Is(first.payload, "go") && Is(first.message_id, "m1"));

  dormouse_news* news;
  FAILS(DORMOUSE_KEY_NOT_FOUND, "", dormouse_post, scene->store, NULL, T("k"), NONE, NONE, 0, NULL);
  OK(dormouse_post, scene->store, NULL, T("k"), T("early"), NONE, DORMOUSE_DEFAULT_TTL, &flag);
  assert(!flag);
  dormouse_changes_add_key(scene->changes, T("k"), NONE);
  Save(scene, locks[0]);
  Ask(scene, "{\"op\":\"cancel\",\"id\":\"00000000-0000-0000-0000-000000000002\"}", "true");
  OK(dormouse_refresh, locks[0], PATIENCE, &news);
  assert(news->cancel_requested && news->suspension_reason.data == NULL);
  assert(news->message_count == 2 && news->messages.count == 1);
  const dormouse_message second = news->messages.items[0];
  assert(IsId(second.id, 0) && Is(second.key, "k") && second.number > first.number);
  dormouse_news_free(news);

  dormouse_changes_ack(scene->changes, 2);
  dormouse_changes_ack_cancel(scene->changes);
  dormouse_changes_status(scene->changes, DORMOUSE_STATUS_IDLE);
  Unload(scene, locks[0]);
  OK(dormouse_claim, scene->owner, 4, 0, locks, &count);
  assert(count == 0);
}

static void RefusalsHaveTheirCodes(const Scene* scene) {
  const dormouse_id id = Id(1), other = Id(2);
  dormouse_lock *lock, *held;
  dormouse_store* again;
  FAILS(DORMOUSE_IN_USE, "", dormouse_open, __func__, NULL, &again);
  FAILS(DORMOUSE_NOT_FOUND, "", dormouse_open, "absent", "{\"create_if_missing\":false}", &again);
  FAILS(DORMOUSE_NOT_FOUND, "", dormouse_load, scene->owner, &id, 0, 0, &lock);
  FAILS(DORMOUSE_KEY_NOT_FOUND, "", dormouse_load_by_key, scene->owner, T("k"), 0, 0, &lock);
  OK(dormouse_load_or_create, scene->owner, T("k"), &id, T("order"), 0, 0, &held);
  for (uint32_t action = DORMOUSE_IF_LOCKED_NONE; action <= DORMOUSE_IF_LOCKED_WAIT; action *= 2) {
    FAILS(DORMOUSE_LOCKED, "web-1", dormouse_load, scene->owner, &id, action, 1000, &lock);
  }
  dormouse_lock_free(held);
  FAILS(DORMOUSE_NOT_READY, "", dormouse_load_by_key, scene->owner, T("k"), DORMOUSE_IF_LOCKED_WAIT,
        PATIENCE, &lock);
  OK(dormouse_load_or_create, scene->owner, T("k"), &other, T("order"), 0, 0, &held);
  assert(IsId(dormouse_lock_instance(held)->id, 1));
  Ask(scene, "{\"op\":\"terminate\",\"force\":true," FIRST "}", "true");
  FAILS(DORMOUSE_LOCK_LOST, "", dormouse_save, held, scene->changes);
  FAILS(DORMOUSE_COMPLETED, "", dormouse_load, scene->owner, &id, 0, 0, &lock);
  OK(dormouse_renew, scene->owner);
  OK(dormouse_unregister, scene->owner);
  FAILS(DORMOUSE_LEASE_EXPIRED, "", dormouse_renew, scene->owner);
  OK(dormouse_close, scene->store);
  FAILS(DORMOUSE_CLOSED, "", dormouse_load, scene->owner, &id, 0, 0, &lock);
  dormouse_lock_free(held);
}

static void HandlesOutliveTheirStore(const Scene* scene) {
  Scene own = *scene;
  OK(dormouse_open, "reopened", NULL, &own.store);
  OK(dormouse_register, own.store, "{\"machine\":\"a\",\"types\":[\"order\"]}", &own.owner);
  dormouse_lock* const created = Create(&own, 1);
  dormouse_changes_state(own.changes, T("kept"));
  Unload(&own, created);
  dormouse_lock* const lock = Load(&own, 1);
  dormouse_store_free(own.store);
  FAILS(DORMOUSE_CLOSED, "", dormouse_save, lock, own.changes);
  dormouse_owner_free(own.owner);
  assert(Is(dormouse_lock_instance(lock)->state, "kept"));
  dormouse_lock_free(lock);

  OK(dormouse_open, "reopened", NULL, &own.store);
  Ask(&own, "{\"op\":\"get\"," FIRST "}", "\"state\":\"a2VwdA==\"");
  dormouse_store_free(own.store);
}

enum { kThreads = 4, kIncrements = 25 };

static void* Increment(void* shared) {
  Scene own = *(const Scene*)shared;
  OK(dormouse_changes_new, &own.changes);
  for (int i = 0; i < kIncrements; ++i) {
    dormouse_lock* const lock = Load(&own, 1);
    const char next = (char)(dormouse_lock_instance(lock)->state.data[0] + 1);
    dormouse_changes_state(own.changes, (dormouse_slice){&next, 1});
    Unload(&own, lock);
    Ask(&own, "{\"op\":\"unpin\"," FIRST "}", "true");
  }
  dormouse_changes_free(own.changes);
  return NULL;
}

static void ThreadsShareAStoreAndAnOwner(const Scene* scene) {
  Scene shared = *scene;
  pthread_t threads[kThreads];
  dormouse_lock* lock = Create(scene, 1);
  dormouse_changes_state(scene->changes, (dormouse_slice){"", 1});
  Unload(scene, lock);
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, Increment, &shared);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  lock = Load(scene, 1);
  assert(dormouse_lock_instance(lock)->state.data[0] == kThreads * kIncrements);
  dormouse_lock_free(lock);
}

void TestCalls(void) {
  RUN(IdsAreInTheOrderOfTheirText);
  RUN(ASaveComesBackWhole);
  RUN(PropertiesKeepTheirKinds);
  RUN(ALoadedStateIsNotCopied);
  RUN(MessagesAndSpawnsAreClaimed);
  RUN(RefusalsHaveTheirCodes);
  RUN(HandlesOutliveTheirStore);
  RUN(ThreadsShareAStoreAndAnOwner);
}
