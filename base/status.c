#include "base/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

#include "base/text.h"

/* The arguments may point into `err`. */
static void compose(struct td_error *err, const char *cause, const char *format, va_list args)
    TD_PRINTF(3, 0);

static void compose(struct td_error *err, const char *cause, const char *format, va_list args)
{
    struct td_error next;
    vsnprintf(next.message, sizeof next.message, format, args);
    if (*cause) {
        size_t used = strlen(next.message);
        snprintf(next.message + used, sizeof next.message - used, ": %s", cause);
    }
    text_unalias(err->message, sizeof err->message, next.message);
}

void td_error_set(struct td_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, "", format, args);
    va_end(args);
}

void td_error_set_errno(struct td_error *err, const char *format, ...)
{
    char text[128];
    va_list args;
    va_start(args, format);
    compose(err, strerror_r(errno, text, sizeof text), format, args);
    va_end(args);
}

void td_error_prefix(struct td_error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    compose(err, err->message, format, args);
    va_end(args);
}

int td_exit_status(enum td_status status)
{
    static const int statuses[] = {
        [TD_BAD_USAGE] = EX_USAGE, [TD_BAD_DATA] = EX_DATAERR, [TD_NO_DAEMON] = EX_UNAVAILABLE,
        [TD_NO_MEMORY] = EX_OSERR, [TD_IO] = EX_IOERR,         [TD_UNFINISHED] = EX_TEMPFAIL,
        [TD_BAD_JOB] = EX_CONFIG,
    };
    return statuses[status];
}
