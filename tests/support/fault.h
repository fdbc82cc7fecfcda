/* Makes the Nth call of a kind fail. Test programs are linked with wrappers around these calls,
 * so only the project's own calls count, on whichever thread they are made. */
#pragma once

#include <stdbool.h>

enum fault_kind {
    FAULT_ALLOCATION = 1 << 0, /* malloc, calloc, realloc, aligned_alloc, strdup */
    FAULT_WRITE = 1 << 1,      /* except to standard output and error */
    FAULT_FSYNC = 1 << 2,
    FAULT_RENAME = 1 << 3,
    FAULT_THREAD = 1 << 4,
    FAULT_DISK = FAULT_WRITE | FAULT_FSYNC | FAULT_RENAME,
    FAULT_ANY = FAULT_ALLOCATION | FAULT_DISK | FAULT_THREAD,
};

/* The `nth` call from now (1 is the next) among `kinds` fails, once. */
void fault_arm(unsigned kinds, long nth);

/* Returns whether the armed call was reached. */
bool fault_disarm(void);
