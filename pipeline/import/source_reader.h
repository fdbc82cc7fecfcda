/* The one way from a source to its examples. Import, `init` and `predict` are loops over it.
 * Each kind of source is a file source_KIND.c with a `struct source_ops`. */
#pragma once

#include "pipeline/import/labels.h"
#include "pipeline/import/source_item.h"
#include "pipeline/options.h"

enum wanted_target { WANT_NO_TARGET, WANT_LABEL, WANT_TENSOR };

struct source_files {
    struct listing inputs, targets; /* `targets` may have no files */
    enum wanted_target wanted;
};

/* Given the `inputs` of a split, finds the rest. Close it whatever the outcome. */
enum td_status source_files_complete(struct source_files *files,
                                     const struct pipeline_options *options, enum split split,
                                     struct td_error *err);
void source_files_close(struct source_files *files);

/* The lots from one up to, but without, the other. */
struct lots {
    double from, to;
};
#define ALL_LOTS ((struct lots){0, 2})

/* All that it points to outlives the reader; `files` outlives the items too. */
struct source_request {
    const struct pipeline_options *options;
    const struct source_files *files;
    enum split split;
    struct lots lots;
    /* How the training data numbers its classes; NULL while that is what is being read. */
    const struct class_names *known_classes;
    bool whole_records;  /* as PART_RECORD */
    bool seek_all_pages; /* in every picture, and not only in those named as TIFFs */
    const struct progress *progress;
    const char *activity;
    void (*warn)(void *context, const char *message); /* may be NULL */
    void *context;
};

/* One thread at a time. */
struct source_reader {
    struct source_request request;
    struct labels labels;
    uint64_t done, total; /* for showing progress; `total` is 0 when unknown */

    const struct source_ops *ops;
    void *state;
    struct arena arena;
};

/* Errors name the file. Close it whatever the outcome. */
enum td_status source_open(const struct source_request *request, struct source_reader *out,
                           struct td_error *err);
/* Accepts one that is zeroed. */
void source_close(struct source_reader *reader);

/* The next item, good or bad, or TD_END. Any failure is that of the whole source. What the item
 * borrows lasts until the next call. */
enum td_status source_next(struct source_reader *reader, struct source_item *item,
                           struct td_error *err);

/* Files of which the same is to be said. */
struct remark {
    int count;
    const char *first;
};

void remark_add(struct remark *remark, const char *path);
void source_warn(const struct source_request *request, struct remark remark, const char *text);

/* The rest is for the kinds of source. */

/* Where items borrow their input's bytes, those of one file have the same form, type and shape, but
 * for the features of records. */
struct source_ops {
    const char *name; /* for messages: "records", "an IDX file" */
    const char *unit; /* as in an item */
    /* For a kind that is one file and known by its first bytes, of which there are at least 4. */
    bool (*has_magic)(const uint8_t *head);
    /* For a kind whose targets are a second file, where the job does not name it. */
    enum td_status (*find_targets)(const char *path, char *targets, struct td_error *err);

    size_t state_bytes; /* zeroed before `open` */
    enum td_status (*open)(struct source_reader *reader, struct td_error *err);
    enum td_status (*next)(struct source_reader *reader, struct source_item *item,
                           struct td_error *err);
    void (*close)(void *state); /* after a failed `open` too */
};

extern const struct source_ops *const source_kinds[SOURCE_KIND_COUNT];
extern const struct source_ops source_records, source_pictures, source_sounds, source_pairs,
    source_label_table, source_idx, source_npy, source_table;

/* Appends the columns of the table `source` that hold the job's target. */
enum td_status source_target_columns(struct source_reader *reader, const char *source,
                                     struct columns *columns, struct td_error *err);
/* Whether each example has any number of classes. */
bool source_wants_label_sets(const struct source_reader *reader);
/* The target's columns begin at `first`. This learns the classes, and may read the table through.
 */
enum td_status source_survey_targets(struct source_reader *reader, struct table *table,
                                     const struct columns *columns, int first, const char *source,
                                     struct td_error *err);
/* From the current row: sets `*label`, or `values`, which has the target's shape. */
enum td_status source_read_target(const struct source_reader *reader, struct table *table,
                                  int first, int *label, float *values, struct td_error *err);

/* The lot of what these bytes identify. */
double lot_of(const void *identity, size_t size);
double lot_of_name(const struct listed_file *file);
bool source_wants(const struct source_reader *reader, double lot);

/* For a status that concerns one item: TD_BAD_DATA makes the item bad, and becomes TD_OK. */
static inline enum td_status item_outcome(struct source_item *item, enum td_status st)
{
    item->bad = st == TD_BAD_DATA;
    return item->bad ? TD_OK : st;
}
