/* Turns drawn examples into a batch of floats: augments and scales them. The consumer's own. */
#pragma once

#include "daemon/base/batch.h"
#include "pipeline/element.h"
#include "pipeline/plan.h"
#include "pipeline/scaling.h"

struct float_block {
    float *values; /* on a cache line */
    size_t capacity;
};

struct assembler {
    const struct plan *plan;
    bool training;
    struct scaling input_scaling, target_scaling; /* for the type that came last */
    struct float_block inputs, targets;
    struct buffer labels, placed;
};

void assembler_init(struct assembler *assembler, const struct plan *plan, bool training);
void assembler_free(struct assembler *assembler);

/* Fills the shapes and contents of `batch`, whose sizes are set, from the loaded `elements` of its
 * share. `first_example` is the number of the first of them in the run. */
enum td_status assembler_run(struct assembler *assembler, struct element *const *elements,
                             int64_t first_example, struct batch *batch, struct td_error *err);
