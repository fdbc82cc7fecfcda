/* Reads and decodes ahead of the consumer, and hands it the elements in the interleave's order.
 *
 * One thread at a time reads, in runs of records; pictures are decoded side by side. The consumer
 * does a producer's work whenever it would otherwise wait, and all of it while that costs less
 * than waking a thread on cores that are busy with kernels.
 *
 * This is also the coordinator. An error travels as an element, so the first in the order wins and
 * none can be taken for the end of input. Only the consumer calls these functions. */
#pragma once

#include "pipeline/interleave.h"

struct producers;

struct producers_request {
    const struct plan *plan;   /* borrowed, like the pool */
    struct element_pool *pool; /* with plan.prefetch elements to spare */
    const struct interleave *from;
    /* Of the shuffle queue at that point. They tell which pictures are for other ranks. */
    int64_t draws;
    int window_size;
    bool eager; /* start filling now; else threads start only once they are needed */
};

enum td_status producers_start(const struct producers_request *request, struct producers **out,
                               struct td_error *err);
/* Joins the threads. The elements that they held are not given back. Accepts NULL. */
void producers_destroy(struct producers *producers);

/* Blocks for the next element. There must be one: the interleave has not ended. */
enum td_status producers_peek(struct producers *producers, struct element **out,
                              struct td_error *err);
/* Makes that element the caller's, in exchange for one from the pool. Nothing follows a failure, or
 * a bad record with on_error = stop, so those are never taken. */
void producers_take(struct producers *producers);

/* Once per batch: has what was taken replaced. `busy_seconds` is how long the consumer's own work
 * on a batch lasts. */
enum td_status producers_refill(struct producers *producers, double busy_seconds,
                                struct td_error *err);

/* Loads examples that have only their origin, or makes them bad records. Reorders `elements`.
 * Unless the result is TD_OK, the producers can only be destroyed. */
enum td_status producers_load(struct producers *producers, struct element **elements, int count,
                              struct td_error *err);

struct producers_stats {
    int ready;               /* elements that can be taken without waiting */
    double wait_seconds;     /* that the calls above spent waiting or producing */
    double bytes_per_record; /* in the files, on average; 0 until known */
};

struct producers_stats producers_stats(struct producers *producers);
