/* What a job file and its overrides say, key by key, before any value is understood. */
#pragma once

#include "base/arena.h"
#include "config/option.h"

enum { MAX_JOB_BYTES = 1 << 20, MAX_LAYERS = 1024, MAX_LAYER_NAME = 128 };

struct entry {
    const char *text; /* without quotes, a path resolved; NULL or "" when unset */
    int line;         /* 0 for an override */
};

struct layer_draft {
    const char *name;
    int line;
    struct entry *entries; /* [option_count] */
};

/* Zero-initialise all but the first group of fields. */
struct draft {
    struct arena *arena;   /* holds everything here */
    const char *name;      /* of the file, for messages */
    const char *folder;    /* of the file: absolute and free of links; NULL for a stored job */
    struct buffer *errors; /* see job_list_errors; NULL to stop at the first */

    struct entry *entries;      /* [option_count] */
    struct layer_draft *layers; /* [MAX_LAYERS] */
    int layer_count;
};

/* Starts the draft from a job file's text. */
enum td_status draft_read(struct draft *draft, const char *text, struct td_error *err);
/* Applies SECTION.KEY=VALUE. */
enum td_status draft_override(struct draft *draft, const char *override, struct td_error *err);

/* `layer` is NULL outside layers. */
struct entry *draft_entry(const struct draft *draft, const struct layer_draft *layer,
                          const struct option *option);

/* Puts where the key was given, and its name, before the message in `err`. */
void draft_blame(const struct draft *draft, const struct layer_draft *layer,
                 const struct option *option, struct td_error *err);

/* Passes `status` on, unless it is a mistake in the job and the draft collects those. */
enum td_status draft_go_on(const struct draft *draft, enum td_status status,
                           const struct td_error *err);

/* For the reader of the file. */
enum td_status draft_find_section(const char *name, enum section *section, struct td_error *err);
enum td_status draft_add_layer(struct draft *draft, const char *name, int line,
                               struct td_error *err);
/* Line 0 is an override, which may replace a value and whose paths start at the current folder. */
enum td_status draft_set(struct draft *draft, enum section section, struct layer_draft *layer,
                         const char *key, const char *text, int line, struct td_error *err);
