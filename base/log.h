/* One printable line per call on standard error, in one write. Any thread. If standard error is
 * systemd's journal, each line begins with its priority. */
#pragma once

#include "base/status.h"

enum log_level { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR, LOG_LEVEL_SILENT };

/* Lines below `level` are dropped. */
void log_set_level(enum log_level level);
void log_line(enum log_level level, const char *format, ...) TD_PRINTF(2, 3);

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
