// Bad arguments are refused, by name, and change nothing. ctypes_test.py gives NULL to every call.

#include "tests/api/c/check.h"

static void BadOptionsAreNamed(const Scene* scene) {
  dormouse_store* store = scene->store;
  dormouse_owner* owner = scene->owner;
  INVALID("path is NULL", dormouse_open, NULL, NULL, &store);
  assert(store == NULL);
  INVALID("store is NULL", dormouse_open, "never", NULL, NULL);
  INVALID("durabilty", dormouse_open, "never", "{\"durabilty\":\"power\"}", &store);
  INVALID("manual_clock", dormouse_open, "never", "{\"manual_clock\":\"soon\"}", &store);
  INVALID("", dormouse_open, "never", "{", &store);
  FAILS(DORMOUSE_NOT_FOUND, "", dormouse_open, "never", "{\"create_if_missing\":false}", &store);
  INVALID("options is NULL", dormouse_register, scene->store, NULL, &owner);
  assert(owner == NULL);
  INVALID("machine", dormouse_register, scene->store, "{}", &owner);
}

static void BadCallsLockNothing(const Scene* scene) {
  const dormouse_id id = Id(1), nil = Id(0);
  const dormouse_slice dangling = {NULL, 3}, negative = {"", (size_t)-1};
  dormouse_owner* const owner = scene->owner;
  dormouse_lock* lock;
  size_t count;
  uint64_t tag;
  INVALID("lock is NULL", dormouse_create, owner, &id, T("order"), 0, 0, NULL);
  INVALID("pending is NULL", dormouse_create_async, owner, &id, T("order"), 0, 0, NULL);
  INVALID("id is NULL", dormouse_create, owner, NULL, T("order"), 0, 0, &lock);
  INVALID("nil", dormouse_create, owner, &nil, T("order"), 0, 0, &lock);
  INVALID("type is NULL", dormouse_create, owner, &id, dangling, 0, 0, &lock);
  INVALID("type has a negative size", dormouse_create, owner, &id, negative, 0, 0, &lock);
  INVALID("flags", dormouse_create, owner, &id, T("order"), 4, 0, &lock);
  INVALID("flags", dormouse_create, owner, &id, T("order"),
          DORMOUSE_IF_LOCKED_WAIT | DORMOUSE_IF_LOCKED_BASIC, 0, &lock);
  INVALID("timeout", dormouse_create, owner, &id, T("order"), 0, -1, &lock);
  INVALID("max", dormouse_claim, owner, 0, 0, &lock, &count);
  INVALID("locks is NULL", dormouse_claim, owner, 1, 0, NULL, &count);
  INVALID("key", dormouse_post, scene->store, &id, T("k"), NONE, NONE, 0, NULL);
  INVALID("key", dormouse_post, scene->store, NULL, NONE, NONE, NONE, 0, NULL);
  INVALID("capacity", dormouse_poll, scene->store, 0, &tag, &count);
  Ask(scene, "{\"op\":\"count\"}", "\"count\":0");
}

static void OneBadChangeSpoilsTheSave(const Scene* scene) {
  dormouse_changes* const changes = scene->changes;
  dormouse_lock* const lock = Create(scene, 1);
  dormouse_pending* pending;
  dormouse_changes_state(changes, T("state"));
  dormouse_changes_status(changes, 256);
  dormouse_changes_type(changes, (dormouse_slice){NULL, 1});
  INVALID("status", dormouse_save, lock, changes);
  INVALID("status", dormouse_save_async, lock, changes, &pending);
  dormouse_changes_reset(changes);
  dormouse_changes_property(changes, T("p"), (dormouse_value){.kind = 7});
  INVALID("kind", dormouse_save, lock, changes);
  dormouse_changes_reset(changes);
  dormouse_changes_spawn(changes, NULL, T("order"), NONE, NONE);
  INVALID("id is NULL", dormouse_save, lock, changes);
  dormouse_changes_reset(changes);
  dormouse_changes_set_timer(changes, T("t"), INT64_MAX);
  INVALID("9999", dormouse_save, lock, changes);
  dormouse_changes_reset(changes);
  INVALID("changes is NULL", dormouse_save, lock, NULL);
  Ask(scene, "{\"op\":\"count\",\"initialized\":false,\"locked\":true}", "\"count\":1");
  Unload(scene, lock);
}

static void BadCommandsHaveNoReply(const Scene* scene) {
  char* reply = "unset";
  INVALID("op", dormouse_json, scene->store, "{\"op\":\"dance\"}", &reply);
  assert(reply == NULL);
  INVALID("command is NULL", dormouse_json, scene->store, NULL, &reply);
  INVALID("", dormouse_json, scene->store, "", &reply);
  INVALID("a call of its own", dormouse_json, scene->store,
          "{\"op\":\"register\",\"owner\":\"a\",\"machine\":\"a\",\"types\":[]}", &reply);
  FAILS(DORMOUSE_NOT_FOUND, "", dormouse_json, scene->store,
        "{\"op\":\"get\",\"id\":\"00000000-0000-0000-0000-000000000001\"}", &reply);
}

void TestArguments(void) {
  RUN(BadOptionsAreNamed);
  RUN(BadCallsLockNothing);
  RUN(OneBadChangeSpoilsTheSave);
  RUN(BadCommandsHaveNoReply);
}
