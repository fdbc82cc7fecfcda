/* A job's status: the JSON object that the socket serves and RUN/status.json keeps. Its members
 * are listed in trainerd-run(5). */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

#define STATUS_FILE_NAME "status.json"
enum { STATUS_FORMAT_VERSION = 1 };

/* NaN, and NULL, for a member that is null or absent. Both accept NULL. */
double status_number(const json_t *status, const char *key);
const char *status_text(const json_t *status, const char *key);

bool status_is(const json_t *status, const char *state);
/* Stopped, finished, failed or dead. */
bool status_has_ended(const json_t *status);
/* Whether a finished run's model in use is that of `best_step`, and not the last. */
bool status_uses_best(const json_t *status);
/* NULL past the last one. */
const char *status_warning(const json_t *status, size_t index);
/* The error that the job ended with; TD_OK unless its state is `failed`. */
enum td_status status_failure(const json_t *status, struct td_error *err);

/* Adds the members of status.json to `status`, without the daemon's help. The state is `dead` if
 * the daemon is gone but never said how it ended, and is final only once the run's lock is free.
 * TD_NO_DAEMON if no job has run there. */
enum td_status status_read(const char *run_dir, json_t *status, struct td_error *err);

/* Appends one line: "running, step 1200 of 2812 (42%), loss 0.312, 31 s left". */
void status_summarize(const json_t *status, struct buffer *out);
/* Appends ", importing (20%)", if the trainer is doing something other than steps. */
void status_describe_activity(const json_t *status, struct buffer *out);

/* "2 h 05 min". Returns `out`. */
char *text_duration(char out[static 32], double seconds);
