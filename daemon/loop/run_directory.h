/* The daemon's hold on its run directory: the lock, and status.json, which a thread of its own
 * writes. Only run_directory_close waits for the disk. */
#pragma once

#include <jansson.h>

#include "base/status.h"

#define STATUS_THREAD_NAME "status"

struct run_directory;

/* Creates the directory if need be, and locks it. TD_BAD_JOB if it is in use. */
enum td_status run_directory_open(const char *path, struct run_directory **out,
                                  struct td_error *err);

/* Has status.json replaced. A status that is still waiting for the disk is dropped. */
void run_directory_publish(struct run_directory *run, const json_t *status);

/* Writes the status last published, then releases the lock. Accepts NULL. */
void run_directory_close(struct run_directory *run);
