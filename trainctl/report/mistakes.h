/* The examples on which a model did worst: a classifier's wrong answers with heat maps, masks as
 * overlays, and restored pictures between their input and their target. */
#pragma once

#include "trainctl/examples.h"

enum { MAX_MISTAKES = 12, MAX_PICTURE_MISTAKES = 6 };

/* Set `trained`, and zero the rest. */
struct mistakes {
    const struct trained *trained;
    int count;
    struct mistake {
        struct example_name name;
        double badness;
        enum metric metric;
        double figure;
        int label, answer; /* of a classifier */
        double probability;
        struct buffer input;    /* a classifier's, for its heat map */
        struct buffer pictures; /* HTML, for other models */
    } worst[MAX_MISTAKES];      /* the worst first */
};

enum td_status mistakes_add(struct mistakes *mistakes, const struct example_name *name,
                            const struct scored_example *example, struct td_error *err);
/* Adds "worst_examples" to `findings`. */
enum td_status mistakes_write(struct buffer *page, const struct mistakes *mistakes,
                              struct engine *engine, json_t *findings, struct td_error *err);
void mistakes_free(struct mistakes *mistakes);
