// Tests dormouse.h from C. It makes its stores in the current directory.

#include <stdio.h>
#include <stdlib.h>

#include "tests/api/c/check.h"

void CheckOutcome(dormouse_code given, char* message, dormouse_code code, const char* part,
                  const char* file, int line) {
  if (given != code ||
      (code == DORMOUSE_OK ? message != NULL : !message || !strstr(message, part))) {
    fprintf(stderr, "%s:%d: %s: %s\n", file, line, dormouse_code_name(given),
            message ? message : "");
    abort();
  }
  dormouse_free(message);
}

int Is(dormouse_slice slice, const char* text) {
  return slice.data && slice.size == strlen(text) && memcmp(slice.data, text, slice.size) == 0;
}

dormouse_id Id(uint8_t n) {
  dormouse_id id = {{0}};
  id.bytes[15] = n;
  return id;
}

dormouse_lock* Create(const Scene* scene, uint8_t n) {
  const dormouse_id id = Id(n);
  dormouse_lock* lock;
  OK(dormouse_create, scene->owner, &id, T("order"), 0, 0, &lock);
  return lock;
}

dormouse_lock* Load(const Scene* scene, uint8_t n) {
  const dormouse_id id = Id(n);
  dormouse_lock* lock;
  OK(dormouse_load, scene->owner, &id,
     DORMOUSE_ACCEPT_UNINITIALIZED | DORMOUSE_ACCEPT_SUSPENDED | DORMOUSE_IF_LOCKED_WAIT, PATIENCE,
     &lock);
  return lock;
}

void Save(const Scene* scene, dormouse_lock* lock) {
  OK(dormouse_save, lock, scene->changes);
  dormouse_changes_reset(scene->changes);
}

void Unload(const Scene* scene, dormouse_lock* lock) {
  dormouse_changes_unlock(scene->changes);
  Save(scene, lock);
  dormouse_lock_free(lock);
}

void Ask(const Scene* scene, const char* command, const char* part) {
  char* reply;
  OK(dormouse_json, scene->store, command, &reply);
  if (strstr(reply, part) == NULL) {
    fprintf(stderr, "%s gave %s, which lacks %s\n", command, reply, part);
    abort();
  }
  dormouse_free(reply);
}

void Run(const char* name, void (*test)(const Scene*)) {
  Scene scene;
  fprintf(stderr, "%s\n", name);
  OK(dormouse_open, name, "{\"manual_clock\":\"2030-01-01T00:00:00Z\",\"completion\":\"keep\"}",
     &scene.store);
  OK(dormouse_register, scene.store, "{\"machine\":\"web-1\",\"types\":[\"order\"]}", &scene.owner);
  OK(dormouse_changes_new, &scene.changes);
  test(&scene);
  dormouse_store_free(scene.store);
  dormouse_owner_free(scene.owner);
  dormouse_changes_free(scene.changes);
}

int main(void) {
  TestArguments();
  TestAsync();
  TestCalls();
  return 0;
}
