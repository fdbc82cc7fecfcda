#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { CACHE_LINE = 64 };

/* A block per allocation: sanitizers see each one's end, and calloc leaves large ones untouched,
 * so that they cost no memory until used. */
struct arena_block {
    struct arena_block *next;
    _Alignas(max_align_t) char data[];
};

void *arena_alloc(struct arena *arena, size_t count, size_t element_size)
{
    size_t size;
    bool absurd = __builtin_mul_overflow(count, element_size, &size) || size > SIZE_MAX / 4;
    size_t slack = size < CACHE_LINE ? 0 : CACHE_LINE - _Alignof(max_align_t);
    struct arena_block *block = absurd ? NULL : calloc(1, sizeof *block + slack + size);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size_bytes += size;
    return block->data + (slack ? -(uintptr_t)block->data % CACHE_LINE : 0);
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_printf(arena, "%s", text);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = arena_alloc(arena, size, 1);
    if (!text)
        return NULL;
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void arena_free(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (struct arena){0};
}
