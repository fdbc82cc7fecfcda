/* The status of a job whose daemon cannot be asked. */
#pragma once

#include <jansson.h>

#include "base/status.h"

/* As status_read, and then corrects what the run directory shows to be out of date: the paths of a
 * run that has moved, and the progress of one that saved and died between two writes of the file.
 */
enum td_status stored_status_read(const char *run_dir, json_t *status, struct td_error *err);
