/* The control protocol: one JSON object a line in each direction. trainerd-run(5) specifies it.
 *
 *     {"version": 1, "command": "set", "assignment": "train.learning_rate=0.01"}
 *     {"version": 1, "ok": true, "result": {...}}
 *     {"version": 1, "ok": false, "error": "...", "exit_status": 78}
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

enum { PROTOCOL_VERSION = 1, MAX_REQUEST_BYTES = 64 * 1024 };

enum request_kind {
    REQUEST_STATUS,
    REQUEST_STOP,
    REQUEST_WAIT,
    REQUEST_CHECKPOINT,
    REQUEST_PAUSE,
    REQUEST_RESUME,
    REQUEST_SET,
    REQUEST_RELOAD,
};

struct request {
    enum request_kind kind;
    char *assignment; /* REQUEST_SET: SECTION.KEY=VALUE; otherwise NULL */
};

/* The encoders append one line. The decoders take any bytes, without the newline. */

enum td_status request_encode(enum request_kind kind, const char *assignment, struct buffer *out,
                              struct td_error *err);
/* TD_BAD_USAGE for all that is not a request. On TD_OK the caller frees `out->assignment`. */
enum td_status request_decode(const char *line, size_t size, struct request *out,
                              struct td_error *err);

/* Reads `error` if `status` is a failure, else `result`, which may be NULL and is not taken. A
 * lack of memory shows in `out`. */
void reply_encode(enum td_status status, const struct td_error *error, json_t *result,
                  struct buffer *out);
/* Adds the result's members to `result`, or returns the daemon's failure. */
enum td_status reply_decode(const char *line, size_t size, json_t *result, struct td_error *err);

/* The failure that an exit status stands for. */
enum td_status failure_of_exit_status(json_int_t exit_status);

/* Appends `value` and a newline, the way that all our JSON is written. NULL counts as a lack of
 * memory, which shows in `out`. */
void json_append_line(const json_t *value, struct buffer *out);
