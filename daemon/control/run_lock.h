/* One daemon per run directory. The daemon holds a write lock on the file RUN/lock, which the
 * kernel drops however the process ends. The file is never removed: two daemons could then each
 * lock their own. */
#pragma once

#include "base/status.h"

#define RUN_LOCK_NAME "lock"

struct run_lock {
    int folder, file; /* -1 until open. The lock is held until they are closed. */
};

/* TD_BAD_JOB if the run is in use; a daemon that is just ending, or was just killed, is waited for
 * briefly. The caller closes `lock` whatever the result. */
enum td_status run_lock_acquire(const char *run_dir, struct run_lock *lock, struct td_error *err);

/* A full disk may keep a daemon from writing how it ended. It then says so by the length of the
 * lock file, which takes no space: one of these, or the exit status of its failure. */
enum { LOCK_SAYS_NOTHING, LOCK_SAYS_STOPPED, LOCK_SAYS_FINISHED };
int run_lock_outcome(const char *run_dir);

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
