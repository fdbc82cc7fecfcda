/* Inputs that two splits share, which flatter a score. */
#pragma once

#include "trainctl/check/checkup.h"

/* Calls `warn` for each two splits that share some. Sorts their `input_hashes`. */
void copies_warn(struct checkup *checkup, void (*warn)(void *checkup, const char *message));
