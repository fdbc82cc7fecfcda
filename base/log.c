#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
    threshold = level;
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {"", "warning: ", "error: "};
    if (level < threshold)
        return;
    char raw[2048], named[2048], line[4000];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    text_unalias(named, sizeof named, raw);
    fprintf(stderr, "%s%s\n", prefixes[level], text_printable(line, sizeof line, named));
}
