/* A temporary working directory for a test, and assertions on statuses.
 *
 *     TestSuite(name, .init = scratch_enter, .fini = scratch_leave);
 */
#pragma once

#include <criterion/criterion.h>
#include <string.h>

#include "base/status.h"

void scratch_enter(void);
/* For small files that are synced thousands of times. */
void scratch_enter_in_memory(void);
void scratch_leave(void);

/* Writes a file, and the folders above it. */
void scratch_write(const char *path, const void *data, size_t size);
void scratch_write_text(const char *path, const char *text);

/* Both expect a `struct td_error err` in scope. */
#define assert_ok(call) cr_assert_eq(call, TD_OK, "%s: %s", #call, err.message)
#define assert_fails(call, status, words)                                                          \
    do {                                                                                           \
        cr_assert_eq(call, status, "%s should give %s", #call, #status);                           \
        cr_assert(strstr(err.message, words), "\"%s\" lacks \"%s\"", err.message, words);          \
    } while (0)
