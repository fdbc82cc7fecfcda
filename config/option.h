/* The option table: one row per key of the job file. It drives parsing, range checks, defaults,
 * the comparison of jobs and the reference pages. */
#pragma once

#include "config/job.h"
#include "model/layers/layer.h"

enum section {
    SECTION_RUN,
    SECTION_DATA,
    SECTION_INPUT,
    SECTION_TARGET,
    SECTION_AUGMENT,
    SECTION_PIPELINE,
    SECTION_LAYER,
    SECTION_TRAIN,
    SECTION_EVALUATE,
    SECTION_SUMMARY,
    SECTION_CHECKPOINT,
    SECTION_LOG,
    SECTION_COUNT,
};

enum value_type {
    VALUE_INT,           /* int */
    VALUE_INT64,         /* int64_t */
    VALUE_SEED,          /* uint64_t */
    VALUE_THREADS,       /* int; `auto` is 0 */
    VALUE_NUMBER,        /* double */
    VALUE_BOOL,          /* bool; two `choices` may stand for no and yes */
    VALUE_CHOICE,        /* an enum, numbered like `choices` */
    VALUE_TEXT,          /* const char * */
    VALUE_PATH,          /* const char * */
    VALUE_GLOB,          /* const char *: a path that may hold wildcards */
    VALUE_SHAPE,         /* struct shape */
    VALUE_EXTENT,        /* struct extent */
    VALUE_PADDING,       /* `padding` and `pad` of struct layer_options */
    VALUE_RANGE,         /* struct value_range */
    VALUE_CHANNELS,      /* struct channel_values */
    VALUE_CLASS_WEIGHTS, /* struct class_weights */
    VALUE_PIXELS,        /* struct pixel_values: one for each class */
    VALUE_PIXEL,         /* the same, with one in all */
    VALUE_INTERVAL,      /* struct interval */
    VALUE_LAYERS,        /* `from` and `from_count` of struct layer_options */
    VALUE_TYPE_COUNT,
};

struct bounds {
    double min, max;
    bool above_min, below_max; /* the bound itself is excluded */
};

/* When a key has an effect. It may look only at keys that come earlier in the table. */
struct condition {
    bool (*holds)(const struct job *job);
    const char *text; /* completes "applies only with ..." */
};

struct option {
    enum section section;
    const char *name;
    enum value_type type;
    size_t offset; /* in struct layer_options for a layer's key, else in struct job */
    enum key_kind kind;
    struct bounds bounds;       /* of each number in the value */
    const char *const *choices; /* ends with NULL */

    const struct condition *when; /* or NULL */

    /* Without any of these, a key that is not given is unset: its field is zero (-1 for max_steps).
     */
    bool required;
    const char *fallback; /* the default, as a job file would write it */
    bool early;           /* keys of earlier sections derive their defaults from it */
    bool like_input;      /* the default is the value of the same key in [input] */
    /* Fills the field from earlier keys. `layer` is NULL outside layers. */
    void (*derive)(struct job *job, struct layer_options *layer);

    const char *default_help; /* where `fallback` does not say it all */
    const char *help;
};

/* Grouped by section, in the order of enum section. */
extern const struct option option_table[];
extern const int option_count;

extern const char *const section_names[SECTION_COUNT];

/* Ignores case. NULL if the section has no such key. */
const struct option *option_find(enum section section, const char *name);
