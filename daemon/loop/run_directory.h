/* The daemon's hold on its run directory: the lock, and status.json, which a thread of its own
 * writes. If that thread finds the directory no longer in its place, it sends the process SIGTERM.
 * Only run_directory_check and run_directory_close wait for the disk. */
#pragma once

#include <jansson.h>

#include "base/status.h"

#define STATUS_THREAD_NAME "status"

struct run_directory;

/* Creates the directory if need be, and locks it. TD_BAD_JOB if it is in use. */
enum td_status run_directory_open(const char *path, struct run_directory **out,
                                  struct td_error *err);

/* The path for all that the daemon does there. It leads through a descriptor, so it goes on meaning
 * the directory that was locked, whatever comes to bear its name. Messages show the name. */
const char *run_directory_path(const struct run_directory *run);

/* Fails if the directory, or its lock file, has been deleted or moved. */
enum td_status run_directory_check(const struct run_directory *run, struct td_error *err);

/* Has status.json replaced. A status that is still waiting for the disk is dropped. */
void run_directory_publish(struct run_directory *run, const json_t *status);

/* Writes the status last published, then releases the lock. Accepts NULL. */
void run_directory_close(struct run_directory *run);
