/* What the sources of pictures and sounds share. Each lists its files with their targets when it is
 * opened; an item is then a page of one. */
#pragma once

#include "pipeline/import/pairs.h"
#include "pipeline/import/source_reader.h"

struct folder_entry {
    struct pair files; /* `target` may be NULL */
    int label;
    const char *problem; /* if set, this is a bad item and nothing else */
};

struct folder {
    struct buffer entries;
    struct buffer places[2]; /* a uint64_t for each page of the current input, and of its target */
    int page, pages;
    double lot;
};

/* Warns of the files that the listings left out. */
void folder_begin(const struct source_reader *reader);
/* A failed allocation is reported by folder_next. */
void folder_add(struct source_reader *reader, struct folder_entry entry);

enum td_status folder_next(struct source_reader *reader, struct source_item *item,
                           struct td_error *err);
void folder_close(void *state);

#define FOLDER_OPS(text, opener)                                                                   \
    {                                                                                              \
        .name = (text), .unit = "page", .state_bytes = sizeof(struct folder), .open = (opener),    \
        .next = folder_next, .close = folder_close                                                 \
    }
