/* How every fallible function reports: a status, and a one-line message in a caller-owned error.
 * Each level prefixes what it alone knows. Whoever handles the error logs it, once. */
#pragma once

#include <stddef.h>

#define TD_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum td_status {
    TD_OK,
    TD_END,        /* the clean end of input: TensorFlow's OutOfRange. No message. */
    TD_CANCELLED,  /* someone asked us to stop. No message. */
    TD_BAD_USAGE,  /* exit 64 */
    TD_BAD_DATA,   /* exit 65: bad or missing data, no good checkpoint, a diverged model */
    TD_NO_DAEMON,  /* exit 69 */
    TD_NO_MEMORY,  /* exit 71 */
    TD_IO,         /* exit 74: a failure of the system, which a restart might cure */
    TD_UNFINISHED, /* exit 75 */
    TD_BAD_JOB,    /* exit 78: a bad job file, a change that cannot be resumed, a run in use */
};

struct td_error {
    char message[1024];
};

void td_error_set(struct td_error *err, const char *format, ...) TD_PRINTF(2, 3);
/* Appends ": " and the text of errno. */
void td_error_set_errno(struct td_error *err, const char *format, ...) TD_PRINTF(2, 3);
/* Puts the text and ": " before the message. */
void td_error_prefix(struct td_error *err, const char *format, ...) TD_PRINTF(2, 3);

/* For `return td_fail(...)`. Macros, so that static analysis sees which status comes back. */
#define td_fail(err, status, ...) (td_error_set(err, __VA_ARGS__), (status))
#define td_fail_errno(err, status, ...) (td_error_set_errno(err, __VA_ARGS__), (status))
#define td_wrap(err, status, ...) (td_error_prefix(err, __VA_ARGS__), (status))
#define td_no_memory(err) td_fail(err, TD_NO_MEMORY, "out of memory")

/* Passes a failure up. Only for functions that hold nothing that needs releasing. */
#define TD_TRY(call)                                                                               \
    do {                                                                                           \
        enum td_status tried_ = (call);                                                            \
        if (tried_ != TD_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

int td_exit_status(enum td_status status);
