/* How one pipeline or survey reads: the job's options, as its purpose settles them.
 * Fixed while producers run. */
#pragma once

#include <stdatomic.h>

#include "pipeline/feature_cache.h"
#include "pipeline/file_queue.h"
#include "pipeline/shrunk_cache.h"
#include "pipeline/target/target.h"

enum cut {
    CUT_RANDOM,  /* with fit = crop, windows at random */
    CUT_CENTRE,  /* the middle window */
    CUT_WHOLE,   /* the whole picture */
    CUT_NOTHING, /* only the label is wanted */
};

struct plan {
    struct pipeline_options options; /* its strings are not to be used */
    struct file_queue files;
    struct feature_cache *features; /* borrowed; or NULL */
    struct shrunk_cache *shrunk;    /* likewise */

    int64_t passes; /* INT64_MAX for no limit */
    bool shuffle;
    enum cut cut;
    bool any_size;  /* with CUT_WHOLE: a picture may be smaller than the window of training */
    int crops;      /* examples per record */
    int window;     /* the oldest examples, among which a draw chooses */
    int prefetch;   /* elements that may wait behind those; at least `crops` */
    int batch_size; /* over all ranks */
    int rank, ranks;
    struct thinning thinning; /* in training; otherwise no chances */

    atomic_bool cancelled; /* the exception: any thread sets it, at any time */
};

/* Both settle the rest of a zeroed plan, from its options and ranks. */
void plan_training(struct plan *plan);
void plan_evaluation(struct plan *plan, bool whole_images);

/* The most elements that are in use at once. */
size_t plan_element_count(const struct plan *plan);

/* Where a rank's share of a batch starts, and the one before it ends. */
static inline int plan_share_start(const struct plan *plan, int batch_size, int rank)
{
    return (int)((int64_t)batch_size * rank / plan->ranks);
}

/* How many of a pass's `examples` are drawn, on average. */
static inline double plan_thinned(const struct plan *plan, double examples)
{
    return plan->thinning.chances ? examples * plan->thinning.share : examples;
}

static inline bool plan_cancelled(const struct plan *plan)
{
    return atomic_load_explicit(&plan->cancelled, memory_order_relaxed);
}
