#include "base/log.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
    threshold = level;
}

/* A service's children inherit the variable even where their output goes elsewhere, so it names the
 * stream by device and inode: see systemd.exec(5). */
static bool writes_to_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat info;
    if (!journal || fstat(STDERR_FILENO, &info) != 0)
        return false;
    char ours[48];
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    return strcmp(journal, ours) == 0;
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {"", "warning: ", "error: "};
    static const char *const priorities[] = {"<6>", "<4>", "<3>"};
    if (level < threshold)
        return;
    char raw[2048], named[2048], line[4000];
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    text_unalias(named, sizeof named, raw);
    fprintf(stderr, "%s%s%s\n", writes_to_journal() ? priorities[level] : "", prefixes[level],
            text_printable(line, sizeof line, named));
}
