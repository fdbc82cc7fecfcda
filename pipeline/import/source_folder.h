/* What the sources of pictures and sounds share. Each lists its files with their targets when it is
 * opened; an item is then a page of one. */
#pragma once

#include "pipeline/import/pages.h"
#include "pipeline/import/pairs.h"
#include "pipeline/import/pattern.h"
#include "pipeline/import/source_reader.h"

struct folder_entry {
    struct pair files; /* `target` may be NULL */
    int label;
    const float *values; /* the target, if it is numbers */
    const char *problem; /* if set, this is a bad item and nothing else */
};

struct folder {
    struct buffer entries;
    struct pages input, target; /* the current ones */
    int page, pages;
    double lot;
    struct pattern *group, *label_pattern;
    struct remark ungrouped, with_channels, with_nodata;
    double first_nodata;
};

/* The start of each `open`. */
enum td_status folder_begin(struct source_reader *reader, struct td_error *err);
/* For what concerns the whole source: of its portions, only one says it. */
void folder_warn(const struct source_reader *reader, struct remark remark, const char *text);
/* A failed allocation is reported by folder_next. */
void folder_add(struct source_reader *reader, struct folder_entry entry);
void folder_add_problem(struct source_reader *reader, const char *message);

enum td_status folder_next(struct source_reader *reader, struct source_item *item,
                           struct td_error *err);
void folder_close(void *state);

#define FOLDER_OPS(text, opener)                                                                   \
    {                                                                                              \
        .name = (text), .unit = "page", .state_bytes = sizeof(struct folder), .open = (opener),    \
        .next = folder_next, .close = folder_close                                                 \
    }
