/* Turns drawn examples into a batch of floats: augments and scales them. */
#pragma once

#include "base/batch.h"
#include "pipeline/element.h"
#include "pipeline/plan.h"
#include "pipeline/scaling.h"

struct block {
    void *values; /* of four bytes each, on a cache line */
    size_t capacity;
};

/* What one thread needs to convert examples. */
struct workbench {
    _Alignas(64) struct scaling input_scaling, target_scaling; /* for the type that came last */
    struct buffer placed, shrunk;
};

struct assembler {
    const struct plan *plan;
    bool training;
    struct block inputs, targets, weights, levels;
    struct workbench *benches; /* one for each worker */
    int bench_count;

    /* The batch under way */
    struct element *const *elements;
    int64_t first_example;
    size_t size, examples_per_task;
};

enum td_status assembler_init(struct assembler *assembler, const struct plan *plan, bool training,
                              int workers, struct td_error *err);
void assembler_free(struct assembler *assembler);

/* Gives `batch`, whose sizes are set, its shapes and memory for the loaded `elements` of its share.
 * `first_example` is the number of the first of them in the run. */
enum td_status assembler_begin(struct assembler *assembler, struct element *const *elements,
                               int64_t first_example, struct batch *batch, struct td_error *err);
/* The tasks that then fill it, in any order and on any threads. */
int assembler_task_count(const struct assembler *assembler);
void assembler_run_task(struct assembler *assembler, int task, int worker);
/* Once all have run: whether they had the memory. */
enum td_status assembler_status(const struct assembler *assembler, struct td_error *err);
