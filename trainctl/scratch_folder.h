/* Room for a command's temporary imports. */
#pragma once

#include <limits.h>

#include "base/status.h"

/* Makes a private folder in $TMPDIR, else in /var/tmp. The caller removes it. On failure `path` is
 * unchanged. */
enum td_status scratch_folder_make(char path[static PATH_MAX], struct td_error *err);
