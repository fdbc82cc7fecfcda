/* A daemon's life: take the run directory, start the trainer, serve the socket, signals and timers
 * until the job ends, record how it ended, and let go. */
#pragma once

#include "daemon/loop/arguments.h"

/* Returns the exit status, having logged any error. Call it once, on the main thread: it takes over
 * the process's signals, and leaves those that it handles blocked. */
int daemon_run(const struct daemon_arguments *arguments, struct collective *ranks);
