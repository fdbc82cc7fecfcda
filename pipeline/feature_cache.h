/* Keeps in memory, for each example of one source, what a fixed function makes of its input, and
 * its target. A pipeline that is given one hands out these features, and neither decodes nor scales
 * an example that is kept. That is only right if a record gives the same example every time.
 * The cache outlives the pipelines that use it in turn. Only feature_cache_has is for any thread.
 */
#pragma once

#include "base/batch.h"
#include "pipeline/element.h"
#include "pipeline/options.h"

struct feature_maker {
    size_t count;      /* floats for each example */
    bool needs_inputs; /* every batch must have its inputs beside the features */
    /* Fills `features[i]` from row i of `inputs`, whatever the other rows hold. */
    void (*make)(void *context, const float *inputs, int rows, float *const *features);
    void *context;
};

struct feature_cache;

/* Once it holds `limit_bytes`, the features of further examples are made anew each time. `*out` is
 * to be destroyed whatever the result. */
enum td_status feature_cache_create(struct feature_maker maker,
                                    const struct pipeline_options *options, size_t limit_bytes,
                                    struct feature_cache **out, struct td_error *err);
/* Accepts NULL, as do the next three functions. */
void feature_cache_destroy(struct feature_cache *cache);
/* Whether the batches to come have their inputs too. At first they do not. */
void feature_cache_want_inputs(struct feature_cache *cache, bool wanted);

/* The pipeline's side. */

/* For when the files have changed. No producer may be running. */
void feature_cache_clear(struct feature_cache *cache);
/* Whether the example's pixels will probably not be needed. */
bool feature_cache_has(struct feature_cache *cache, const struct origin *origin);

/* Begins a batch of the `*count` examples in `drawn`. Returns those that must be assembled, and
 * sets
 * `*count` to their number. */
struct element *const *feature_cache_begin(struct feature_cache *cache,
                                           struct element *const *drawn, int *count);
/* Turns the batch of those into the batch of all that were drawn. */
void feature_cache_finish(struct feature_cache *cache, struct batch *batch);
