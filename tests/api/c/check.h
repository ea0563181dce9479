// What the tests in C share. The first check that fails ends the program.

#ifndef DORMOUSE_TESTS_API_C_CHECK_H_
#define DORMOUSE_TESTS_API_C_CHECK_H_

#include <assert.h>

#include "dormouse.h"

// Calls `function` with a place for its message, which must contain `part`.
#define FAILS(code, part, function, ...)                          \
  do {                                                            \
    char* message = "unset";                                      \
    const dormouse_code given = function(__VA_ARGS__, &message);  \
    CheckOutcome(given, message, code, part, __FILE__, __LINE__); \
  } while (0)
#define OK(...) FAILS(DORMOUSE_OK, NULL, __VA_ARGS__)
#define INVALID(part, ...) FAILS(DORMOUSE_INVALID, part, __VA_ARGS__)

#define T dormouse_text
#define NONE T(NULL)
#define SECOND INT64_C(1000000)
#define START (1893456000 * SECOND)  // Where the clock of a Scene starts: 2030-01-01.
#define PATIENCE (60 * SECOND)

void CheckOutcome(dormouse_code given, char* message, dormouse_code code, const char* part,
                  const char* file, int line);
int Is(dormouse_slice slice, const char* text);

// A new store on a manual clock, with an owner that serves "order".
typedef struct Scene {
  dormouse_store* store;
  dormouse_owner* owner;
  dormouse_changes* changes;
} Scene;

dormouse_id Id(uint8_t n);
dormouse_lock* Create(const Scene* scene, uint8_t n);
dormouse_lock* Load(const Scene* scene, uint8_t n);
// Saves the scene's changes, and resets them.
void Save(const Scene* scene, dormouse_lock* lock);
// The same, but it also unlocks and frees `lock`.
void Unload(const Scene* scene, dormouse_lock* lock);
// The reply to `command` must contain `part`.
void Ask(const Scene* scene, const char* command, const char* part);

#define RUN(test) Run(#test, test)
void Run(const char* name, void (*test)(const Scene*));

void TestArguments(void);
void TestAsync(void);
void TestCalls(void);

#endif  // DORMOUSE_TESTS_API_C_CHECK_H_
