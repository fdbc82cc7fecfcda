/* Record files to batches: file-name queue, producers, shuffle queue, augmentation and scaling.
 * The batches are a function of the data, the seed and the options, never of timing, `num_threads`
 * or `capacity`. One thread, the consumer, makes all calls that do not say otherwise. */
#pragma once

#include "base/batch.h"
#include "base/buffer.h"
#include "base/pool.h"
#include "base/progress.h"
#include "pipeline/feature_cache.h"
#include "pipeline/options.h"
#include "pipeline/source.h"

enum pipeline_mode {
    PIPELINE_TRAIN,
    /* One pass in file order, with a smaller final batch, one centre crop per record, and no
     * augmentation but noise, which is the same every time. */
    PIPELINE_EVALUATE,
};

struct pipeline_request {
    const struct pipeline_options *options; /* copied, like `source` */
    const struct source *source;
    enum pipeline_mode mode;

    /* Training: from pipeline_save, or NULL. If the files have changed since, it is as after
     * pipeline_update_source. A higher num_epochs carries on after a drained queue. */
    const void *state;
    size_t state_size;

    /* Evaluation */
    int64_t max_examples; /* 0 for all */
    bool whole_images;    /* no cropping: one image per rank in a batch, each of its own shape */

    struct feature_cache *features; /* borrowed; or NULL. Not with `whole_images`. */

    struct pool *threads; /* borrowed, to help with converting batches; or NULL */
    int rank, ranks;      /* every batch is cut into `ranks` shares; 0 and 0 for one process */
    bool quiet;           /* skipped records are counted but not logged */
};

struct pipeline_stats {
    int64_t examples;          /* drawn since the run began, over all ranks */
    int64_t examples_per_pass; /* 0 until known; known before `examples` can reach it */
    /* Passes drawn. Its whole part never depends on timing. In the first pass the fraction may be
     * an estimate, and is NaN while there is none. */
    double epoch;
    int64_t skipped_records; /* each counts once, at the batch that the order fixes */
    int queue_size, filename_queue_size;
    double wait_seconds; /* that pipeline_next has spent waiting for input */
};

enum { FILENAME_QUEUE_CAPACITY = 32 };

struct pipeline;

/* An upper estimate, for refusing a job before allocating. */
double pipeline_memory_bytes(const struct pipeline_options *options);

/* Returns without waiting for the queue to fill. */
enum td_status pipeline_start(const struct pipeline_request *request, struct pipeline **out,
                              struct td_error *err);
/* Stops and joins the producers. Accepts NULL. */
void pipeline_destroy(struct pipeline *pipeline);

/* Blocks for the next batch, which is valid until the next call. TD_END is the clean end of input
 * and nothing else. After any result but TD_OK, pipeline_save still gives a state from which the
 * same batches follow. */
enum td_status pipeline_next(struct pipeline *pipeline, struct batch *batch, struct td_error *err);

/* Any thread. Makes a waiting pipeline_next, and every later one, return TD_CANCELLED. */
void pipeline_cancel(struct pipeline *pipeline);

/* Cheap enough for every step. */
struct pipeline_stats pipeline_stats(struct pipeline *pipeline);

/* Appends the position after the last batch returned. It suits any number of ranks. */
enum td_status pipeline_save(struct pipeline *pipeline, struct buffer *out, struct td_error *err);

/* Added files join at the first pass that has not entered the shuffle window. Any other change
 * starts a new pass. Logs which; does nothing if the files are the same. */
enum td_status pipeline_update_source(struct pipeline *pipeline, const struct source *source,
                                      struct td_error *err);
