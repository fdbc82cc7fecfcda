/* Many allocations with one lifetime. Zero-initialise it. One thread at a time. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

struct arena {
    struct arena_block *blocks;
    size_t size_bytes; /* handed out so far */
    bool failed;       /* some allocation returned NULL */
};

/* `count` zeroed elements, on a cache line if they fill one. NULL when memory runs out. */
void *arena_alloc(struct arena *arena, size_t count, size_t element_size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) TD_PRINTF(2, 3);
void arena_free(struct arena *arena);
