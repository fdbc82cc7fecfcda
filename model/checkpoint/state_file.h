/* The `checkpoint` file, which is protobuf text: model_checkpoint_path: "it\'s-\303\251-1" */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* The path of the newest checkpoint; false if there is none, or it is too long. Without `unescape`,
 * a backslash is text, as in a Windows path that someone typed. */
bool state_file_path(const char *text, bool unescape, char out[static PATH_MAX]);
