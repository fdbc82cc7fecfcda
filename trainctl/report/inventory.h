/* One look at every example of a job, without its model: for the copies that splits share, and for
 * a classifier's doubtful labels. */
#pragma once

#include "trainctl/examples.h"
#include "trainctl/report/features.h"

/* The labels of later examples are not checked. */
enum { MAX_CHECKED_LABELS = 10000 };

struct inventory_item {
    struct example_name name;
    enum split split;
    uint64_t hash; /* of its input */
};

/* Zero-initialise it. */
struct inventory {
    struct chosen_model *chosen;
    struct inventory_split {
        int64_t count;
        uint64_t fingerprint;    /* of its inputs and labels, in any order */
        bool repeated;           /* the job names the same source for an earlier split */
        struct td_error problem; /* why it could not be read, or "" */
    } splits[SPLIT_COUNT];
    struct buffer items; /* struct inventory_item, split by split */

    /* Of a classifier's first items. */
    struct features features;
    struct buffer values, labels; /* floats, and int32_t */

    enum split reading;
    struct arena arena;
};

/* A split that cannot be read is noted, and is no failure. Free `out` whatever the result. */
enum td_status inventory_take(struct chosen_model *chosen, struct engine *engine,
                              struct inventory *out, struct td_error *err);
/* Goes through a split again, with the same examples in the same order. */
enum td_status inventory_visit(const struct inventory *inventory, enum split split,
                               example_visitor *visit, void *context, struct td_error *err);
void inventory_free(struct inventory *inventory);

/* Each writes a section, and adds the list that it is named for to `findings`. */
enum td_status doubtful_labels_write(struct buffer *page, struct inventory *inventory,
                                     struct engine *engine, json_t *findings, struct td_error *err);
enum td_status shared_copies_write(struct buffer *page, const struct inventory *inventory,
                                   json_t *findings, struct td_error *err);
