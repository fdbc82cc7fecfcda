/* What a model has said of each example, beside what it should have said. */
#pragma once

#include "trainctl/examples.h"

struct verdict {
    struct example_name name;
    /* A class, or labels or numbers with ";" between them. "" for a picture, a sound or a mask. */
    const char *target, *answer;
    double loss;
    float probability; /* of the verdicts' `class` */
    bool has_class;    /* whether the target is, or includes, that class */
};

/* Zero it, and set the first two. */
struct verdicts {
    const struct examples *examples;
    int class; /* for verdicts_reach_recall */
    struct buffer rows, scratch, text;
    struct arena arena;
};

/* For examples_run, with a `struct verdicts` as its context. */
example_visitor verdicts_add;
void verdicts_free(struct verdicts *verdicts);

static inline size_t verdicts_count(const struct verdicts *verdicts)
{
    return verdicts->rows.size / sizeof(struct verdict);
}

static inline const struct verdict *verdicts_at(const struct verdicts *verdicts, size_t index)
{
    return (const struct verdict *)verdicts->rows.data + index;
}

/* Into the order of the source. */
void verdicts_sort(struct verdicts *verdicts);
void verdicts_to_csv(const struct verdicts *verdicts, struct buffer *out);

struct operating_point {
    double threshold, precision, recall;
};

/* Finds the highest threshold that gives at least this recall, and leaves the verdicts in another
 * order. False if no example has the class. */
bool verdicts_reach_recall(struct verdicts *verdicts, double recall, struct operating_point *out);
