/* One daemon per run directory. The daemon holds a write lock on the file RUN/lock, which the
 * kernel drops however the process ends. The file is never removed: two daemons could then each
 * lock their own. */
#pragma once

#include "base/status.h"

#define RUN_LOCK_NAME "lock"

/* Gives a descriptor that holds the lock until it is closed. TD_BAD_JOB if the run is in use; a
 * daemon that is just ending, or was just killed, is waited for briefly. */
enum td_status run_lock_acquire(const char *run_dir, int *fd, struct td_error *err);

enum lock_state {
    LOCK_ABSENT, /* no daemon has run there */
    LOCK_FREE,
    LOCK_HELD,
    LOCK_HIDDEN, /* this user may not look */
};

/* Needs only read access, and takes no lock, so it never gets in a starting daemon's way. */
enum lock_state run_lock_probe(const char *run_dir);

/* Sleeps for as long as is sensible between two probes. */
void run_lock_pause(void);
