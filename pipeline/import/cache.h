/* Finds the import of a split among those made before, or makes it. */
#pragma once

#include "pipeline/import/import.h"

/* The caller has entered the store. `out` lives in `arena`; closing `*lock` lets the import go. */
enum td_status cache_obtain(struct import *import, struct arena *arena, struct manifest *out,
                            int *lock, struct td_error *err);
