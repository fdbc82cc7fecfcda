/* Paths in a job, in one spelling. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/status.h"

/* Puts a relative `path` under `folder`, and drops needless dots and slashes. `folder` is absolute
 * and free of links, or "." for the current one, or NULL to leave the path as it is. With `glob`,
 * wildcards in the folder's own name are escaped if the path has any. Touches no file. */
enum td_status path_resolve(const char *folder, const char *path, bool glob,
                            char out[static PATH_MAX], struct td_error *err);
